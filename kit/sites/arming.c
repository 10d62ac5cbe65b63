#include "sites.h"

struct arming {
    GStrv filters;
    GHashTable *lists; /* module id to a sorted GArray of uint64_t */
};

struct arming *arming_new(const char *const *filters)
{
    struct arming *arming = g_atomic_rc_box_new(struct arming);
    arming->filters = filters ? g_strdupv((GStrv)filters) : g_new0(char *, 1);
    arming->lists = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return arming;
}

struct arming *arming_ref(struct arming *arming)
{
    return g_atomic_rc_box_acquire(arming);
}

static void clear_arming(gpointer data)
{
    struct arming *arming = data;
    g_strfreev(arming->filters);
    g_hash_table_unref(arming->lists);
}

void arming_unref(struct arming *arming)
{
    if (arming)
        g_atomic_rc_box_release_full(arming, clear_arming);
}

const char *const *arming_filters(const struct arming *arming)
{
    return (const char *const *)arming->filters;
}

static gint compare_addresses(gconstpointer a, gconstpointer b)
{
    const uint64_t left = *(const uint64_t *)a;
    const uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void arming_set(struct arming *arming, uint32_t module, const uint64_t *addresses, size_t count)
{
    GArray *list = g_array_sized_new(FALSE, FALSE, sizeof *addresses, (guint)count + 1);
    g_array_append_vals(list, addresses, (guint)count);
    g_array_sort(list, compare_addresses);
    uint64_t *sorted = (uint64_t *)(void *)list->data;
    guint distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (distinct == 0 || sorted[i] != sorted[distinct - 1])
            sorted[distinct++] = sorted[i];
    g_array_set_size(list, distinct);
    g_hash_table_insert(arming->lists, GUINT_TO_POINTER(module), list);
}

bool arming_get(const struct arming *arming, uint32_t module, const uint64_t **addresses,
                size_t *count)
{
    const GArray *list = g_hash_table_lookup(arming->lists, GUINT_TO_POINTER(module));
    if (!list)
        return false;
    *addresses = (const uint64_t *)(void *)list->data;
    *count = list->len;
    return true;
}
