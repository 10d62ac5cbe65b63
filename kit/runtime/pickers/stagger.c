/* Shows every half-finished update to the other threads.
 *
 * A thread that has changed shared state is held before it starts its next change, so readers run
 * in each gap. Stores under a lock count as one change, as nobody who takes the lock can see
 * between them. A thread is also held before it takes a second lock, which closes lock cycles.
 * It needs no profile, and treats a hundred like threads as it does one. */
#include "pickers.h"

/* A loop shows what it can in its first turns. After these, ever fewer are held. */
enum { FREE_OCCURRENCES = 2 };

struct progress {
    uint8_t locks;
    bool changed; /* since it was last held */
};

struct stagger {
    uint64_t random;
    uint32_t known; /* threads whose entry has been cleared */
    struct progress threads[MAX_THREADS];
};

static void start(const struct picker_settings *settings)
{
    struct stagger *stagger = picker_memory();
    stagger->random = settings->seed;
    stagger->known = 0;
}

static void enqueued(const struct picker_settings *settings, uint32_t thread)
{
    (void)settings;
    (void)thread;
}

/* Notes the operation that the thread is about to do. True if the others should look first. */
static bool advance(struct progress *progress, uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    const bool changed = progress->changed;
    if (operation == OP_THREAD_CREATE || operation == OP_FORK) {
        progress->changed = false;
        return false;
    }
    if (effects & EFFECT_LOCK) {
        if (effects & EFFECT_RELEASE) {
            if (progress->locks > 0)
                progress->locks--;
            return false;
        }
        progress->changed = false;
        return progress->locks++ > 0 || changed;
    }
    if (!(effects & EFFECT_WRITE))
        return false;
    progress->changed = true;
    return changed && progress->locks == 0;
}

static bool choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    struct stagger *stagger = picker_memory();
    if (site_aspect(visit->site) != ASPECT_BEFORE || picker_is_quiet(settings, visit))
        return false;
    for (; stagger->known <= visit->thread; stagger->known++)
        stagger->threads[stagger->known] = (struct progress){0};
    if (!advance(&stagger->threads[visit->thread], visit->operation) ||
        !picker_has_share(&stagger->random, visit->count, FREE_OCCURRENCES))
        return false;
    choice->action = ACTION_HOLD;
    choice->value = 0;
    return true;
}

const struct picker stagger_picker = {start, enqueued, choose};
