/* The formats are those of the Linux Standard Base, "Exception Frames", and of the Itanium C++
 * ABI's call-site tables. libdw reads the first, but takes too long to load. */
#include "functions.h"

#include <string.h>

enum pointer_encoding {
    ENCODED_POINTER = 0x00,
    ENCODED_ULEB = 0x01,
    ENCODED_U16 = 0x02,
    ENCODED_U32 = 0x03,
    ENCODED_U64 = 0x04,
    ENCODED_SLEB = 0x09,
    ENCODED_S16 = 0x0a,
    ENCODED_S32 = 0x0b,
    ENCODED_S64 = 0x0c,
    ENCODED_FORMAT = 0x0f,
    ENCODED_FROM_HERE = 0x10,
    ENCODED_FROM_TABLE = 0x30,
    ENCODED_BASE = 0x70,
    ENCODED_ABSENT = 0xff
};

/* After a failure every read gives 0. */
struct reader {
    const struct segment *segment;
    uint64_t address;
    bool failed;
};

static struct reader reader_at(const struct image *image, uint64_t address)
{
    const struct segment *segment = image_segment(image, address);
    return (struct reader){segment, address, !segment};
}

static uint64_t read_fixed(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    reader->failed = reader->failed || reader->address + size > reader->segment->range.end;
    if (!reader->failed)
        memcpy(&value, reader->segment->bytes + (reader->address - reader->segment->range.start),
               size);
    reader->address += size;
    return value;
}

static uint8_t read_byte(struct reader *reader)
{
    return (uint8_t)read_fixed(reader, 1);
}

/* No value that matters here is negative, so this serves for the signed form too. */
static uint64_t read_leb(struct reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = read_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static uint64_t read_number(struct reader *reader, uint8_t encoding)
{
    switch (encoding & ENCODED_FORMAT) {
    case ENCODED_POINTER:
    case ENCODED_U64:
    case ENCODED_S64:
        return read_fixed(reader, 8);
    case ENCODED_ULEB:
    case ENCODED_SLEB:
        return read_leb(reader);
    case ENCODED_U16:
        return read_fixed(reader, 2);
    case ENCODED_U32:
        return read_fixed(reader, 4);
    case ENCODED_S16:
        return (uint64_t)(int16_t)read_fixed(reader, 2);
    case ENCODED_S32:
        return (uint64_t)(int32_t)read_fixed(reader, 4);
    default:
        reader->failed = true;
        return 0;
    }
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    const uint64_t here = reader->address;
    const uint64_t value = read_number(reader, encoding);
    return value && (encoding & ENCODED_BASE) == ENCODED_FROM_HERE ? here + value : value;
}

struct common_entry {
    uint8_t address_encoding;
    uint8_t table_encoding;
};

static bool read_common_entry(const struct image *image, uint64_t address,
                              struct common_entry *entry)
{
    struct reader reader = reader_at(image, address + 8);
    *entry = (struct common_entry){ENCODED_POINTER, ENCODED_ABSENT};
    read_byte(&reader); /* version */
    struct reader letters = reader;
    while (read_byte(&reader))
        continue;
    if (read_byte(&letters) != 'z')
        return !reader.failed;
    /* Two alignment factors, the return register and the length of what follows. */
    for (int field = 0; field < 4; field++)
        read_leb(&reader);
    for (uint8_t letter; (letter = read_byte(&letters));) {
        if (letter == 'R')
            entry->address_encoding = read_byte(&reader);
        else if (letter == 'L')
            entry->table_encoding = read_byte(&reader);
        else if (letter == 'P')
            read_number(&reader, read_byte(&reader));
        else if (letter == 'S')
            return false; /* a signal's return path, which unwinders know by its bytes */
    }
    return !reader.failed;
}

static uint32_t frame_field(const struct function_index *index, size_t frame, size_t field)
{
    uint32_t offset;
    memcpy(&offset, index->frames + (frame * 2 + field) * sizeof offset, sizeof offset);
    return index->image->frame_index + offset;
}

static uint32_t frame_start(const struct function_index *index, size_t frame)
{
    return frame_field(index, frame, 0);
}

/* A frame that cannot be read gives an empty function. */
static struct function read_frame(const struct function_index *index, size_t frame)
{
    const uint32_t start = frame_start(index, frame);
    struct function function = {.range = {start, start}};
    struct reader reader = reader_at(index->image, frame_field(index, frame, 1) + 4UL);
    const uint64_t here = reader.address;
    struct common_entry common;
    if (!read_common_entry(index->image, here - read_fixed(&reader, 4), &common))
        return function;
    read_number(&reader, common.address_encoding);
    const uint64_t size = read_number(&reader, common.address_encoding);
    if (common.table_encoding != ENCODED_ABSENT && read_leb(&reader) > 0)
        function.exception_table = (uint32_t)read_pointer(&reader, common.table_encoding);
    if (!reader.failed && size <= UINT32_MAX - start)
        function.range.end = start + (uint32_t)size;
    return function;
}

static uint32_t unframed_start(const struct function_index *index, size_t position)
{
    return g_array_index(index->unframed, struct address_range, position).start;
}

/* How many of `count` sorted starts are at or before `address`. */
static inline size_t count_up_to(const struct function_index *index, size_t count, uint32_t address,
                                 uint32_t (*start)(const struct function_index *, size_t))
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (start(index, middle) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void open_frames(struct function_index *index)
{
    struct reader reader = reader_at(index->image, index->image->frame_index);
    const uint8_t version = read_byte(&reader);
    const uint8_t pointer_encoding = read_byte(&reader);
    const uint8_t count_encoding = read_byte(&reader);
    const uint8_t table_encoding = read_byte(&reader);
    read_number(&reader, pointer_encoding);
    const uint64_t count = read_number(&reader, count_encoding);
    if (reader.failed || version != 1 || table_encoding != (ENCODED_FROM_TABLE | ENCODED_S32) ||
        count > UINT32_MAX)
        return;
    index->frames = image_bytes(index->image, reader.address, count * 2 * sizeof(uint32_t));
    index->frame_count = index->frames ? count : 0;
}

static bool has_frame(const struct function_index *index, uint32_t address)
{
    const size_t count = count_up_to(index, index->frame_count, address, frame_start);
    return count > 0 && (frame_start(index, count - 1) == address ||
                         range_holds(read_frame(index, count - 1).range, address));
}

static gint compare_ranges(gconstpointer a, gconstpointer b)
{
    const struct address_range *left = a;
    const struct address_range *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

void functions_open(struct function_index *index, const struct image *image)
{
    *index = (struct function_index){
        .image = image, .unframed = g_array_new(FALSE, FALSE, sizeof(struct address_range))};
    open_frames(index);
    const struct symbol_table *table = &image->tables[SYMBOLS_STATIC];
    /* Exports are worth the time only in a module that was built without unwind tables. */
    if (table->count == 0 && index->frame_count < 16)
        table = &image->tables[SYMBOLS_DYNAMIC];
    for (size_t i = 0; i < table->count; i++) {
        const uint32_t start = (uint32_t)table->symbols[i].st_value;
        const struct address_range range = {start, start + (uint32_t)table->symbols[i].st_size};
        if (symbol_is_function(table, i) && range.end > start && !has_frame(index, start))
            g_array_append_val(index->unframed, range);
    }
    g_array_sort(index->unframed, compare_ranges);
}

void functions_close(struct function_index *index)
{
    g_array_unref(index->unframed);
}

/* UINT32_MAX if no function starts after `address`. */
static uint32_t next_start(const struct function_index *index, uint32_t address)
{
    const size_t frame = count_up_to(index, index->frame_count, address, frame_start);
    const size_t other = count_up_to(index, index->unframed->len, address, unframed_start);
    return MIN(frame < index->frame_count ? frame_start(index, frame) : UINT32_MAX,
               other < index->unframed->len ? unframed_start(index, other) : UINT32_MAX);
}

bool functions_find(const struct function_index *index, uint32_t address, struct function *function)
{
    const size_t frames = count_up_to(index, index->frame_count, address, frame_start);
    const size_t others = count_up_to(index, index->unframed->len, address, unframed_start);
    struct function found = frames > 0 ? read_frame(index, frames - 1) : (struct function){0};
    if (others > 0 && unframed_start(index, others - 1) > found.range.start)
        found = (struct function){
            .range = g_array_index(index->unframed, struct address_range, others - 1)};
    const struct segment *segment = image_segment(index->image, found.range.start);
    if (!segment || !(segment->flags & PF_X) || found.range.end == found.range.start)
        return false;
    found.limit = MIN(next_start(index, address), segment->range.end);
    found.range.end = MIN(found.range.end, found.limit);
    if (address >= found.limit)
        return false;
    *function = found;
    return true;
}

bool functions_next(const struct function_index *index, struct function *function)
{
    for (uint32_t start = function->range.start;
         (start = next_start(index, start)) != UINT32_MAX;) {
        struct function found;
        if (functions_find(index, start, &found) && found.range.start == start) {
            *function = found;
            return true;
        }
    }
    return false;
}

void function_landing_pads(const struct image *image, const struct function *function, GArray *pads)
{
    if (!function->exception_table)
        return;
    struct reader reader = reader_at(image, function->exception_table);
    const uint8_t base_encoding = read_byte(&reader);
    const uint64_t base = base_encoding == ENCODED_ABSENT ? function->range.start
                                                          : read_pointer(&reader, base_encoding);
    if (read_byte(&reader) != ENCODED_ABSENT)
        read_leb(&reader); /* where the types are */
    const uint8_t encoding = read_byte(&reader);
    const uint64_t size = read_leb(&reader);
    for (const uint64_t start = reader.address; !reader.failed && reader.address - start < size;) {
        read_number(&reader, encoding); /* the calls' start */
        read_number(&reader, encoding); /* and length */
        const uint64_t offset = read_number(&reader, encoding);
        const uint32_t pad = (uint32_t)(base + offset);
        read_leb(&reader); /* action */
        if (offset)
            g_array_append_val(pads, pad);
    }
}
