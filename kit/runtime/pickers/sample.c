/* Partial order sampling (Yuan, Yang and Gu, CAV 2018): each pending operation draws a rank, and
 * the least goes next. An operation keeps its rank while it waits, so long delays are likely,
 * which they are not in a random walk.
 *
 * The queued threads are in a heap by rank. Entries go stale when the runtime runs a thread that
 * this picker did not choose, and are dropped when they reach the top. */
#include "pickers.h"

enum { FREE_OCCURRENCES = 16, HEAP_CAPACITY = 1 << 21 };

struct entry {
    uint32_t rank;
    uint32_t thread;
};

struct sample {
    uint64_t random;
    uint32_t size;
    struct entry preempted; /* the thread that is about to join the queue, with its rank */
    struct entry heap[HEAP_CAPACITY];
};

static void push(struct sample *sample, struct entry entry)
{
    if (sample->size == HEAP_CAPACITY)
        return;
    uint32_t at = sample->size++;
    for (; at > 0 && sample->heap[(at - 1) / 2].rank > entry.rank; at = (at - 1) / 2)
        sample->heap[at] = sample->heap[(at - 1) / 2];
    sample->heap[at] = entry;
}

static void pop(struct sample *sample)
{
    const struct entry last = sample->heap[--sample->size];
    uint32_t at = 0;
    for (uint32_t child = 1; child < sample->size; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < sample->size && sample->heap[child + 1].rank < sample->heap[child].rank;
        if (sample->heap[child].rank >= last.rank)
            break;
        sample->heap[at] = sample->heap[child];
    }
    sample->heap[at] = last;
}

static uint32_t draw_rank(struct sample *sample)
{
    return (uint32_t)(random_next(&sample->random) >> 33);
}

static void start(const struct picker_settings *settings)
{
    struct sample *sample = picker_memory();
    sample->random = settings->seed;
    sample->size = 0;
    sample->preempted.thread = INDEX_NONE;
}

static void enqueued(const struct picker_settings *settings, uint32_t thread)
{
    (void)settings;
    struct sample *sample = picker_memory();
    const bool ranked = sample->preempted.thread == thread;
    push(sample, ranked ? sample->preempted : (struct entry){draw_rank(sample), thread});
    if (ranked)
        sample->preempted.thread = INDEX_NONE;
}

static bool choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    (void)settings;
    struct sample *sample = picker_memory();
    const bool waits = site_aspect(visit->site) == ASPECT_BLOCK;
    if (!waits && !picker_has_share(&sample->random, visit->count, FREE_OCCURRENCES))
        return false;
    const uint32_t first = picker_first_runnable();
    if (first == INDEX_NONE)
        return false;
    const struct thread_record *threads = picker_threads();
    while (sample->size > 0 && (sample->heap[0].thread == visit->thread ||
                                threads[sample->heap[0].thread].state != THREAD_RUNNABLE))
        pop(sample);
    const uint32_t rank = waits ? UINT32_MAX : draw_rank(sample);
    if (sample->size == 0 || rank < sample->heap[0].rank)
        return false;
    const uint32_t next = sample->heap[0].thread;
    pop(sample);
    if (!waits)
        sample->preempted = (struct entry){rank, visit->thread};
    choice->action = ACTION_SWITCH;
    choice->value = threads[next].id;
    return !waits || next != first;
}

const struct picker sample_picker = {start, enqueued, choose};
