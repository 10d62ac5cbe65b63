/* Builds a run's record by hand, an event at a time. Thread 0 is the root, and the others are its
 * children. A site is just a number. */
#ifndef JOSTLE_TEST_SEARCH_RECORD_H
#define JOSTLE_TEST_SEARCH_RECORD_H

#include "runner/runner.h"
#include "support/support.h"

enum { RECORD_THREADS = 128, RECORD_VISITS = 1024, RECORD_EVENTS = 1 << 15 };

struct record {
    struct run_result result;
    struct thread_record threads[RECORD_THREADS];
    struct visit visits[RECORD_VISITS];
    struct event events[RECORD_EVENTS];
};

static inline void record_start(struct record *record, uint32_t threads)
{
    record->result = (struct run_result){.totals.threads = threads,
                                         .threads = record->threads,
                                         .visits = record->visits,
                                         .events = record->events,
                                         .log_capacity = RECORD_EVENTS};
    record->threads[0] = (struct thread_record){.id = THREAD_ROOT, .parent = INDEX_NONE};
    for (uint32_t i = 1; i < threads; i++)
        record->threads[i] = (struct thread_record){.id = thread_child_id(THREAD_ROOT, i)};
}

static inline site_key site_at(uint32_t aspect, uint64_t number)
{
    return site_make(1, aspect, number);
}

/* Counts one more contested arrival. */
static inline struct visit *record_visit(struct record *record, uint32_t thread, site_key site,
                                         uint32_t operation)
{
    struct visit *visit = record->visits;
    const struct visit *end = visit + record->result.totals.visits;
    while (visit < end && (visit->site != site || visit->thread != thread))
        visit++;
    if (visit == end) {
        cr_assert_lt(record->result.totals.visits++, RECORD_VISITS);
        *visit = (struct visit){.site = site, .thread = thread, .operation = operation};
    }
    visit->count++;
    visit->contested++;
    return visit;
}

static inline void record_event(struct record *record, uint32_t thread, site_key site,
                                uint32_t operation, uint64_t object, uint64_t extent)
{
    const struct visit *visit = record_visit(record, thread, site, operation);
    record->events[record->result.totals.steps++ % RECORD_EVENTS] =
        (struct event){object, extent, 0, (uint32_t)(visit - record->visits), visit->count};
}

/* A load or store of four bytes. */
static inline void record_access(struct record *record, uint32_t thread, uint64_t site,
                                 uint32_t operation, uint64_t address)
{
    record_event(record, thread, site_at(ASPECT_BEFORE, site), operation, address, 4);
}

static inline void record_call(struct record *record, uint32_t thread, uint64_t site,
                               uint32_t operation, uint64_t object)
{
    record_event(record, thread, site_at(ASPECT_BEFORE, site), operation, object, 0);
    record_event(record, thread, site_at(ASPECT_AFTER, site), operation, object, 0);
}

static inline void record_choices(struct record *record, uint32_t thread, site_key site,
                                  uint32_t count, uint32_t alternatives)
{
    struct visit *visit = record_visit(record, thread, site, OP_HOOK);
    visit->count = count;
    visit->alternatives = alternatives;
}

#endif
