#include "scan.h"

#include "reading.h"

#include <emmintrin.h>

enum { VECTOR = sizeof(__m128i), BLOCK = 4 * VECTOR, ESCAPE = 0x0f, MOST_SECONDS = 4 };

/* A byte, and those that may follow it. */
struct pattern {
    uint8_t first;
    uint8_t seconds[MOST_SECONDS];
    size_t count;
};

static inline __m128i match_vector(const uint8_t *bytes, struct pattern pattern)
{
    const __m128i here = _mm_loadu_si128((const __m128i *)bytes);
    const __m128i next = _mm_loadu_si128((const __m128i *)(bytes + 1));
    __m128i follows = _mm_setzero_si128();
#pragma GCC unroll 4
    for (size_t i = 0; i < pattern.count; i++)
        follows |= _mm_cmpeq_epi8(next, _mm_set1_epi8((char)pattern.seconds[i]));
    return _mm_cmpeq_epi8(here, _mm_set1_epi8((char)pattern.first)) & follows;
}

/* A bit for each of the next BLOCK places, of `left` bytes, at which the pattern starts. */
static inline uint64_t match_block(const uint8_t *bytes, size_t left, struct pattern pattern)
{
    uint64_t matches = 0;
    if (left <= BLOCK) {
        for (size_t i = 0; i + 1 < left; i++)
            for (size_t k = 0; k < pattern.count; k++)
                matches |=
                    (uint64_t)(bytes[i] == pattern.first && bytes[i + 1] == pattern.seconds[k])
                    << i;
        return matches;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK; i += VECTOR)
        matches |= (uint64_t)_mm_movemask_epi8(match_vector(bytes + i, pattern)) << i;
    return matches;
}

/* Inlined, so that the pattern is constant. */
static inline __attribute__((always_inline)) void scan(const struct image *image,
                                                       struct pattern pattern, GArray *addresses)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct segment segment = image->segments[i];
        const uint32_t size = segment.flags & PF_X ? segment.range.end - segment.range.start : 0;
        for (uint32_t offset = 0; offset < size; offset += BLOCK) {
            /* The processor's own fetching ahead stops at the end of each page. */
            __builtin_prefetch(segment.bytes + MIN(offset + 32 * BLOCK, size));
            for (uint64_t matches = match_block(segment.bytes + offset, size - offset, pattern);
                 matches; matches &= matches - 1) {
                const uint32_t at =
                    segment.range.start + offset + (uint32_t)__builtin_ctzll(matches);
                g_array_append_val(addresses, at);
            }
        }
    }
}

void scan_pauses(const struct image *image, GArray *addresses)
{
    scan(image, (struct pattern){0xf3, {0x90}, 1}, addresses);
}

void scan_calls(const struct image *image, GArray *syscalls, GArray *readings)
{
    enum { SYSCALL = 0x05, READING_BYTES = 3 };
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    scan(image, (struct pattern){ESCAPE, {SYSCALL, 0x31, 0x01, 0xc7}, 4}, all);
    for (guint i = 0; i < all->len; i++) {
        const uint32_t at = g_array_index(all, uint32_t, i);
        const uint8_t *bytes = image_bytes(image, at, 2);
        if (bytes[1] == SYSCALL)
            g_array_append_val(syscalls, at);
        else if (image_bytes(image, at, READING_BYTES) && may_be_reading(bytes))
            g_array_append_val(readings, at);
    }
}
