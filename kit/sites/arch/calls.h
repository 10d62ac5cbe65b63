/* The first part of a patch: system call instructions and requested symbols. It decodes only the
 * functions that hold one. */
#ifndef JOSTLE_CALLS_H
#define JOSTLE_CALLS_H

#include "part.h"
#include "protocol/request.h"

struct calls_order {
    const struct symbol_request *symbols;
    size_t symbol_count;
    bool is_executable;
};

struct calls {
    struct part part;
    struct buffer layout[LAYOUT_TABLES];
    struct buffer symbols;    /* struct patch_symbol */
    uint32_t syscalls;        /* how many are redirected */
    uint32_t unseen_syscalls; /* how many are not, for want of room or of a function to decode */
    uint32_t missed;          /* system calls and hooked functions that no jump fits */
};

void calls_build(struct calls *calls, const struct image *image, const struct calls_order *order);
void calls_clear(struct calls *calls);

#endif
