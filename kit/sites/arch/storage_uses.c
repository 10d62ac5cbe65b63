#include "storage_uses.h"

#include "base/message.h"
#include "flow.h"

#include <string.h>

enum { PREFIX_FS = 0x64 };

static void add_uses(GArray *uses, const struct listing *listing)
{
    static const char prefixes[] = "\x64\x66\x67\xf0\xf2\xf3";
    for (size_t i = 0; i < listing->count; i++) {
        const uint8_t *bytes = listing_bytes(listing, i);
        for (uint32_t k = 0; memchr(prefixes, bytes[k], sizeof prefixes - 1); k++) {
            const uint32_t address = listing->instructions[i].address + k;
            if (bytes[k] == PREFIX_FS)
                g_array_append_val(uses, address);
        }
    }
}

GBytes *storage_uses_find(int fd, const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    struct image image;
    if (!file ||
        !image_open(&image, g_mapped_file_get_contents(file), g_mapped_file_get_length(file))) {
        fail(error, "cannot read the code of %s, which a plug-in needs; rebuild it", path);
        return NULL;
    }
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct flow *flow = flow_new(&image, image.code.end - image.code.start);
    struct listing listing = {0};
    for (struct function function = {0}; functions_next(&flow->functions, &function);)
        if (flow_decode(flow, &function, &listing))
            add_uses(uses, &listing);
    listing_clear(&listing);
    flow_free(flow);
    const size_t size = uses->len * sizeof(uint32_t);
    return g_bytes_new_take(g_array_free(uses, FALSE), size);
}
