#include "sanitizer.h"

enum { ASAN_SHADOW = 0x7fff8000, MAX_GAP_ABOVE = 6, MAX_GAP_BELOW = 64 };

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (g_str_has_prefix(name, *prefixes))
            return true;
    return false;
}

/* Entry points that only a runtime defines. Hooks such as __asan_default_options may be the
 * program's own, and lie anywhere. */
static bool is_runtime_entry(const char *name)
{
    static const char *const prefixes[] = {
        "__interceptor_",   "___interceptor_",  "__asan_report_",       "__asan_load",
        "__asan_stack_",    "__asan_init",      "__tsan_read",          "__tsan_atomic",
        "__tsan_init",      "__tsan_func_",     "__tsan_mutex_",        "__tsan_java_",
        "__ubsan_handle_",  "__ubsan_get_",     "__lsan_do_",           "__msan_",
        "__sanitizer_get_", "__sanitizer_set_", "__sanitizer_syscall_", NULL};
    return name[0] == '_' && name[1] == '_' && has_any_prefix(name, prefixes) &&
           !strstr(name, "_default_") && !strchr(name, '.');
}

static bool is_instrumentation(const char *name)
{
    static const char *const prefixes[] = {"__tsan_func_entry", "__asan_report_load",
                                           "__asan_report_store", "__asan_version_mismatch", NULL};
    return has_any_prefix(name, prefixes);
}

struct search {
    struct flow *flow;
    struct listing listing;
    struct address_range runtime;
    GHashTable *instrumentation; /* what compiled code calls and the runtime does not */
    GHashTable *referenced;      /* addresses outside the runtime that it mentions */
};

static void find_entries(struct search *search, const struct image *image)
{
    for (size_t t = 0; t < SYMBOL_TABLES; t++) {
        const struct symbol_table *table = &image->tables[t];
        for (size_t i = 0; i < table->count; i++) {
            if (!symbol_is_function(table, i) || !is_runtime_entry(symbol_name(table, i)))
                continue;
            const uint32_t start = (uint32_t)table->symbols[i].st_value;
            search->runtime.start = MIN(search->runtime.start, start);
            search->runtime.end = MAX(search->runtime.end, start + 1);
            if (is_instrumentation(symbol_name(table, i)))
                g_hash_table_add(search->instrumentation, GUINT_TO_POINTER(start));
        }
    }
}

/* Notes what the function refers to. False if it is instrumented, and so the program's own. */
static bool read_references(struct search *search, const struct function *function)
{
    if (!flow_decode(search->flow, function, &search->listing))
        return true;
    const bool is_inside = range_holds(search->runtime, function->range.start);
    for (size_t i = 0; i < search->listing.count; i++) {
        const uint32_t target = search->listing.instructions[i].target;
        if (!is_inside && g_hash_table_contains(search->instrumentation, GUINT_TO_POINTER(target)))
            return false;
        if (range_holds(search->flow->image->code, target) &&
            !range_holds(search->runtime, target) && !range_holds(function->range, target))
            g_hash_table_add(search->referenced, GUINT_TO_POINTER(target));
    }
    return true;
}

static bool step(const struct search *search, struct function *function, bool upward)
{
    const struct function_index *index = &search->flow->functions;
    return upward ? functions_next(index, function)
                  : functions_find(index, function->range.start - 1, function);
}

/* Takes in neighbours that the runtime refers to, across a few that it does not. The
 * program's own code follows it, and only the start-up code comes before. */
static void grow_runtime(struct search *search, bool upward)
{
    struct function function;
    if (!functions_find(&search->flow->functions,
                        upward ? search->runtime.end - 1 : search->runtime.start, &function))
        return;
    if (upward)
        search->runtime.end = function.limit;
    for (unsigned gap = 0; gap < (upward ? MAX_GAP_ABOVE : MAX_GAP_BELOW);) {
        if (!step(search, &function, upward) ||
            function.range.start == search->flow->image->entry ||
            !read_references(search, &function))
            return;
        gap++;
        if (g_hash_table_contains(search->referenced, GUINT_TO_POINTER(function.range.start))) {
            search->runtime.start = MIN(search->runtime.start, function.range.start);
            search->runtime.end = MAX(search->runtime.end, function.limit);
            gap = 0;
        }
    }
}

/* The linker keeps a runtime's code together, and exports its entry points even from a stripped
 * executable. They span nearly all of it, and the rest lies next to them. */
struct address_range sanitizer_linked_runtime(const struct image *image)
{
    g_autoptr(GHashTable) instrumentation = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) referenced = g_hash_table_new(NULL, NULL);
    struct search search = {
        .runtime = {UINT32_MAX, 0}, .instrumentation = instrumentation, .referenced = referenced};
    find_entries(&search, image);
    if (search.runtime.end == 0)
        return (struct address_range){0};
    search.flow = flow_new(image, search.runtime.end - search.runtime.start);
    struct function function = {.range.start = search.runtime.start - 1};
    while (functions_next(&search.flow->functions, &function) &&
           function.range.start < search.runtime.end)
        read_references(&search, &function);
    grow_runtime(&search, true);
    grow_runtime(&search, false);
    listing_clear(&search.listing);
    flow_free(search.flow);
    return search.runtime;
}

bool sanitizer_is_shadow(struct memory_operand operand)
{
    return operand.base != REGISTER_IP && operand.displacement >= ASAN_SHADOW;
}
