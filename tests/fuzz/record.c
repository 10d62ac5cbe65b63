/* A run's record and event log as a target might leave them, through all that learns from a run. */

#include "runner/result.h"
#include "search/search.h"
#include "sites/sites.h"

enum { MOST = 8, LOG_CAPACITY = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const uint8_t *data;
    size_t size;
};

/* Small numbers, which pass for counts and indexes, and now and then the largest. */
static uint32_t next(struct input *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    const uint8_t byte = *input->data++;
    return byte == UINT8_MAX ? UINT32_MAX : byte;
}

static void fill(struct shared *shared, struct input *input)
{
    shared->control.magic = SHARED_MAGIC;
    shared->totals = (struct run_totals){.processes = 1, .culprit = INDEX_NONE};
    shared->totals.threads = 1 + next(input) % MOST;
    shared->totals.visits = 1 + next(input) % MOST;
    shared->totals.steps = next(input) % (2 * LOG_CAPACITY);
    shared->processes[0].parent = INDEX_NONE;
    for (uint32_t i = 0; i < shared->totals.threads; i++) {
        struct thread_record *thread = &shared->threads[i];
        *thread = (struct thread_record){.holder = INDEX_NONE, .stack = INDEX_NONE};
        thread->id = next(input);
        thread->parent = i ? next(input) : INDEX_NONE;
    }
    for (uint32_t i = 0; i < shared->totals.visits; i++) {
        struct visit *visit = &shared->visits[i];
        const uint32_t module = next(input) % MOST, aspect = next(input) % (ASPECT_INJECTOR + MOST);
        visit->site = site_make(module, aspect, next(input));
        visit->thread = next(input);
        visit->count = next(input);
        visit->contested = next(input);
        visit->alternatives = next(input);
        visit->operation = next(input);
    }
    for (uint32_t i = 0; i < LOG_CAPACITY; i++) {
        struct event *event = &shared->events[i];
        event->visit = next(input);
        event->object = next(input);
        event->extent = next(input);
        event->occurrence = next(input);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct shared *shared;
    if (!shared)
        shared = g_aligned_alloc0(1, sizeof *shared, _Alignof(struct shared));
    fill(shared, &(struct input){data, size});
    struct run_result result = {.log_capacity = LOG_CAPACITY, .executions = 1};
    if (!result_read(&result, shared))
        return 0;
    struct search *search = search_new(&(struct search_settings){.jobs = 1, .shards = 1}, NULL);
    struct focus *focus = focus_new(NULL);
    for (int run = 0; run < MOST; run++) {
        struct run_plan plan = {0};
        search_plan(search, 0, &plan);
        result.arming = focus_arming(focus, &plan.log_capacity);
        search_learn(search, 0, &result);
        focus_learn(focus, &result);
        arming_unref(result.arming);
    }
    focus_free(focus);
    search_free(search);
    return 0;
}
