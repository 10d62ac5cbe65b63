#include "locator.h"
#include "finding/schema.h"
#include "sites/sites.h"
#include "symbols.h"

struct locator {
    struct finding *finding;
    GArray *ids;           /* of uint32_t: the id of each of the finding's modules */
    GHashTable *locations; /* from a frame to its index plus 1 */
};

struct locator *locator_new(struct finding *finding)
{
    struct locator *locator = g_new(struct locator, 1);
    *locator = (struct locator){finding, g_array_new(false, false, sizeof(uint32_t)),
                                g_hash_table_new(NULL, NULL)};
    return locator;
}

void locator_free(struct locator *locator)
{
    g_array_unref(locator->ids);
    g_hash_table_unref(locator->locations);
    g_free(locator);
}

uint32_t locate_module(struct locator *locator, uint32_t id)
{
    for (guint i = 0; i < locator->ids->len; i++)
        if (g_array_index(locator->ids, uint32_t, i) == id)
            return i;
    const struct module *module = module_get(id);
    if (!module)
        return INDEX_NONE;
    struct finding_module *entry = FINDING_ADD(locator->finding->modules, module);
    entry->identity = g_strdup(module->identity);
    entry->path = g_strdup(module->path);
    g_array_append_val(locator->ids, id);
    return locator->ids->len - 1;
}

uint32_t locate_frame(struct locator *locator, site_key frame)
{
    if (frame == SITE_NONE)
        return INDEX_NONE;
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(locator->locations, (void *)frame));
    if (known)
        return known - 1;
    struct finding *finding = locator->finding;
    struct finding_location *location = FINDING_ADD(finding->locations, location);
    location->module = locate_module(locator, site_module(frame));
    location->address = site_address(frame);
    if (location->module != INDEX_NONE) {
        /* A return address may already belong to the line after the call. */
        const uint64_t back = site_aspect(frame) == FRAME_RETURN;
        const char *path = FINDING_ITEM(finding->modules, module, location->module)->path;
        location->offset = symbols_code(path, location->address - back, location->frames) + back;
    }
    g_hash_table_insert(locator->locations, (void *)frame,
                        GUINT_TO_POINTER(finding->locations->len));
    return finding->locations->len - 1;
}

uint32_t locate_site(struct locator *locator, site_key site)
{
    return site == SITE_NONE ? INDEX_NONE
                             : locate_frame(locator, site_with_aspect(site, FRAME_EXACT));
}

/* A sanitizer may name a library by its link, such as libfoo.so.1 for libfoo.so.1.2. */
static bool is_called(const char *path, const char *module)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *wanted = g_path_get_basename(module);
    return g_str_equal(name, wanted) || (strstr(wanted, ".so") && g_str_has_prefix(name, wanted));
}

uint32_t locate_by_name(struct locator *locator, const char *module, uint64_t address)
{
    uint32_t id = 0;
    for (guint i = 0; i < locator->ids->len; i++) {
        const char *path = FINDING_ITEM(locator->finding->modules, module, i)->path;
        if (g_str_equal(path, module) || (!id && is_called(path, module)))
            id = g_array_index(locator->ids, uint32_t, i);
    }
    if (!id || address != site_address(address))
        return INDEX_NONE;
    return locate_frame(locator, site_make(id, FRAME_EXACT, address));
}
