#include "symbols_image.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_NESTING = 64,
    /* Sorting a module's symbols takes as long as reading through them this many times. */
    UNSORTED_LOOKUPS = 32
};

struct image {
    Dwfl *session;
    Dwfl_Module *module;
    GArray *symbols; /* of struct span; sorted after UNSORTED_LOOKUPS */
    unsigned lookups;
    GArray *units;         /* the same; NULL until needed */
    GHashTable *functions; /* for each unit that has been read, an array of spans */
    GArray *variables;     /* of struct span; NULL until needed */
};

static bool has_checksum(const char *path, GElf_Word checksum)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
    return file && crc32_z(0, (const Bytef *)g_mapped_file_get_contents(file),
                           g_mapped_file_get_length(file)) == checksum;
}

/* Looks where gdb does. libdw's own search would also ask debuginfod servers. The C library's
 * debug file is skipped: it takes longer to read than most searches take. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    if (symbols_is_libc(name))
        return -1;
    const int fd =
        dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);
    if (fd >= 0 || !link)
        return fd;
    g_autofree char *folder = g_path_get_dirname(name);
    const char *const around[][2] = {{"", ""}, {"", "/.debug"}, {"/usr/lib/debug", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(around); i++) {
        g_autofree char *path = g_strconcat(around[i][0], folder, around[i][1], "/", link, NULL);
        if (has_checksum(path, checksum)) {
            *found = strdup(path);
            return open(path, O_RDONLY | O_CLOEXEC);
        }
    }
    return -1;
}

/* Of several names for one address, the last is used: the shortest that is not an internal one. */
static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (!a->name)
        return 0;
    const int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
    return underscores ? underscores : (int)strlen(b->name) - (int)strlen(a->name);
}

static GArray *spans_new(void)
{
    return g_array_new(false, false, sizeof(struct span));
}

static const struct span *spans_find(const GArray *spans, uint64_t address)
{
    guint low = 0;
    guint high = spans->len;
    while (low < high) {
        const guint middle = low + (high - low) / 2;
        if (g_array_index(spans, struct span, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct span *span = low ? &g_array_index(spans, struct span, low - 1) : NULL;
    return span && address < span->end ? span : NULL;
}

static GArray *read_symbols(Dwfl_Module *module)
{
    GArray *symbols = spans_new();
    const int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        struct span span = {0};
        span.name = dwfl_module_getsym_info(module, i, &symbol, &span.start, NULL, NULL, NULL);
        if (!span.name || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0 ||
            GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        span.end = span.start + symbol.st_size;
        g_array_append_val(symbols, span);
    }
    return symbols;
}

static struct image *read_image(const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    const int fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_elf(session, path, path, fd, 0, true);
    dwfl_report_end(session, NULL, NULL);
    if (!module) {
        close(fd);
        dwfl_end(session);
        return NULL;
    }
    struct image *image = g_new0(struct image, 1);
    image->session = session;
    image->module = module;
    image->symbols = read_symbols(module);
    image->functions = g_hash_table_new(NULL, NULL);
    return image;
}

struct image *image_open(const char *path)
{
    static GHashTable *images;
    void *image;
    if (!images)
        images = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_lookup_extended(images, path, NULL, &image)) {
        image = read_image(path);
        g_hash_table_insert(images, g_strdup(path), image);
    }
    return image;
}

const struct span *image_symbol(struct image *image, uint64_t address)
{
    if (image->lookups == UNSORTED_LOOKUPS)
        g_array_sort(image->symbols, compare_spans);
    image->lookups += image->lookups <= UNSORTED_LOOKUPS;
    if (image->lookups > UNSORTED_LOOKUPS)
        return spans_find(image->symbols, address);
    const struct span *last = NULL;
    for (guint i = 0; i < image->symbols->len; i++) {
        const struct span *span = &g_array_index(image->symbols, struct span, i);
        if (span->start <= address &&
            (!last || (span->start >= last->start && compare_spans(span, last) >= 0)))
            last = span;
    }
    return last && address < last->end ? last : NULL;
}

const void *image_bytes(const struct image *image, uint64_t address, size_t *size)
{
    Dwarf_Addr bias;
    Elf_Scn *section = dwfl_module_address_section(image->module, &address, &bias);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf || address >= data->d_size)
        return NULL;
    *size = data->d_size - address;
    return (const char *)data->d_buf + address;
}

/* The linker leaves the code that it discarded at address 0. */
static void add_ranges(GArray *spans, Dwarf_Die *die)
{
    struct span span = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &span.start, &span.end)) > 0;)
        if (span.start != 0 && span.start < span.end)
            g_array_append_val(spans, span);
}

static void add_variable(GArray *spans, Dwarf_Die *die)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &steps, &count) != 0 ||
        count != 1)
        return;
    struct span span = {.start = steps->number, .die = *die};
    Dwarf_Attribute indexed;
    if (steps->atom == DW_OP_addr ||
        (steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
         dwarf_formaddr(&indexed, &span.start) == 0)) {
        span.end = span.start + 1;
        g_array_append_val(spans, span);
    }
}

static void collect(GArray *spans, Dwarf_Die *parent, int tag, void (*add)(GArray *, Dwarf_Die *),
                    int depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == tag)
            add(spans, &die);
        collect(spans, &die, tag, add, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* The entries of a unit built with -gsplit-dwarf are in a file of their own. */
static Dwarf_Die unit_contents(Dwarf_Die unit)
{
    uint8_t type;
    Dwarf_Die split;
    const bool is_split =
        dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
        type == DW_UT_skeleton && split.addr;
    return is_split ? split : unit;
}

static Dwarf_Die *next_unit(const struct image *image, Dwarf_Die *unit)
{
    Dwarf_Addr bias;
    return dwfl_module_nextcu(image->module, unit, &bias);
}

/* libdw's own lookup needs .debug_aranges, which clang does not write. */
bool image_unit(struct image *image, uint64_t address, Dwarf_Die *unit)
{
    if (!image->units) {
        image->units = spans_new();
        for (Dwarf_Die *each = NULL; (each = next_unit(image, each));)
            add_ranges(image->units, each);
        g_array_sort(image->units, compare_spans);
    }
    const struct span *span = spans_find(image->units, address);
    if (span)
        *unit = span->die;
    return span;
}

static const GArray *unit_functions(struct image *image, Dwarf_Die unit)
{
    GArray *functions = g_hash_table_lookup(image->functions, unit.addr);
    if (!functions) {
        Dwarf_Die contents = unit_contents(unit);
        functions = spans_new();
        collect(functions, &contents, DW_TAG_subprogram, add_ranges, 0);
        g_array_sort(functions, compare_spans);
        g_hash_table_insert(image->functions, unit.addr, functions);
    }
    return functions;
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_haspc(scope, address) <= 0)
        if (dwarf_siblingof(scope, scope) != 0)
            return false;
    return true;
}

GArray *image_scopes(struct image *image, uint64_t address)
{
    GArray *scopes = g_array_new(false, false, sizeof(Dwarf_Die));
    Dwarf_Die unit;
    const struct span *function =
        image_unit(image, address, &unit) ? spans_find(unit_functions(image, unit), address) : NULL;
    if (function) {
        Dwarf_Die scope = function->die;
        do
            g_array_append_val(scopes, scope);
        while (enter_scope(&scope, address));
    }
    return scopes;
}

/* Only in units whose code has been looked up: reading all of a large program's takes seconds. */
bool image_variable(struct image *image, uint64_t address, Dwarf_Die *variable)
{
    if (!image->variables) {
        image->variables = spans_new();
        for (Dwarf_Die *unit = NULL; image->units && (unit = next_unit(image, unit));) {
            if (!g_hash_table_contains(image->functions, unit->addr))
                continue;
            Dwarf_Die contents = unit_contents(*unit);
            collect(image->variables, &contents, DW_TAG_variable, add_variable, 0);
        }
        g_array_sort(image->variables, compare_spans);
    }
    const struct span *span = spans_find(image->variables, address);
    if (span)
        *variable = span->die;
    return span;
}

__attribute__((visibility("default")))
const struct symbols_library jostle_symbols = {describe_code, describe_data, describe_operand};
