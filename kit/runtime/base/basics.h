/* Units and arithmetic that the whole runtime uses. */
#ifndef JOSTLE_BASICS_H
#define JOSTLE_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
/* For a variable that only saves looking something up again in the loaded modules. It keeps its
 * value when a process is put back for another run. */
#define LOOKUP_CACHE __attribute__((section("jostle_lookups")))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define MICROSECOND 1000UL
#define MILLISECOND 1000000UL
#define SECOND 1000000000UL

/* For the next entry of a log in the shared memory. A read of a page that is not mapped yet has the
 * kernel map its neighbours too, where a write would cost a fault for each. */
static inline void *about_to_write(void *entry)
{
    (void)*(const volatile char *)entry;
    return entry;
}

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

#endif
