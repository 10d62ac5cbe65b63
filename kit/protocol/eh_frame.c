#include "eh_frame.h"

enum encoding {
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
    ENCODED_FROM_INDEX = 0x30,
    ENCODED_BASE = 0x70
};

/* A row is two distances from the index: to the function, and to its entry. */
enum { ROW_SIZE = 2 * sizeof(int32_t) };

struct eh_cursor eh_take(struct eh_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left)
        return *cursor = (struct eh_cursor){.failed = true};
    const struct eh_cursor taken = {cursor->at, size, cursor->address, false};
    cursor->at += size;
    cursor->left -= size;
    cursor->address += size;
    return taken;
}

uint64_t eh_read_fixed(struct eh_cursor *cursor, size_t size)
{
    const struct eh_cursor bytes = eh_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.left; i++)
        value |= (uint64_t)bytes.at[i] << 8 * i;
    return value;
}

static uint64_t read_leb(struct eh_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = eh_read_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte & 0x40 ? value | UINT64_MAX << shift << 7 : value;
    }
    return value;
}

uint64_t eh_read_unsigned(struct eh_cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t eh_read_signed(struct eh_cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

uint64_t eh_read_number(struct eh_cursor *cursor, uint8_t encoding)
{
    switch (encoding & ENCODED_FORMAT) {
    case ENCODED_POINTER:
    case ENCODED_U64:
    case ENCODED_S64:
        return eh_read_fixed(cursor, 8);
    case ENCODED_ULEB:
        return read_leb(cursor, false);
    case ENCODED_SLEB:
        return read_leb(cursor, true);
    case ENCODED_U16:
        return eh_read_fixed(cursor, 2);
    case ENCODED_U32:
        return eh_read_fixed(cursor, 4);
    case ENCODED_S16:
        return (uint64_t)(int16_t)eh_read_fixed(cursor, 2);
    case ENCODED_S32:
        return (uint64_t)(int32_t)eh_read_fixed(cursor, 4);
    default:
        *cursor = (struct eh_cursor){.failed = true};
        return 0;
    }
}

uint64_t eh_read_pointer(struct eh_cursor *cursor, uint8_t encoding)
{
    const uint64_t here = cursor->address;
    const uint64_t value = eh_read_number(cursor, encoding);
    return value && (encoding & ENCODED_BASE) == ENCODED_FROM_HERE ? here + value : value;
}

struct eh_index eh_index_open(eh_opener *open, const void *module, uint64_t address)
{
    struct eh_index index = {.open = open, .module = module, .address = address};
    if (!address)
        return index;
    struct eh_cursor cursor = open(module, address);
    const uint8_t version = eh_read_byte(&cursor);
    const uint8_t pointer_encoding = eh_read_byte(&cursor);
    const uint8_t count_encoding = eh_read_byte(&cursor);
    const uint8_t row_encoding = eh_read_byte(&cursor);
    eh_read_number(&cursor, pointer_encoding); /* where .eh_frame starts */
    const uint64_t count = eh_read_number(&cursor, count_encoding);
    if (version != 1 || row_encoding != (ENCODED_FROM_INDEX | ENCODED_S32) || count > UINT32_MAX)
        return index;
    index.rows = eh_take(&cursor, count * ROW_SIZE).at;
    index.count = cursor.failed ? 0 : count;
    return index;
}

static uint64_t row_field(const struct eh_index *index, size_t row, size_t field)
{
    int32_t distance;
    __builtin_memcpy(&distance, index->rows + row * ROW_SIZE + field * sizeof distance,
                     sizeof distance);
    return index->address + (uint64_t)distance;
}

uint64_t eh_index_start(const struct eh_index *index, size_t row)
{
    return row_field(index, row, 0);
}

size_t eh_index_count_up_to(const struct eh_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (eh_index_start(index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* An entry is its length and then that many bytes. */
static struct eh_cursor open_entry(const struct eh_index *index, uint64_t address)
{
    struct eh_cursor cursor = index->open(index->module, address);
    const uint64_t length = eh_read_fixed(&cursor, 4);
    return eh_take(&cursor, length);
}

/* How the entries that share one common entry are written. */
struct entry_format {
    bool has_extra_data;
    uint8_t address_encoding;
    uint8_t table_encoding;
};

/* A common entry has a string of letters, each of which announces one item of its extra data. */
static bool read_common_entry(struct eh_cursor cursor, struct eh_function *function,
                              struct entry_format *format)
{
    eh_take(&cursor, 5); /* its id and version */
    struct eh_cursor letters = cursor;
    while (eh_read_byte(&cursor))
        continue;
    function->code_factor = eh_read_unsigned(&cursor);
    function->data_factor = eh_read_signed(&cursor);
    eh_read_unsigned(&cursor); /* the register that holds the return address */
    *format = (struct entry_format){eh_read_byte(&letters) == 'z', ENCODED_POINTER, EH_ABSENT};
    const uint64_t extra_size = format->has_extra_data ? eh_read_unsigned(&cursor) : 0;
    struct eh_cursor extra = eh_take(&cursor, extra_size);
    for (uint8_t letter; format->has_extra_data && (letter = eh_read_byte(&letters));) {
        if (letter == 'R')
            format->address_encoding = eh_read_byte(&extra);
        else if (letter == 'L')
            format->table_encoding = eh_read_byte(&extra);
        else if (letter == 'P')
            eh_read_number(&extra, eh_read_byte(&extra));
        function->returns_from_signal |= letter == 'S';
    }
    function->common_program = cursor;
    return !extra.failed;
}

bool eh_function_read(const struct eh_index *index, size_t row, struct eh_function *function)
{
    *function = (struct eh_function){.start = eh_index_start(index, row)};
    struct eh_cursor cursor = open_entry(index, row_field(index, row, 1));
    const uint64_t here = cursor.address;
    const uint64_t common = here - eh_read_fixed(&cursor, 4);
    struct entry_format format;
    if (cursor.failed || !read_common_entry(open_entry(index, common), function, &format))
        return false;
    eh_read_number(&cursor, format.address_encoding); /* its start, again */
    function->size = eh_read_number(&cursor, format.address_encoding);
    const uint64_t extra_size = format.has_extra_data ? eh_read_unsigned(&cursor) : 0;
    struct eh_cursor extra = eh_take(&cursor, extra_size);
    if (format.table_encoding != EH_ABSENT && extra_size > 0)
        function->exception_table = eh_read_pointer(&extra, format.table_encoding);
    function->program = cursor;
    return !extra.failed;
}

uint64_t eh_entry_read(const struct eh_index *index, uint64_t address, uint64_t *start)
{
    struct eh_cursor cursor = open_entry(index, address);
    const uint64_t here = cursor.address, next = here + cursor.left;
    if (cursor.failed)
        return UINT64_MAX;
    const uint64_t distance = eh_read_fixed(&cursor, 4);
    struct entry_format format;
    if (distance &&
        read_common_entry(open_entry(index, here - distance), &(struct eh_function){0}, &format))
        *start = eh_read_pointer(&cursor, format.address_encoding);
    return next;
}
