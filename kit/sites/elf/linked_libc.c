#include "linked_libc.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

struct function_symbol {
    struct address_range range;
    const char *name;
    uint8_t binding;
    bool is_hidden;
    bool is_library;
};

/* What only the runtime of C++ and the unwinder define. */
static const char *const language_support[] = {
    "__cxa_", "__gxx_", "_Unwind_", "_ZN10__cxxabiv1", "_ZN9__gnu_cxx", "_ZSt9terminatev", NULL};

/* Standard functions, unless they are weak: a program has its own copies of templates. */
static const char *const standard_library[] = {"_ZNSt", "_ZSt", NULL};

/* More of the same, which a program may define too: operators, thunks and specializations. */
static const char *const language_others[] = {
    "_ZNS", "_ZNKS", "_ZN11__gnu_", "_ZNK11__gnu_", "_ZN14__gnu_", "_ZNK10__cxxabiv1", "_Zn", "_Zd",
    "_ZT",  "_ZG",   "_ZNK9__gnu_", "_ZN12__gnu_",  NULL};

/* What precedes __libc_start_main in its own object. */
static const char *const libc_start[] = {"__libc_start_", "__init_libc", NULL};

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(name, *prefixes))
            return true;
    return false;
}

/* It is reserved, or this machine's own libc has it. */
static bool is_libc_name(const char *name)
{
    static const char *const libraries[] = {LIBC_SO, LIBM_SO};
    if (name[0] == '_')
        return name[1] != 'Z' && name[1] != 'R';
    bool found = false;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NODELETE);
        found = library && dlsym(library, name);
        if (library)
            dlclose(library);
    }
    return found;
}

static bool is_language(const struct function_symbol *function)
{
    return function->binding == STB_GLOBAL && (has_any_prefix(function->name, language_support) ||
                                               has_any_prefix(function->name, standard_library));
}

static bool is_programs_own(const struct function_symbol *function)
{
    return strcmp(function->name, "main") == 0 || strcmp(function->name, "_start") == 0 ||
           (function->binding == STB_GLOBAL && !is_language(function) &&
            !has_any_prefix(function->name, language_others) && !is_libc_name(function->name));
}

static gint by_address(gconstpointer a, gconstpointer b)
{
    const struct function_symbol *left = a, *right = b;
    return (left->range.start > right->range.start) - (left->range.start < right->range.start);
}

static GArray *list_functions(const struct image *image)
{
    const struct symbol_table *table = &image->tables[SYMBOLS_STATIC];
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct function_symbol));
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        const struct function_symbol function = {
            {(uint32_t)symbol->st_value, (uint32_t)(symbol->st_value + symbol->st_size)},
            symbol_name(table, i),
            ELF64_ST_BIND(symbol->st_info),
            ELF64_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT,
            false};
        if (symbol_is_function(table, i))
            g_array_append_val(functions, function);
    }
    g_array_sort(functions, by_address);
    return functions;
}

/* From libc's first function on, all is libc's but for what lies around a name that is not. */
static void mark_libc(struct function_symbol *functions, size_t first, size_t count)
{
    size_t unmarked = first;
    bool in_libc = true;
    for (size_t i = first; i < count; i++) {
        /* libc has weak and hidden names that its shared library does not show. */
        if (functions[i].binding != STB_GLOBAL || functions[i].is_hidden)
            continue;
        const bool is_libcs = is_libc_name(functions[i].name) || is_language(&functions[i]);
        for (; unmarked < i; unmarked++)
            functions[unmarked].is_library = in_libc && is_libcs;
        functions[unmarked++].is_library = in_libc = is_libcs;
    }
    for (; unmarked < count; unmarked++)
        functions[unmarked].is_library = in_libc;
}

static void mark_language(struct function_symbol *functions, size_t libc)
{
    for (size_t i = libc, marked = libc; i-- > 0 && !is_programs_own(&functions[i]);)
        while ((is_language(&functions[i]) || has_any_prefix(functions[i].name, libc_start)) &&
               marked > i)
            functions[--marked].is_library = true;
}

/* The linker gathers rarely run code from all objects in another place. */
static void mark_cold_code(struct function_symbol *functions, size_t count)
{
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) library = g_hash_table_new(g_str_hash, g_str_equal);
    for (struct function_symbol *function = functions; function < functions + count; function++) {
        function->is_library |=
            strcmp(function->name, "abort") == 0 || strcmp(function->name, "exit") == 0 ||
            (is_language(function) && (has_any_prefix(function->name, language_support) ||
                                       strstr(function->name, "__throw_")));
        g_hash_table_add(function->is_library ? library : own, (gpointer)function->name);
    }
    for (struct function_symbol *function = functions; function < functions + count; function++) {
        const char *suffix = strstr(function->name, ".cold");
        g_autofree char *stem =
            suffix ? g_strndup(function->name, (gsize)(suffix - function->name)) : NULL;
        function->is_library |=
            stem && g_hash_table_contains(library, stem) && !g_hash_table_contains(own, stem);
    }
}

/* Code without a symbol, between two of the library's functions, is the library's too. */
static void add_ranges(GArray *ranges, const struct function_symbol *functions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].is_library)
            continue;
        struct address_range *last =
            ranges->len ? &g_array_index(ranges, struct address_range, ranges->len - 1) : NULL;
        if (last && (functions[i - 1].is_library || functions[i].range.start <= last->end))
            last->end = MAX(last->end, functions[i].range.end);
        else
            g_array_append_val(ranges, functions[i].range);
    }
}

GArray *linked_libc_find(const struct image *image)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct address_range));
    if (!image_has_own_libc(image))
        return ranges;
    g_autoptr(GArray) array = list_functions(image);
    struct function_symbol *functions = (struct function_symbol *)(void *)array->data;
    size_t libc = 0;
    while (libc < array->len && strcmp(functions[libc].name, "__libc_start_main") != 0)
        libc++;
    if (libc == array->len)
        return ranges;
    mark_libc(functions, libc, array->len);
    mark_language(functions, libc);
    mark_cold_code(functions, array->len);
    add_ranges(ranges, functions, array->len);
    return ranges;
}

bool linked_libc_holds(const GArray *ranges, uint64_t address)
{
    const struct address_range *range =
        layout_find(ranges->data, ranges->len * sizeof *range, sizeof *range, address);
    return range && range_holds(*range, address);
}
