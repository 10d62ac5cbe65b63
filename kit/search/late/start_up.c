#include "start_up.h"

/* What things cost, in steps. */
enum { LOCK_WORK = 2, CALL_WORK = 20, FORK_WORK = 3000, EXEC_WORK = 12000 };

static uint64_t work_of(const struct visit *visit)
{
    const uint32_t effects = operation_effects(visit->operation);
    if (site_aspect(visit->site) != ASPECT_BEFORE || (effects & EFFECT_INSTRUCTION))
        return 1;
    return visit->operation == OP_EXEC   ? EXEC_WORK
           : visit->operation == OP_FORK ? FORK_WORK
           : effects & EFFECT_LOCK       ? LOCK_WORK
                                         : CALL_WORK;
}

/* A thread meets another when it starts it, wakes it or connects to it. The call that does so has
 * a point before it, which is the step to mark. Marks are counted from `first`. */
static uint64_t mark_meetings(const struct run_result *result, uint64_t first, bool *marks)
{
    uint64_t count = 0;
    for (uint64_t step = first; step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit)
            continue;
        const uint32_t aspect = site_aspect(visit->site);
        const bool begins = aspect == ASPECT_BEFORE && (visit->operation == OP_THREAD_CREATE ||
                                                        visit->operation == OP_CONNECT);
        const uint64_t meeting = begins                   ? step
                                 : aspect == ASPECT_WOKEN ? event->extent - 1
                                                          : step + 1;
        if (meeting >= first && meeting <= step) {
            count += !marks[meeting - first];
            marks[meeting - first] = true;
        }
    }
    return count;
}

static uint64_t work_at(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    return event ? work_of(&result->visits[event->visit]) : 1;
}

uint64_t start_up_work_from(const struct run_result *result, uint64_t first)
{
    const uint64_t logged = MAX(first, run_first_step(result));
    uint64_t work = logged - first;
    for (uint64_t step = logged; step < result->totals.steps; step++)
        work += work_at(result, step);
    return work;
}

struct start_up start_up_find(const struct run_result *result, uint64_t first)
{
    const uint64_t logged = MAX(first, run_first_step(result)), steps = result->totals.steps;
    struct start_up best = {first, 0, start_up_work_from(result, first)};
    if (logged >= steps)
        return best;
    g_autofree bool *marks = g_new0(bool, steps - logged);
    const uint64_t meetings = mark_meetings(result, logged, marks);
    double best_lead = 0;
    uint64_t work = logged - first, met = 0;
    for (uint64_t step = logged; step < steps; work += work_at(result, step++)) {
        if (!marks[step - logged])
            continue;
        const double lead =
            (double)work / (double)best.whole_work - (double)met++ / (double)meetings;
        if (lead > best_lead) {
            best_lead = lead;
            best.end = step;
            best.work = work;
        }
    }
    return best;
}
