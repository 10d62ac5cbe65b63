/* The first part of a large module's patch, kept between commands: decoding libc would otherwise be
 * a third of a short command's time. Any thread may call it. */
#ifndef JOSTLE_CALLS_CACHE_H
#define JOSTLE_CALLS_CACHE_H

#include "sites/arch/calls.h"

/* As calls_build. `key` stands for the image's contents and the order. */
void calls_load_or_build(struct calls *calls, const struct image *image,
                         const struct calls_order *order, uint64_t key);

#endif
