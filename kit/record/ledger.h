/* What the analysis of one run remembers about each word of memory, lock or file. The table is
 * bounded, and what it forgets depends on the order of use alone, never on addresses. */
#ifndef JOSTLE_LEDGER_H
#define JOSTLE_LEDGER_H

#include "clocks.h"

enum { MAX_ACCESSES = 6, MAX_LOCKS = 3 };

/* Positions count the log's events from 1. */
struct lock_held {
    uint32_t lock;     /* the `number` of its object */
    uint32_t position; /* of the last point before it was taken */
};

struct access {
    uint32_t visit;
    uint32_t thread;   /* index */
    uint32_t position; /* of the point before it */
    uint32_t done;     /* the position at which it took effect */
    uint8_t bytes;     /* a bit for each byte of the word */
    bool writes;
    uint8_t lock_count;
    struct lock_held locks[MAX_LOCKS]; /* outermost first */
    struct lock_held atomic;           /* its thread's latest, which may have taken a lock */
};

/* The index in `earlier` of the outermost lock that both hold, or its lock_count. */
static inline uint32_t common_lock(const struct access *earlier, const struct access *later)
{
    for (uint32_t i = 0; i < earlier->lock_count; i++)
        for (uint32_t k = 0; k < later->lock_count; k++)
            if (earlier->locks[i].lock == later->locks[k].lock)
                return i;
    return earlier->lock_count;
}

struct object {
    uint64_t key;
    uint32_t next;
    uint32_t number; /* in order of first use */
    uint32_t access_count;
    bool shared;     /* it has had a conflict lately */
    bool released;   /* `clock` is set */
    uint64_t writer; /* a hash of the place of the latest write, or 0 */
    uint64_t writer_site;
    uint32_t writer_thread;
    struct vector_clock clock;
    struct access accesses[MAX_ACCESSES]; /* oldest first */
};

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* The object is the table's, and holds until ledger_get next adds one. */
struct object *ledger_find(struct ledger *ledger, uint64_t key);
struct object *ledger_get(struct ledger *ledger, uint64_t key);

#endif
