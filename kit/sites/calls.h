/* The first layer of a patch: system call instructions and requested symbols. It decodes only the
 * functions that hold one. */
#ifndef JOSTLE_CALLS_H
#define JOSTLE_CALLS_H

#include "layer.h"
#include "sites.h"

struct calls {
    struct layer layer;
    struct buffer symbols; /* struct patch_symbol */
    uint32_t syscalls;     /* how many are redirected */
    uint32_t missed;       /* system calls and hooked functions that no jump fits */
};

/* Only the order's symbols and is_executable are used. */
void calls_build(struct calls *calls, const struct image *image, const struct patch_order *order);
void calls_clear(struct calls *calls);

#endif
