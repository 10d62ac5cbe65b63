/* Which futex an address means. As in the kernel, a shared futex is known by the memory behind it,
 * so that two mappings and two processes agree, and a private one never matches a shared one. For
 * the thread that has the turn. */
#ifndef JOSTLE_WORD_H
#define JOSTLE_WORD_H

#include "runtime/core/state.h"

struct futex_key {
    uint64_t memory; /* a process, or a file or segment */
    uint64_t offset;
};

struct futex_word {
    uint32_t *address;
    struct futex_key key;
    bool is_shared;
};

struct futex_word futex_word_at(const void *address, bool is_shared);

static inline bool futex_keys_equal(struct futex_key a, struct futex_key b)
{
    return a.offset == b.offset && a.memory == b.memory;
}

/* Whether a process that does not take turns can reach the word now. */
bool futex_word_is_outside(const struct futex_word *word);

#endif
