/* Vector clocks of a fixed width, so that their cost does not grow with the number of threads.
 * Threads beyond the width share slots, which can make unordered events look ordered. */
#ifndef JOSTLE_CLOCKS_H
#define JOSTLE_CLOCKS_H

#include <stdbool.h>
#include <stdint.h>

enum { CLOCK_SLOTS = 16 };

/* For each slot, its latest event that is known, as a position in the log from 1. */
struct vector_clock {
    int32_t known[CLOCK_SLOTS];
};

/* The first thread, through which most order passes, has a slot to itself. */
static inline uint32_t clock_slot(uint32_t thread)
{
    return thread == 0 ? 0 : 1 + (thread - 1) % (CLOCK_SLOTS - 1);
}

static inline void clock_join(struct vector_clock *restrict clock,
                              const struct vector_clock *restrict other)
{
    for (int i = 0; i < CLOCK_SLOTS; i++)
        clock->known[i] = clock->known[i] > other->known[i] ? clock->known[i] : other->known[i];
}

static inline bool clock_knows(const struct vector_clock *clock, uint32_t thread, uint32_t position)
{
    return clock->known[clock_slot(thread)] >= (int32_t)position;
}

#endif
