/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime. */
#include "go_table.h"

#include <string.h>

#define MAGIC_OF_1_18 UINT64_C(0x08010000fffffff0)
#define MAGIC_OF_1_20 UINT64_C(0x08010000fffffff1)

enum { WORD = 8, FLAG_TOP_FRAME = 1, FLAG_CHANGES_STACK = 2, DATA_INLINED_CALLS = 3 };

/* In words. Each release may add a few to the module's data before that of the functions. */
enum { HEADER_COUNT = 1, HEADER_PARTS = 4 };
enum { MODULE_TEXT = 22, OLD_MODULE_DATA = 38, MODULE_DATA = 40, LAST_MODULE_DATA = 46 };

/* In bytes, within a function's record. Its last four bytes are flags and a count. */
enum {
    RECORD_NAME = 4,
    RECORD_RECOVERY = 12,
    RECORD_SERIES = 16,
    RECORD_MORE_SERIES = 28,
    RECORD_UNIT = 32,
    OLD_RECORD_BYTES = 40,
    RECORD_BYTES = 44
};

static uint64_t read_number(const struct image *image, uint64_t address, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = image_bytes(image, address, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static uint32_t read_half(const struct go_table *table, uint64_t address)
{
    return (uint32_t)read_number(table->image, address, sizeof(uint32_t));
}

static const char *read_text(const struct go_table *table, uint64_t address)
{
    const struct segment *segment = image_segment(table->image, address);
    const uint8_t *text = segment ? segment->bytes + (address - segment->range.start) : NULL;
    return text && memchr(text, '\0', segment->range.end - address) ? (const char *)text : "";
}

/* Some linkers leave a word that the loader will set as zero. */
static const Elf64_Rela *find_relocation(const struct image *image, size_t field, uint64_t value)
{
    struct address_range range = image_section(image, ".rela.dyn");
    range = range.end ? range : image_section(image, ".rela");
    const uint8_t *bytes = image_bytes(image, range.start, range.end - range.start);
    for (size_t at = 0;
         bytes && range.start % WORD == 0 && at + sizeof(Elf64_Rela) <= range.end - range.start;
         at += sizeof(Elf64_Rela))
        if (memcmp(bytes + at + field, &value, sizeof value) == 0)
            return (const Elf64_Rela *)(const void *)(bytes + at);
    return NULL;
}

uint64_t go_read_pointer(const struct image *image, uint64_t address)
{
    const uint64_t value = read_number(image, address, WORD);
    const Elf64_Rela *relocation =
        value || image->is_fixed ? NULL
                                 : find_relocation(image, offsetof(Elf64_Rela, r_offset), address);
    return relocation ? (uint64_t)relocation->r_addend : value;
}

/* The first aligned word from `from` on that has this value, in a segment with `flags`; or 0. */
static uint64_t find_word(const struct image *image, uint64_t value, uint32_t flags, uint64_t from)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct segment *segment = &image->segments[i];
        for (uint64_t at = (MAX(from, segment->range.start) + WORD - 1) / WORD * WORD;
             (segment->flags & flags) && at + WORD <= segment->range.end; at += WORD)
            if (memcmp(segment->bytes + (at - segment->range.start), &value, WORD) == 0)
                return at;
    }
    return 0;
}

bool image_is_go(const struct image *image)
{
    static const char start[WORD] = "\xff Go bui";
    uint64_t word;
    memcpy(&word, start, sizeof word);
    return image->section_count ? image_section(image, ".go.buildinfo").end != 0
                                : find_word(image, word, PF_W, 0) != 0;
}

/* The module's data starts with pointers to the header and to the names. */
static uint64_t find_module(const struct image *image, uint64_t header, uint64_t names)
{
    for (uint64_t at = 0; (at = find_word(image, header, PF_W, at + 1));)
        if (go_read_pointer(image, at + WORD) == names)
            return at;
    const Elf64_Rela *relocation = find_relocation(image, offsetof(Elf64_Rela, r_addend), header);
    return relocation && go_read_pointer(image, relocation->r_offset + WORD) == names
               ? relocation->r_offset
               : 0;
}

static bool find_function(const struct go_table *table, const char *name,
                          struct go_function *function)
{
    for (uint32_t i = 0; go_function_get(table, i, function); i++)
        if (strcmp(function->name, name) == 0)
            return true;
    return false;
}

/* Whether every call that is inlined into the function has a name, and leads out to it. */
static bool reads_inlined_calls(const struct go_table *table, const struct go_function *function)
{
    size_t calls = 0;
    for (struct go_reader reader = go_series_open(table, function, GO_INLINED);
         go_series_next(&reader);) {
        struct go_place places[MAX_GO_PLACES];
        const size_t count = go_places(table, function, reader.range.start, places);
        if (count == MAX_GO_PLACES || (count > 1) != (reader.value != GO_NO_VALUE))
            return false;
        calls += count > 1;
        if (count > 1 &&
            (!strchr(places[0].function, '.') || places[0].function[-1] != '\0' ||
             !*places[count - 1].file || places[0].function == read_text(table, table->names)))
            return false;
    }
    return calls > 0;
}

static bool open_at(struct go_table *table, uint64_t header)
{
    const struct image *image = table->image;
    const uint64_t magic = read_number(image, header, WORD);
    uint64_t *const parts[] = {&table->names, &table->units, &table->files, &table->values,
                               &table->functions};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = header + read_number(image, header + (HEADER_PARTS + i) * WORD, WORD);
    table->is_old = magic == MAGIC_OF_1_18;
    table->count = read_half(table, header + (uint64_t)HEADER_COUNT * WORD);
    const uint64_t module =
        table->is_old || magic == MAGIC_OF_1_20 ? find_module(image, header, table->names) : 0;
    table->text = module ? go_read_pointer(image, module + (uint64_t)MODULE_TEXT * WORD) : 0;
    struct go_function known;
    if (!range_holds(image->code, table->text) || !find_function(table, "runtime.main", &known))
        return false;
    bool is_found = false;
    for (uint64_t word = table->is_old ? OLD_MODULE_DATA : MODULE_DATA;
         !is_found && word <= LAST_MODULE_DATA; word++) {
        table->function_data = go_read_pointer(image, module + word * WORD);
        is_found = reads_inlined_calls(table, &known);
    }
    /* A build with no inlining at all needs no such data. */
    table->function_data = is_found ? table->function_data : 0;
    table->runtime_file = go_function_file(table, &known);
    table->root_length = strlen(table->runtime_file) - strlen("runtime/proc.go");
    return g_str_has_suffix(table->runtime_file, "runtime/proc.go");
}

bool go_table_open(struct go_table *table, const struct image *image)
{
    static const uint64_t magics[] = {MAGIC_OF_1_20, MAGIC_OF_1_18};
    *table = (struct go_table){.image = image};
    if (!image_is_go(image))
        return false;
    const struct address_range section = image_section(image, ".gopclntab");
    if (section.end)
        return open_at(table, section.start);
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
        for (uint64_t at = 0; (at = find_word(image, magics[i], PF_R, at + 1));)
            if (open_at(table, at))
                return true;
    return false;
}

static uint32_t record_bytes(const struct go_table *table)
{
    return table->is_old ? OLD_RECORD_BYTES : RECORD_BYTES;
}

bool go_function_get(const struct go_table *table, uint32_t index, struct go_function *function)
{
    const uint64_t row = table->functions + (uint64_t)index * WORD;
    const uint64_t start = table->text + read_half(table, row);
    const uint64_t end = table->text + read_half(table, row + WORD);
    if (index >= table->count || start > end || end > table->image->code.end)
        return false;
    const uint64_t record = table->functions + read_half(table, row + sizeof(uint32_t));
    const uint32_t recovery = read_half(table, record + RECORD_RECOVERY);
    const uint32_t flags = read_half(table, record + record_bytes(table) - sizeof(uint32_t)) >> 8;
    *function = (struct go_function){
        .range = {(uint32_t)start, (uint32_t)end},
        .name = read_text(table, table->names + read_half(table, record + RECORD_NAME)),
        .record = record,
        .recovery = recovery ? (uint32_t)start + recovery : 0,
        .ends_stack = flags & (FLAG_TOP_FRAME | FLAG_CHANGES_STACK)};
    return true;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        const uint64_t start =
            table->text + read_half(table, table->functions + (uint64_t)middle * WORD);
        *(start <= address ? &low : &high) = middle;
    }
    return go_function_get(table, low, function) && range_holds(function->range, address);
}

struct go_reader go_series_open(const struct go_table *table, const struct go_function *function,
                                enum go_series series)
{
    const uint32_t more = series == GO_INLINED ? 2 : 0;
    uint32_t offset = 0;
    if (series <= GO_LINE)
        offset = read_half(table, function->record + RECORD_SERIES + series * sizeof offset);
    else if (more < read_half(table, function->record + RECORD_MORE_SERIES))
        offset = read_half(table, function->record + record_bytes(table) + more * sizeof offset);
    struct go_reader reader = {.range = {0, function->range.start}, .value = GO_NO_VALUE};
    const struct segment *segment = image_segment(table->image, table->values + offset);
    if (offset && segment) {
        reader.at = segment->bytes + (table->values + offset - segment->range.start);
        reader.limit = segment->bytes + (segment->range.end - segment->range.start);
    }
    return reader;
}

static uint32_t read_varint(struct go_reader *reader)
{
    uint32_t value = 0;
    for (unsigned shift = 0; reader->at < reader->limit && shift < 32; shift += 7) {
        value |= (uint32_t)(*reader->at & 0x7f) << shift;
        if (*reader->at++ < 0x80)
            break;
    }
    return value;
}

bool go_series_next(struct go_reader *reader)
{
    const bool is_first = reader->range.start == 0;
    if (reader->at == reader->limit || (!is_first && *reader->at == 0))
        return false;
    const uint32_t change = read_varint(reader);
    reader->value = (int32_t)((uint32_t)reader->value + ((change >> 1) ^ -(change & 1)));
    reader->range.start = reader->range.end;
    reader->range.end += read_varint(reader);
    return reader->range.end >= reader->range.start;
}

int32_t go_series_at(struct go_reader *reader, uint32_t address)
{
    while (address >= reader->range.end)
        if (!go_series_next(reader))
            return GO_NO_VALUE;
    return reader->value;
}

static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        enum go_series series, uint32_t address)
{
    struct go_reader reader = go_series_open(table, function, series);
    return go_series_at(&reader, address);
}

static struct go_place place_at(const struct go_table *table, const struct go_function *function,
                                uint32_t address)
{
    const int32_t file = value_at(table, function, GO_FILE, address);
    const uint64_t slot = read_half(table, function->record + RECORD_UNIT) + (uint64_t)file;
    const uint32_t name = read_half(table, table->units + slot * sizeof name);
    return (struct go_place){function->name, file < 0 ? "" : read_text(table, table->files + name),
                             (uint32_t)MAX(value_at(table, function, GO_LINE, address), 0)};
}

/* The address of the function's table of inlined calls, or 0. */
static uint64_t inlined_calls(const struct go_table *table, const struct go_function *function)
{
    const uint64_t end = function->record + record_bytes(table);
    const uint64_t skipped =
        read_half(table, function->record + RECORD_MORE_SERIES) + (uint64_t)DATA_INLINED_CALLS;
    const uint32_t offset = read_half(table, end + skipped * sizeof offset);
    return table->function_data && read_number(table->image, end - 1, 1) > DATA_INLINED_CALLS &&
                   offset != UINT32_MAX
               ? table->function_data + offset
               : 0;
}

size_t go_places(const struct go_table *table, const struct go_function *function, uint32_t address,
                 struct go_place places[MAX_GO_PLACES])
{
    enum { OLD_CALL_BYTES = 20, OLD_CALL_NAME = 12, CALL_BYTES = 16, CALL_NAME = 4 };
    const uint64_t calls = inlined_calls(table, function);
    for (size_t count = 1;; count++) {
        const int32_t index = calls ? value_at(table, function, GO_INLINED, address) : GO_NO_VALUE;
        places[count - 1] = place_at(table, function, address);
        if (index < 0 || count == MAX_GO_PLACES)
            return count;
        /* The place of the call follows the name. */
        const uint64_t name = table->is_old
                                  ? calls + (uint64_t)index * OLD_CALL_BYTES + OLD_CALL_NAME
                                  : calls + (uint64_t)index * CALL_BYTES + CALL_NAME;
        places[count - 1].function = read_text(table, table->names + read_half(table, name));
        address = function->range.start + read_half(table, name + sizeof(uint32_t));
    }
}

const char *go_function_file(const struct go_table *table, const struct go_function *function)
{
    struct go_place places[MAX_GO_PLACES];
    return places[go_places(table, function, function->range.start, places) - 1].file;
}
