#include "lock_cycles.h"

void nestings_clear(struct nestings *nestings)
{
    nestings->count = 0;
}

void nestings_add(struct nestings *nestings, const struct access *access, uint32_t lock)
{
    nestings->latest[nestings->count++ % MAX_NESTINGS] = (struct nesting){*access, lock};
}

static bool has_in_hand(const struct access *access, uint32_t lock)
{
    bool holds = false;
    for (uint32_t i = 0; i < access->lock_count; i++)
        holds |= access->locks[i].lock == lock;
    return holds;
}

uint32_t nestings_opposite(const struct nestings *nestings, const struct access *later,
                           uint32_t lock, const struct access *opposites[MAX_NESTINGS])
{
    uint32_t count = 0;
    const uint32_t oldest = nestings->count > MAX_NESTINGS ? nestings->count - MAX_NESTINGS : 0;
    for (uint32_t i = oldest; i < nestings->count; i++) {
        const struct nesting *nesting = &nestings->latest[i % MAX_NESTINGS];
        const struct access *earlier = &nesting->access;
        /* A third lock that both hold keeps them apart. */
        if (earlier->thread != later->thread && has_in_hand(earlier, lock) &&
            has_in_hand(later, nesting->lock) && common_lock(earlier, later) == earlier->lock_count)
            opposites[count++] = earlier;
    }
    return count;
}
