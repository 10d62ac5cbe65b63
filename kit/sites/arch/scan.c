#include "scan.h"

#include "reading.h"

#include <emmintrin.h>

static void scan_segment(const struct segment *segment, uint8_t first, uint8_t second,
                         GArray *addresses)
{
    const uint8_t *bytes = segment->bytes;
    const uint32_t size = segment->range.end - segment->range.start;
    const __m128i firsts = _mm_set1_epi8((char)first);
    const __m128i seconds = _mm_set1_epi8((char)second);
    uint32_t offset = 0;
    for (; offset + sizeof(__m128i) < size; offset += sizeof(__m128i)) {
        const __m128i here = _mm_loadu_si128((const __m128i *)(bytes + offset));
        const __m128i next = _mm_loadu_si128((const __m128i *)(bytes + offset + 1));
        unsigned matches = (unsigned)_mm_movemask_epi8(
            _mm_and_si128(_mm_cmpeq_epi8(here, firsts), _mm_cmpeq_epi8(next, seconds)));
        for (; matches; matches &= matches - 1) {
            const uint32_t at = segment->range.start + offset + (uint32_t)__builtin_ctz(matches);
            g_array_append_val(addresses, at);
        }
    }
    for (; offset + 1 < size; offset++) {
        const uint32_t at = segment->range.start + offset;
        if (bytes[offset] == first && bytes[offset + 1] == second)
            g_array_append_val(addresses, at);
    }
}

void scan_code(const struct image *image, enum opcode opcode, GArray *addresses)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].flags & PF_X)
            scan_segment(&image->segments[i], (uint8_t)(opcode >> 8), (uint8_t)opcode, addresses);
}

static void scan_segment_for_readings(const struct segment *segment, GArray *addresses)
{
    const uint8_t *bytes = segment->bytes;
    const uint32_t size = segment->range.end - segment->range.start;
    uint32_t offset = 0;
    while (offset + 2 < size) {
        /* Few blocks have 0x0f before any of the three second bytes, so most are passed over. */
        if (offset + sizeof(__m128i) < size) {
            const __m128i here = _mm_loadu_si128((const __m128i *)(bytes + offset));
            const __m128i next = _mm_loadu_si128((const __m128i *)(bytes + offset + 1));
            const __m128i seconds = _mm_cmpeq_epi8(next, _mm_set1_epi8(0x31)) |
                                    _mm_cmpeq_epi8(next, _mm_set1_epi8(0x01)) |
                                    _mm_cmpeq_epi8(next, _mm_set1_epi8((char)0xc7));
            if (!_mm_movemask_epi8(_mm_cmpeq_epi8(here, _mm_set1_epi8(0x0f)) & seconds)) {
                offset += sizeof(__m128i);
                continue;
            }
        }
        const uint32_t at = segment->range.start + offset;
        if (bytes[offset] == 0x0f && may_be_reading(bytes + offset))
            g_array_append_val(addresses, at);
        offset++;
    }
}

void scan_readings(const struct image *image, GArray *addresses)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].flags & PF_X)
            scan_segment_for_readings(&image->segments[i], addresses);
}
