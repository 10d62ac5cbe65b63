/* The second part of a patch: atomic instructions, pause, and the loads and stores that may touch
 * shared memory. */
#ifndef JOSTLE_MEMORY_H
#define JOSTLE_MEMORY_H

#include "part.h"
#include "sites/elf/scope.h"

struct memory_order {
    const struct scope *scope; /* outside it, only pause is armed */
    bool is_listed;            /* arm these sorted addresses and no others */
    const uint64_t *addresses;
    size_t count;
    const struct part *calls; /* the first part, whose bytes are left alone */
    struct address_range sanitizer;
};

struct memory {
    struct part part;
    struct buffer sites; /* struct patch_site */
    uint32_t dropped;
};

/* Whether the module is so large that in this scope only its lasting sites are armed. */
bool memory_is_too_large(const struct image *image, const struct scope *scope);

/* The result depends on the image and the order alone. `*whole_flow` is NULL or a flow that an
 * earlier call left there for the same image; the caller frees it. False if the command was
 * interrupted, as a large module takes seconds. */
bool memory_build(struct memory *memory, const struct image *image,
                  const struct memory_order *order, struct flow **whole_flow);
void memory_clear(struct memory *memory);

#endif
