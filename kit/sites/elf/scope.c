#include "scope.h"

#include "go_table.h"
#include "linked_libc.h"
#include "protocol/libraries.h"
#include "protocol/place.h"
#include "unguarded.h"

#include <fnmatch.h>

/* What CRuby, CPython, a JVM, V8, .NET, Mono and Julia export to their embedders. */
static const char *const interpreter_exports[] = {
    "ruby_init",          "Py_Initialize", "JNI_CreateJavaVM", "_ZN2v87Isolate10GetCurrentEv",
    "coreclr_initialize", "mono_jit_init", "ijl_gc_collect"};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Go's stacks have no room for an ordinary hook, and only an executable gets the other kind. */
static bool is_readable_go_program(const struct image *image)
{
    struct go_table table;
    return (image->is_fixed || image_section(image, ".interp").end || image_has_own_libc(image)) &&
           go_table_open(&table, image);
}

enum module_kind module_kind_of(const struct image *image, const char *path)
{
    static const enum module_kind kinds[] = {
        [LIBRARY_NONE] = MODULE_ORDINARY,       [LIBRARY_C] = MODULE_SYSTEM,
        [LIBRARY_SYSTEM] = MODULE_SYSTEM,       [LIBRARY_LANGUAGE] = MODULE_RUNTIME,
        [LIBRARY_SANITIZER] = MODULE_SANITIZER, [LIBRARY_RR] = MODULE_UNPATCHABLE};
    const char *soname = image_soname(image);
    if ((image_is_go(image) && !is_readable_go_program(image)) || image_has_text_relocations(image))
        return MODULE_UNPATCHABLE;
    return kinds[library_of(*soname ? soname : path)->kind];
}

bool image_is_interpreter(const struct image *image)
{
    const Elf64_Sym *found[G_N_ELEMENTS(interpreter_exports)];
    image_find_symbols(image, interpreter_exports, G_N_ELEMENTS(found), found);
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++)
        if (found[i])
            return true;
    return false;
}

struct filter {
    char *module; /* holds both names */
    const char *function;
    bool adds;
};

static bool has_sign(const char *text)
{
    return *text == '+' || *text == '-';
}

static struct filter parse_filter(const char *text)
{
    struct filter filter = {g_strdup(text + has_sign(text)), "", *text != '-'};
    char *colon = strchr(filter.module, ':');
    if (colon) {
        *colon = '\0';
        filter.function = colon + 1;
    }
    return filter;
}

static bool matches_all(const char *glob)
{
    return glob[strspn(glob, "*")] == '\0';
}

static bool matches_module(const char *glob, const struct image *image, const char *path)
{
    return matches_all(glob) || fnmatch(glob, base_name(path), 0) == 0 ||
           fnmatch(glob, image_soname(image), 0) == 0 || fnmatch(glob, path, 0) == 0;
}

/* A compiler's parts of a function, such as "name.cold", go by its name. */
static void set_functions(GHashTable *functions, const struct image *image,
                          const struct filter *filter)
{
    for (size_t t = 0; t < SYMBOL_TABLES; t++) {
        const struct symbol_table *table = &image->tables[t];
        for (size_t i = 0; i < table->count; i++) {
            if (!symbol_is_function(table, i))
                continue;
            const char *name = symbol_name(table, i);
            g_autofree char *stem = g_strndup(name, strcspn(name, ".@"));
            if (fnmatch(filter->function, stem, 0) == 0)
                g_hash_table_insert(functions, GUINT_TO_POINTER(table->symbols[i].st_value),
                                    GINT_TO_POINTER(filter->adds));
        }
    }
}

static void apply_filter(struct scope *scope, const struct image *image,
                         const struct filter *filter)
{
    if (matches_all(filter->function)) {
        scope_clear(scope);
        scope->by_default = filter->adds;
        return;
    }
    if (!scope->exceptions)
        scope->exceptions = g_hash_table_new(NULL, NULL);
    set_functions(scope->exceptions, image, filter);
}

/* As in a dynamic build, calls into libc are points already, and only its unguarded parts get
 * sites. */
static void leave_out_linked_libc(struct scope *scope, const struct image *image)
{
    g_autoptr(GArray) library = linked_libc_find(image);
    const struct symbol_table *table = &image->tables[SYMBOLS_STATIC];
    if (library->len == 0)
        return;
    scope->exceptions = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < table->count; i++)
        if (symbol_is_definition(table, i) &&
            linked_libc_holds(library, table->symbols[i].st_value))
            g_hash_table_insert(scope->exceptions, GUINT_TO_POINTER(table->symbols[i].st_value),
                                NULL);
    unguarded_add_linked(image, library, scope->exceptions);
}

void scope_init(struct scope *scope, const struct image *image, const char *path,
                const char *const *filters)
{
    const enum module_kind kind = module_kind_of(image, path);
    *scope = (struct scope){0};
    if (kind != MODULE_ORDINARY && kind != MODULE_RUNTIME)
        return;
    const bool is_ordinary = kind == MODULE_ORDINARY && !image_is_interpreter(image);
    scope->by_default = is_ordinary;
    for (size_t i = 0; filters[i]; i++)
        scope->by_default &= has_sign(filters[i]);
    if (scope->by_default)
        leave_out_linked_libc(scope, image);
    for (size_t i = 0; filters[i]; i++) {
        const struct filter filter = parse_filter(filters[i]);
        const bool names_nothing = matches_all(filter.module) && matches_all(filter.function);
        if (matches_module(filter.module, image, path) &&
            (is_ordinary || !filter.adds || !names_nothing))
            apply_filter(scope, image, &filter);
        g_free(filter.module);
    }
}

bool image_is_libc(const struct image *image)
{
    const bool is_musl = image->tables[SYMBOLS_DYNAMIC].count > 1 && image_has_own_libc(image) &&
                         !image->is_fixed && !image_is_executable(image);
    return is_musl || g_str_has_prefix(image_soname(image), "libc.so") ||
           g_str_has_prefix(image_soname(image), "libpthread.so");
}

void scope_init_libc(struct scope *scope, const struct image *image, const char *path,
                     const char *const *filters, GHashTable *functions)
{
    *scope = (struct scope){.exceptions = functions};
    for (size_t i = 0; filters[i]; i++)
        if (!has_sign(filters[i]))
            scope_clear(scope);
    for (size_t i = 0; filters[i]; i++) {
        const struct filter filter = parse_filter(filters[i]);
        if (matches_module(filter.module, image, path) &&
            !(filter.adds && matches_all(filter.module)))
            apply_filter(scope, image, &filter);
        g_free(filter.module);
    }
}

void scope_clear(struct scope *scope)
{
    if (scope->exceptions)
        g_hash_table_unref(scope->exceptions);
    *scope = (struct scope){0};
}

bool scope_is_empty(const struct scope *scope)
{
    return !scope->by_default && (!scope->exceptions || g_hash_table_size(scope->exceptions) == 0);
}

bool scope_holds(const struct scope *scope, uint32_t function)
{
    gpointer armed;
    if (scope->exceptions &&
        g_hash_table_lookup_extended(scope->exceptions, GUINT_TO_POINTER(function), NULL, &armed))
        return armed;
    return scope->by_default;
}

static void add_to_hash(gpointer function, gpointer armed, gpointer hash)
{
    *(uint64_t *)hash += hash_mix(GPOINTER_TO_UINT(function) * 2UL, armed != NULL);
}

uint64_t scope_hash(const struct scope *scope)
{
    uint64_t hash = scope->by_default;
    if (scope->exceptions)
        g_hash_table_foreach(scope->exceptions, add_to_hash, &hash);
    return hash;
}

bool filter_matches(const char *text, const struct image *image, const char *path)
{
    const struct filter filter = parse_filter(text);
    bool matches = matches_module(filter.module, image, path);
    if (matches && !matches_all(filter.function)) {
        g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
        set_functions(functions, image, &filter);
        matches = g_hash_table_size(functions) > 0;
    }
    g_free(filter.module);
    return matches;
}
