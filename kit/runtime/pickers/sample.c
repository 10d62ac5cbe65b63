/* Random delays with a heavy tail. Each pending operation draws a rank, and the least goes next,
 * as in partial order sampling (Yuan, Yang and Gu, CAV 2018). A rank is the present plus a delay
 * that is as likely to be of one order of magnitude as another: one thread often sits out many
 * steps of the others, as it would not in a random walk, yet none starves.
 *
 * The queued threads are in a heap by rank. Entries go stale when the runtime runs a thread that
 * this picker did not choose, and are dropped when they reach the top. */
#include "pickers.h"

enum {
    /* Each of a site's first occurrences may switch. After these, ever fewer do. */
    FREE_OCCURRENCES = 16,
    /* Half of the runs draw at every point. The rest draw at one in 2, 4 or 8, for longer turns. */
    SPARSE_LEVELS = 3,
    /* The longest delays range from 8 to 64 draws of the other threads. */
    LEAST_SCALE = 4,
    SCALES = 4,
    /* The point after an operation mostly does what the one before the next does. */
    AFTER_ODDS = 4
};

struct entry {
    uint32_t rank;
    uint32_t thread;
};

struct sample {
    uint64_t random;
    uint32_t odds;  /* a point draws a rank once in this many times; 0 until the picker begins */
    uint32_t scale; /* delays are below 2 to this power */
    bool after;     /* points after an operation count too */
    uint32_t now;   /* the rank of the latest thread chosen */
    uint32_t size;
    struct entry preempted; /* the thread that is about to join the queue, with its rank */
    struct entry heap[MAX_THREADS];
    uint32_t positions[MAX_THREADS]; /* in the heap; leftovers for a thread that is not in it */
};

static void put(struct sample *sample, uint32_t at, struct entry entry)
{
    sample->heap[at] = entry;
    sample->positions[entry.thread] = at;
}

/* Fills the hole at `at`, moving it up or down to where `entry` belongs. */
static void settle(struct sample *sample, uint32_t at, struct entry entry)
{
    const struct entry *heap = sample->heap;
    for (; at > 0 && heap[(at - 1) / 2].rank > entry.rank; at = (at - 1) / 2)
        put(sample, at, heap[(at - 1) / 2]);
    for (uint32_t child; (child = 2 * at + 1) < sample->size; at = child) {
        child += child + 1 < sample->size && heap[child + 1].rank < heap[child].rank;
        if (heap[child].rank >= entry.rank)
            break;
        put(sample, at, heap[child]);
    }
    put(sample, at, entry);
}

static void push(struct sample *sample, struct entry entry)
{
    const uint32_t at = sample->positions[entry.thread];
    const bool present = at < sample->size && sample->heap[at].thread == entry.thread;
    settle(sample, present ? at : sample->size++, entry);
}

static void pop(struct sample *sample)
{
    if (--sample->size > 0)
        settle(sample, 0, sample->heap[sample->size]);
}

static uint32_t draw_rank(struct sample *sample)
{
    return sample->now +
           random_below(&sample->random, 1U << random_below(&sample->random, sample->scale));
}

static void start(const struct picker_settings *settings)
{
    (void)settings;
    struct sample *sample = picker_memory();
    sample->random = 0;
    sample->odds = sample->size = sample->now = sample->scale = 0;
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

/* Each run draws its own rate of switching and length of delay, since no one suits every program.
 */
static void begin(struct sample *sample, uint32_t seed)
{
    sample->random = seed;
    sample->odds =
        random_below(&sample->random, 2) ? 1 : 2U << random_below(&sample->random, SPARSE_LEVELS);
    sample->scale = LEAST_SCALE + random_below(&sample->random, SCALES);
    sample->after = random_below(&sample->random, AFTER_ODDS) == 0;
    uint32_t thread = picker_first_runnable();
    for (sample->size = 0; thread != INDEX_NONE; thread = picker_next_runnable(thread))
        push(sample, (struct entry){draw_rank(sample), thread});
}

static bool draws_here(struct sample *sample, const struct visit *visit)
{
    return (sample->after || site_aspect(visit->site) != ASPECT_AFTER) &&
           random_below(&sample->random, sample->odds) == 0 &&
           picker_has_share(&sample->random, visit->count, FREE_OCCURRENCES);
}

static bool choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    struct sample *sample = picker_memory();
    if (picker_step() < settings->first_step)
        return false;
    if (sample->odds == 0)
        begin(sample, settings->seed);
    if (picker_is_quiet(settings, visit))
        return false;
    const bool waits = site_aspect(visit->site) == ASPECT_BLOCK;
    if (!waits && site_set_has(&settings->busy, visit->site))
        return false;
    const uint32_t first =
        waits || draws_here(sample, visit) ? picker_first_runnable() : INDEX_NONE;
    if (first == INDEX_NONE)
        return false;
    const struct thread_record *threads = picker_threads();
    while (sample->size > 0 && (sample->heap[0].thread == visit->thread ||
                                threads[sample->heap[0].thread].state != THREAD_RUNNABLE))
        pop(sample);
    const uint32_t rank = waits ? UINT32_MAX : draw_rank(sample);
    if (sample->size == 0 || rank < sample->heap[0].rank)
        return false;
    const struct entry next = sample->heap[0];
    pop(sample);
    if (next.rank > sample->now)
        sample->now = next.rank;
    if (!waits)
        sample->preempted = (struct entry){rank, visit->thread};
    picker_switch_to(next.thread, choice);
    return !waits || next.thread != first;
}

const struct picker sample_picker = {start, enqueued, choose};
