/* Chooses the memory sites inside libc. They depend on the other modules, so libc has them only
 * where an arming lists them, and a finding stores that list. */
#include "binary.h"

#include "assemble.h"
#include "protocol/libraries.h"
#include "protocol/record.h"
#include "sites/elf/unguarded.h"

static const char *path_of(const struct binary *binary)
{
    return module_get(binary->module)->path;
}

/* Adds the function at `address`, and those that it calls which libc does not export. */
static void add_with_helpers(GHashTable *functions, struct flow *flow, GHashTable *exported,
                             uint32_t address, unsigned depth)
{
    struct function function;
    struct listing listing = {0};
    if (functions_find(&flow->functions, address, &function) && function.range.start == address &&
        g_hash_table_insert(functions, GUINT_TO_POINTER(address), GINT_TO_POINTER(true)) &&
        depth < HELPER_DEPTH && flow_decode(flow, &function, &listing)) {
        for (size_t i = 0; i < listing.count; i++) {
            const struct instruction *call = &listing.instructions[i];
            if ((call->kind == KIND_CALL || call->kind == KIND_JUMP) &&
                !g_hash_table_contains(exported, GUINT_TO_POINTER(call->target)))
                add_with_helpers(functions, flow, exported, call->target, depth + 1);
        }
    }
    listing_clear(&listing);
}

/* As a scope's exceptions. */
static GHashTable *find_functions(const struct image *libc, GHashTable *names)
{
    GHashTable *functions = g_hash_table_new(NULL, NULL);
    if (g_hash_table_size(names) == 0)
        return functions;
    const struct symbol_table *table = &libc->tables[SYMBOLS_DYNAMIC];
    g_autoptr(GHashTable) exported = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < table->count; i++)
        g_hash_table_add(exported, GUINT_TO_POINTER(table->symbols[i].st_value));
    struct flow *flow = flow_new(libc, TYPICAL_FUNCTION * (size_t)g_hash_table_size(names));
    for (size_t i = 0; i < table->count; i++)
        if (symbol_is_function(table, i) && g_hash_table_contains(names, symbol_name(table, i)))
            add_with_helpers(functions, flow, exported, (uint32_t)table->symbols[i].st_value, 0);
    flow_free(flow);
    return functions;
}

/* An interpreter imports everything, and guards it with a lock of its own. */
static GHashTable *find_names(const GPtrArray *binaries)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < binaries->len; i++) {
        struct binary *binary = binaries->pdata[i];
        const struct patch_header *patch = binary_unfocused(binary);
        if (patch && patch->sites.count &&
            module_kind_of(&binary->image, path_of(binary)) == MODULE_ORDINARY &&
            !image_is_interpreter(&binary->image))
            unguarded_add_names(&binary->image, names);
    }
    return names;
}

/* With the binary's lock held. The patch is kept for good, since others may be reading it. */
static void make_unfocused(struct binary *libc, const struct scope *scope)
{
    const uint64_t key = scope_hash(scope) + 1;
    if (libc->libc_scope == key)
        return;
    struct memory memory;
    memory_build(&memory, &libc->image,
                 &(struct memory_order){.scope = scope, .calls = &libc->latest_base->calls.part},
                 &libc->whole_flow);
    struct made_patch *made = g_new0(struct made_patch, 1);
    libc->unfocused = made->whole =
        assemble_patch(&libc->image, &libc->latest_base->calls, &memory, (struct address_range){0});
    libc->libc_scope = key;
    g_hash_table_insert(libc->patches,
                        g_memdup2(&(uint64_t){g_hash_table_size(libc->patches)}, sizeof key), made);
    memory_clear(&memory);
}

static void list_sites(struct arming *arming, struct binary *libc, const struct scope *scope)
{
    g_mutex_lock(&libc->lock);
    make_unfocused(libc, scope);
    const struct patch_header *patch = g_bytes_get_data(libc->unfocused, NULL);
    g_mutex_unlock(&libc->lock);
    const struct patch_site *sites = patch_entries(patch, patch->sites);
    uint64_t *addresses = g_new(uint64_t, patch->sites.count);
    for (uint32_t i = 0; i < patch->sites.count; i++)
        addresses[i] = sites[i].address;
    arming_set(arming, libc->module, addresses, patch->sites.count);
    g_free(addresses);
}

struct arming *arming_with_libc(const char *const *filters)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    g_autoptr(GHashTable) names = find_names(binaries);
    struct arming *arming = NULL;
    for (guint i = 0; i < binaries->len; i++) {
        struct binary *binary = binaries->pdata[i];
        if (!image_is_libc(&binary->image) || !binary->latest_base)
            continue;
        struct scope scope;
        scope_init_libc(&scope, &binary->image, path_of(binary), filters,
                        find_functions(&binary->image, names));
        if (!scope_is_empty(&scope)) {
            arming = arming ? arming : arming_new(filters);
            list_sites(arming, binary, &scope);
        }
        scope_clear(&scope);
    }
    return arming;
}

bool arming_lists_libc(const struct arming *arming)
{
    const uint64_t *addresses;
    size_t count;
    for (uint32_t id = 1; id <= module_count(); id++)
        if (arming_get(arming, id, &addresses, &count) &&
            library_of(module_get(id)->path)->kind == LIBRARY_C)
            return true;
    return false;
}

bool sites_is_in_linked_libc(site_key site)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (guint i = 0; i < binaries->len; i++) {
        const struct binary *binary = binaries->pdata[i];
        if (binary->module != site_module(site) || !binary->latest_base)
            continue;
        const struct buffer *ranges = &binary->latest_base->calls.layout[LAYOUT_LIBRARY];
        const struct address_range *range =
            layout_find(ranges->bytes, ranges->size, sizeof *range, site_address(site));
        /* A return address may be the end of its function. */
        return range && site_address(site) - (site_aspect(site) == FRAME_RETURN) < range->end;
    }
    return false;
}
