/* Which field each value on the operand stack was read from, so that a lock or a collection can be
 * called by that name. It follows straight code, and forgets at what it does not understand. */
#ifndef JOSTLE_ORIGINS_H
#define JOSTLE_ORIGINS_H

#include "bytecode.h"

enum { FOLLOWED_VALUES = 8 };

/* Indexes in the pool, or 0; the top of the stack first. A long or a double is one value. */
struct origins {
    uint32_t fields[FOLLOWED_VALUES];
};

void origins_follow(struct origins *origins, struct pool *pool, const uint8_t *instruction);

static inline uint32_t origins_at(const struct origins *origins, size_t depth)
{
    return depth < FOLLOWED_VALUES ? origins->fields[depth] : 0;
}

#endif
