#include "conflict.h"

/* Chains of starts or joins are followed this far, which bounds the cost of a question. Past it,
 * two operations count as a conflict, which at worst wastes a run. */
enum { MOST_GENERATIONS = 8 };

/* A step of one thread. */
struct moment {
    uint32_t thread; /* index, or INDEX_NONE */
    uint64_t step;
};

struct life {
    uint32_t id;
    struct moment start; /* where its creator made it */
    struct moment join;  /* where another thread saw that it had ended */
};

struct lineage {
    GArray *lives; /* of struct life, one for each thread */
    GArray *by_id; /* of uint32_t: an open hash table of thread indexes plus 1 */
};

struct lineage *lineage_new(void)
{
    struct lineage *lineage = g_new(struct lineage, 1);
    lineage->lives = g_array_new(FALSE, FALSE, sizeof(struct life));
    lineage->by_id = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    return lineage;
}

void lineage_free(struct lineage *lineage)
{
    g_array_unref(lineage->lives);
    g_array_unref(lineage->by_id);
    g_free(lineage);
}

static struct life *life_of(const struct lineage *lineage, uint32_t thread)
{
    return &g_array_index(lineage->lives, struct life, thread);
}

static uint32_t *slot_for_id(const struct lineage *lineage, uint64_t id)
{
    for (uint64_t at = id;; at++) {
        uint32_t *slot = &g_array_index(lineage->by_id, uint32_t, at % lineage->by_id->len);
        if (*slot == 0 || life_of(lineage, *slot - 1)->id == id)
            return slot;
    }
}

uint32_t lineage_thread(const struct lineage *lineage, uint64_t id)
{
    return *slot_for_id(lineage, id) - 1;
}

/* A child may run before its parent has left the call that makes it, and so before that call's
 * last event: whichever comes first gives the start. */
static void read_event(struct lineage *lineage, const struct run_result *result,
                       const struct event *event, uint64_t step)
{
    const struct visit *visit = &result->visits[event->visit];
    const bool starts = visit->operation == OP_THREAD_START;
    if (!starts && site_aspect(visit->site) != ASPECT_AFTER)
        return;
    const uint32_t thread = starts ? visit->thread : lineage_thread(lineage, event->object);
    if (thread == INDEX_NONE)
        return;
    struct life *life = life_of(lineage, thread);
    if (visit->operation == OP_JOIN)
        life->join = (struct moment){visit->thread, step};
    else if (life->start.thread == INDEX_NONE)
        life->start =
            (struct moment){starts ? result->threads[thread].parent : visit->thread, step};
}

void lineage_read(struct lineage *lineage, const struct run_result *result)
{
    g_array_set_size(lineage->lives, result->totals.threads);
    g_array_set_size(g_array_set_size(lineage->by_id, 0), 2 * result->totals.threads + 1);
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        *life_of(lineage, i) =
            (struct life){result->threads[i].id, {INDEX_NONE, 0}, {INDEX_NONE, 0}};
        *slot_for_id(lineage, result->threads[i].id) = i + 1;
    }
    for (uint64_t step = run_first_step(result); step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        const uint32_t operation = event ? result->visits[event->visit].operation : OP_NONE;
        if (operation == OP_THREAD_CREATE || operation == OP_FORK || operation == OP_THREAD_START ||
            operation == OP_JOIN)
            read_event(lineage, result, event, step);
    }
}

/* The earlier operation is known to each thread that joins its own, from the join on. The later one
 * knows what each of its ancestors did before starting the next. They are in order if those two
 * chains meet in one thread. */
bool lineage_orders(const struct lineage *lineage, uint32_t first, uint64_t earlier,
                    uint32_t second, uint64_t later)
{
    struct moment told = {first, earlier};
    for (int i = 0; i < MOST_GENERATIONS && told.thread != INDEX_NONE && told.step <= later; i++) {
        struct moment asks = {second, later};
        for (int k = 0; k < MOST_GENERATIONS && asks.thread != INDEX_NONE && told.step <= asks.step;
             k++) {
            if (asks.thread == told.thread)
                return true;
            asks = life_of(lineage, asks.thread)->start;
        }
        /* A runtime may use a thread again after its script has joined it. */
        if (life_of(lineage, told.thread)->join.step < told.step)
            break;
        told = life_of(lineage, told.thread)->join;
    }
    return false;
}
