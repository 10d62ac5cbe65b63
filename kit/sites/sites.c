/* Puts patches together, and remembers them. */
#include "binary.h"
#include "calls.h"

#include "../protocol/place.h"

#include <sys/mman.h>

static struct patch_table append_table(struct buffer *patch, const struct buffer *table,
                                       size_t entry_size)
{
    static const uint8_t zeros[4];
    const struct patch_table result = {(uint32_t)patch->size, (uint32_t)(table->size / entry_size)};
    if (table->size > 0)
        buffer_append(patch, table->bytes, table->size);
    buffer_append(patch, zeros, -patch->size % sizeof zeros);
    return result;
}

static struct patch_layer append_layer(struct buffer *patch, const struct layer *layer)
{
    struct patch_layer result = {.countdowns = layer->countdowns};
    result.code = append_table(patch, &layer->code, 1);
    result.fixups = append_table(patch, &layer->fixups, sizeof(uint32_t));
    result.edits = append_table(patch, &layer->edits, sizeof(struct patch_edit));
    result.marks = append_table(patch, &layer->marks, sizeof(struct patch_mark));
    return result;
}

static struct patch_table append_segments(struct buffer *patch, const struct image *image)
{
    struct patch_table result = {(uint32_t)patch->size, 0};
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct segment *segment = &image->segments[i];
        const struct patch_segment entry = {
            segment->range, PROT_READ | PROT_EXEC | (segment->flags & PF_W ? PROT_WRITE : 0)};
        if (segment->flags & PF_X) {
            buffer_append(patch, &entry, sizeof entry);
            result.count++;
        }
    }
    return result;
}

static GBytes *make_patch(const struct image *image, const struct patch_order *order)
{
    const char *soname = image_soname(image);
    if (g_str_has_prefix(soname, "librrpreload") || g_str_has_prefix(soname, "librrpage") ||
        strstr(order->path, "/librrp"))
        return g_bytes_new(NULL, 0);
    struct calls calls;
    calls_build(&calls, image, order);
    struct buffer patch = {0};
    if (calls.layer.edits.size > 0 || calls.symbols.size > 0) {
        struct patch_header header = {.extent = image->extent};
        buffer_append(&patch, &header, sizeof header);
        header.segments = append_segments(&patch, image);
        header.symbols = append_table(&patch, &calls.symbols, sizeof(struct patch_symbol));
        header.layers[PATCH_CALLS] = append_layer(&patch, &calls.layer);
        memcpy(patch.bytes, &header, sizeof header);
    }
    calls_clear(&calls);
    return g_bytes_new_take(patch.bytes, patch.size);
}

static uint64_t order_key(const struct patch_order *order)
{
    uint64_t key = order->is_executable;
    for (size_t i = 0; i < order->symbol_count; i++) {
        const struct symbol_request *request = &order->symbols[i];
        key = hash_mix(key + 1, request->use * 2 + request->executable_only);
        key = hash_bytes(key, request->name, strnlen(request->name, sizeof request->name));
    }
    return key;
}

GBytes *sites_patch(struct arming *arming G_GNUC_UNUSED, const struct patch_order *order,
                    uint32_t *module, GError **error)
{
    struct binary *binary = binary_open(order->fd, order->path, error);
    if (!binary)
        return NULL;
    *module = binary->module;
    const uint64_t key = order_key(order);
    g_mutex_lock(&binary->lock);
    GBytes *patch = g_hash_table_lookup(binary->patches, &key);
    if (!patch) {
        patch = make_patch(&binary->image, order);
        g_hash_table_insert(binary->patches, g_memdup2(&key, sizeof key), patch);
    }
    g_bytes_ref(patch);
    g_mutex_unlock(&binary->lock);
    return patch;
}
