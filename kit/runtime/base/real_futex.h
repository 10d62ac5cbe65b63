/* The kernel's futexes, for the runtime's own words. For any thread. */
#ifndef JOSTLE_REAL_FUTEX_H
#define JOSTLE_REAL_FUTEX_H

#include "basics.h"
#include "protocol/arch/kernel.h"

#include <limits.h>
#include <linux/futex.h>
#include <time.h>

/* A `timeout` of 0 is none. */
static inline void futex_sleep(uint32_t *word, uint32_t expected, uint64_t timeout)
{
    const struct timespec limit = {(time_t)(timeout / SECOND), (long)(timeout % SECOND)};
    KERNEL(SYS_futex, word, FUTEX_WAIT, expected, timeout ? &limit : NULL);
}

/* Changes the word, and wakes all who sleep on it. */
static inline void futex_raise(uint32_t *word)
{
    __atomic_add_fetch(word, 1, __ATOMIC_SEQ_CST);
    KERNEL(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

#endif
