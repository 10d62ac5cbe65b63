/* An entry is the struct, and then the bytes of each of its buffers. */
#include "calls_cache.h"

#include "cache.h"

static const size_t buffer_offsets[] = {offsetof(struct calls, part.code),
                                        offsetof(struct calls, part.fixups),
                                        offsetof(struct calls, part.edits),
                                        offsetof(struct calls, part.marks),
                                        offsetof(struct calls, part.steps),
                                        offsetof(struct calls, part.claimed),
                                        offsetof(struct calls, layout[LAYOUT_FRAME_ROWS]),
                                        offsetof(struct calls, layout[LAYOUT_FRAMES]),
                                        offsetof(struct calls, layout[LAYOUT_LIBRARY]),
                                        offsetof(struct calls, layout[LAYOUT_GO_PROGRAM]),
                                        offsetof(struct calls, layout[LAYOUT_GO_CODE]),
                                        offsetof(struct calls, symbols)};

enum { MOST_OTHER_BYTES = 48 };

_Static_assert(sizeof(struct calls) - G_N_ELEMENTS(buffer_offsets) * sizeof(struct buffer) <=
                   MOST_OTHER_BYTES,
               "a new buffer in struct calls must be listed above");

static struct buffer *buffer_at(struct calls *calls, size_t index)
{
    return (struct buffer *)(void *)((char *)calls + buffer_offsets[index]);
}

static GBytes *pack(struct calls *calls)
{
    GByteArray *entry =
        g_byte_array_append(g_byte_array_new(), (const guint8 *)calls, sizeof *calls);
    for (size_t i = 0; i < G_N_ELEMENTS(buffer_offsets); i++)
        if (buffer_at(calls, i)->size)
            g_byte_array_append(entry, buffer_at(calls, i)->bytes,
                                (guint)buffer_at(calls, i)->size);
    return g_byte_array_free_to_bytes(entry);
}

/* The cache has checked that this same build wrote the entry, and that it is whole. */
static void unpack(struct calls *calls, GBytes *entry)
{
    const uint8_t *at = g_bytes_get_data(entry, NULL);
    memcpy(calls, at, sizeof *calls);
    at += sizeof *calls;
    for (size_t i = 0; i < G_N_ELEMENTS(buffer_offsets); i++) {
        struct buffer *buffer = buffer_at(calls, i);
        *buffer = (struct buffer){g_memdup2(at, buffer->size), buffer->size, buffer->size};
        at += buffer->size;
    }
}

void calls_load_or_build(struct calls *calls, const struct image *image,
                         const struct calls_order *order, uint64_t key)
{
    g_autofree char *path = NULL;
    g_autoptr(GBytes) entry = cache_load(key, &path);
    if (entry) {
        unpack(calls, entry);
        return;
    }
    calls_build(calls, image, order);
    entry = pack(calls);
    cache_save_later(key, entry);
}
