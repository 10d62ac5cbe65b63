/* Finds two threads that took two locks in opposite orders, among the latest locks of a run that
 * were taken with others in hand. It belongs to one analyser. */
#ifndef JOSTLE_LOCK_CYCLES_H
#define JOSTLE_LOCK_CYCLES_H

#include "ledger.h"

/* The latest are kept. Each is compared with all the others, so they are few. */
enum { MAX_NESTINGS = 64 };

/* A lock that was taken with others in hand. */
struct nesting {
    struct access access;
    uint32_t lock;
};

struct nestings {
    uint32_t count; /* of all that were added */
    struct nesting latest[MAX_NESTINGS];
};

void nestings_clear(struct nestings *nestings);
void nestings_add(struct nestings *nestings, const struct access *access, uint32_t lock);

/* Lists the takings that could deadlock with `later`, which takes `lock`, oldest first, and returns
 * their number. They stay the table's, and hold until the next is added. */
uint32_t nestings_opposite(const struct nestings *nestings, const struct access *later,
                           uint32_t lock, const struct access *opposites[MAX_NESTINGS]);

#endif
