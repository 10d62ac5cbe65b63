#include "functions.h"

/* The start-up files that a linker adds bring fewer frames than this. */
enum { FEW_FRAMES = 16 };

static struct eh_cursor open_image(const void *image, uint64_t address)
{
    const struct segment *segment = image_segment(image, address);
    if (!segment)
        return (struct eh_cursor){.failed = true};
    return (struct eh_cursor){segment->bytes + (address - segment->range.start),
                              segment->range.end - address, address, false};
}

static uint32_t frame_start(const struct function_index *index, size_t frame)
{
    return (uint32_t)eh_index_start(&index->frames, frame);
}

/* A frame that cannot be read gives an empty function. So does the code that returns from a signal
 * handler, which must not be patched because unwinders know it by its bytes. */
static struct function read_frame(const struct function_index *index, size_t frame)
{
    const uint32_t start = frame_start(index, frame);
    struct eh_function entry;
    if (!eh_function_read(&index->frames, frame, &entry) || entry.returns_from_signal ||
        entry.size > UINT32_MAX - start)
        return (struct function){.range = {start, start}};
    return (struct function){.range = {start, start + (uint32_t)entry.size},
                             .exception_table = (uint32_t)entry.exception_table};
}

static uint32_t unframed_start(const struct function_index *index, size_t position)
{
    return g_array_index(index->unframed, struct address_range, position).start;
}

/* How many of the functions without a frame start at or before `address`. */
static size_t count_unframed_up_to(const struct function_index *index, uint32_t address)
{
    size_t low = 0;
    for (size_t high = index->unframed->len; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (unframed_start(index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_frame(const struct function_index *index, uint32_t address)
{
    const size_t count = eh_index_count_up_to(&index->frames, address);
    return count > 0 && (frame_start(index, count - 1) == address ||
                         range_holds(read_frame(index, count - 1).range, address));
}

static gint compare_ranges(gconstpointer a, gconstpointer b)
{
    const struct address_range *left = a;
    const struct address_range *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

static gint compare_rows(gconstpointer a, gconstpointer b)
{
    const int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

/* A static link leaves out the index of .eh_frame, since libgcc then makes its own. */
static void make_frame_index(struct function_index *index)
{
    const struct address_range section = image_section(index->image, ".eh_frame");
    index->frames = (struct eh_index){.open = open_image, .module = index->image};
    for (uint64_t address = section.start; address < section.end;) {
        uint64_t start = 0;
        const uint64_t next = eh_entry_read(&index->frames, address, &start);
        const int32_t row[2] = {(int32_t)start, (int32_t)address};
        if (start && range_holds(index->image->code, start))
            g_array_append_vals(index->rows, row, 1);
        address = next;
    }
    g_array_sort(index->rows, compare_rows);
    index->frames.rows = (const uint8_t *)index->rows->data;
    index->frames.count = index->rows->len;
}

void functions_open(struct function_index *index, const struct image *image)
{
    *index = (struct function_index){
        .image = image, .unframed = g_array_new(FALSE, FALSE, sizeof(struct address_range))};
    index->rows = g_array_new(FALSE, FALSE, sizeof(int32_t[2]));
    index->frames = eh_index_open(open_image, image, image->frame_index);
    if (!image->frame_index && image_has_own_libc(image))
        make_frame_index(index);
    index->has_go = go_table_open(&index->go, image);
    struct go_function go;
    const struct symbol_table *table = &image->tables[SYMBOLS_STATIC];
    /* Exports are worth the time only in a module that was built without unwind tables. */
    if (table->count == 0 && index->frames.count < FEW_FRAMES)
        table = &image->tables[SYMBOLS_DYNAMIC];
    for (size_t i = 0; i < table->count; i++) {
        const uint32_t start = (uint32_t)table->symbols[i].st_value;
        const struct address_range range = {start, start + (uint32_t)table->symbols[i].st_size};
        if (symbol_is_function(table, i) && range.end > start && !has_frame(index, start) &&
            !(index->has_go && go_function_at(&index->go, start, &go)))
            g_array_append_val(index->unframed, range);
    }
    for (uint32_t i = 0; index->has_go && go_function_get(&index->go, i, &go); i++)
        if (go.range.start < go.range.end)
            g_array_append_val(index->unframed, go.range);
    g_array_sort(index->unframed, compare_ranges);
}

void functions_add(struct function_index *index, const GArray *ranges)
{
    g_array_append_vals(index->unframed, ranges->data, ranges->len);
    g_array_sort(index->unframed, compare_ranges);
}

void functions_close(struct function_index *index)
{
    g_array_unref(index->rows);
    g_array_unref(index->unframed);
}

/* Of the first function after that many with a frame and without one, or UINT32_MAX. */
static uint32_t start_after(const struct function_index *index, size_t frame, size_t other)
{
    return MIN(frame < index->frames.count ? frame_start(index, frame) : UINT32_MAX,
               other < index->unframed->len ? unframed_start(index, other) : UINT32_MAX);
}

static uint32_t next_start(const struct function_index *index, uint32_t address)
{
    return start_after(index, eh_index_count_up_to(&index->frames, address),
                       count_unframed_up_to(index, address));
}

bool functions_find(const struct function_index *index, uint32_t address, struct function *function)
{
    const size_t frames = eh_index_count_up_to(&index->frames, address);
    const size_t others = count_unframed_up_to(index, address);
    struct function found = frames > 0 ? read_frame(index, frames - 1) : (struct function){0};
    if (others > 0 && unframed_start(index, others - 1) > found.range.start)
        found = (struct function){
            .range = g_array_index(index->unframed, struct address_range, others - 1)};
    const struct segment *segment = image_segment(index->image, found.range.start);
    if (!segment || !(segment->flags & PF_X) || found.range.end == found.range.start)
        return false;
    found.limit = MIN(start_after(index, frames, others), segment->range.end);
    found.range.end = MIN(found.range.end, found.limit);
    if (address >= found.limit)
        return false;
    struct go_function go;
    found.is_go = index->has_go && go_function_at(&index->go, found.range.start, &go);
    found.recovery = found.is_go ? go.recovery : 0;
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

/* The format is that of the Itanium C++ ABI's call-site tables. */
void function_landing_pads(const struct image *image, const struct function *function, GArray *pads)
{
    if (!function->exception_table)
        return;
    struct eh_cursor table = open_image(image, function->exception_table);
    const uint8_t base_encoding = eh_read_byte(&table);
    const uint64_t base =
        base_encoding == EH_ABSENT ? function->range.start : eh_read_pointer(&table, base_encoding);
    if (eh_read_byte(&table) != EH_ABSENT)
        eh_read_unsigned(&table); /* where the types are */
    const uint8_t encoding = eh_read_byte(&table);
    const uint64_t size = eh_read_unsigned(&table);
    for (const uint64_t start = table.address; !table.failed && table.address - start < size;) {
        eh_read_number(&table, encoding); /* the calls' start */
        eh_read_number(&table, encoding); /* and length */
        const uint64_t offset = eh_read_number(&table, encoding);
        const uint32_t pad = (uint32_t)(base + offset);
        eh_read_unsigned(&table); /* action */
        if (offset)
            g_array_append_val(pads, pad);
    }
}
