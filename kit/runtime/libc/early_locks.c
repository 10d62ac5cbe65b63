#include "early_locks.h"

/* A lock past the most has no holder in a report. */
enum { MOST_EARLY_LOCKS = 16 };

static struct {
    size_t count;
    uint64_t locks[MOST_EARLY_LOCKS];
    uint32_t holder; /* no second thread has started yet */
} early;

static size_t find(uint64_t lock)
{
    size_t index = 0;
    while (index < early.count && early.locks[index] != lock)
        index++;
    return index;
}

void early_locks_take(const struct thread *self, const struct step *step)
{
    const uint32_t effects = operation_effects(step->operation);
    if (effects & EFFECT_LOCK && !(effects & EFFECT_RELEASE) && early.count < MOST_EARLY_LOCKS) {
        early.locks[early.count++] = step->object;
        early.holder = self->index;
    }
}

void early_locks_release(const struct step *step)
{
    const uint32_t effects = operation_effects(step->operation);
    const bool waits = step->operation == OP_COND_WAIT;
    const size_t index = find(waits ? step->extent : step->object);
    if (index < early.count && (waits || (effects & EFFECT_LOCK && effects & EFFECT_RELEASE)))
        early.locks[index] = early.locks[--early.count];
}

uint32_t early_locks_holder(uint64_t lock)
{
    return find(lock) < early.count ? early.holder : INDEX_NONE;
}
