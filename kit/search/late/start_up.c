#include "start_up.h"

/* What things cost, in steps. */
enum { LOCK_WORK = 2, CALL_WORK = 20, FORK_WORK = 3000, EXEC_WORK = 12000 };

/* Work that has no events, such as an interpreter's, shows in the clock: a step for this many
 * nanoseconds. Only so much counts at once, as the rest may have been a stall. */
enum { STEP_NANOSECONDS = 2, LONGEST_WORK = 20000 };

enum {
    USE_SLOTS = 256,
    /* Leaving out a share of the meetings must save this many times that share of the work. So at
     * least half of them always come after the start-up. */
    MEETING_WEIGHT = 2
};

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

/* The latest use of each file or variable, by a hash of its name. */
struct use {
    uint64_t name;
    uint64_t step;
    uint32_t thread;
    bool changes;
};

/* The step of another thread's use that conflicts with this one, or UINT64_MAX. With `joins`, a
 * thread's uses in a row count as one, since a race can fall between any two of them. */
static uint64_t note_use(struct use *uses, struct use use, bool joins)
{
    struct use *slot = &uses[hash_mix(0, use.name) % USE_SLOTS];
    const struct use last = *slot;
    const bool is_same = last.name == use.name;
    if (is_same && last.thread == use.thread && joins)
        slot->changes |= use.changes;
    else
        *slot = use;
    return is_same && last.thread != use.thread && (last.changes || use.changes) ? last.step
                                                                                 : UINT64_MAX;
}

/* Threads meet where one starts another, wakes it or connects to it, changes a file that another
 * changes later, or shares a variable of a script with it. A parent that only waits for its child
 * has met nobody, nor has that child by its sockets. Gives the earlier step of the two, or
 * UINT64_MAX. */
static uint64_t meeting_at(const struct run_result *result, uint64_t step, struct use *uses)
{
    const struct event *event = run_event(result, step);
    const struct visit *visit = event ? &result->visits[event->visit] : NULL;
    const uint32_t aspect = visit ? site_aspect(visit->site) : ASPECT_AFTER;
    if (aspect == ASPECT_WOKEN && visit->operation != OP_CHILD_WAIT &&
        visit->operation != OP_THREAD_START)
        return event->extent - 1;
    if (aspect != ASPECT_BEFORE)
        return UINT64_MAX;
    if (visit->operation == OP_THREAD_CREATE ||
        ((visit->operation == OP_FORK || visit->operation == OP_CONNECT) && visit->contested))
        return step;
    if (visit->operation == OP_FILE_CHANGE && visit->contested)
        return note_use(uses, (struct use){event->object, step, visit->thread, true}, false);
    const uint32_t effects = operation_effects(visit->operation);
    if (!site_is_action(visit->site) || !(effects & EFFECT_INSTRUCTION) || !event->object)
        return UINT64_MAX;
    return note_use(uses, (struct use){event->object, step, visit->thread, effects & EFFECT_WRITE},
                    true);
}

/* Marks are counted from `first`. Returns how many there are. */
static uint64_t mark_meetings(const struct run_result *result, uint64_t first, bool *marks)
{
    struct use uses[USE_SLOTS] = {0};
    uint64_t count = 0;
    for (uint64_t step = first; step < result->totals.steps; step++) {
        const uint64_t meeting = meeting_at(result, step, uses);
        if (meeting >= first && meeting <= step) {
            count += !marks[meeting - first];
            marks[meeting - first] = true;
        }
    }
    return count;
}

static bool lets_time_pass(const struct visit *visit)
{
    return site_aspect(visit->site) == ASPECT_BLOCK || visit->operation == OP_CLOCK ||
           visit->operation == OP_YIELD || visit->operation == OP_PAUSE;
}

/* From this event to the next. */
static uint64_t work_at(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    if (!event)
        return 1;
    const struct visit *visit = &result->visits[event->visit];
    const struct event *next = step + 1 < result->totals.steps ? run_event(result, step + 1) : NULL;
    const uint64_t time = next && !lets_time_pass(visit) ? next->time - event->time : 0;
    return MAX(work_of(visit), MIN(time, LONGEST_WORK) / STEP_NANOSECONDS);
}

uint64_t start_up_work_from(const struct run_result *result, uint64_t first)
{
    const uint64_t logged = MAX(first, run_first_step(result));
    uint64_t work = logged - first;
    for (uint64_t step = logged; step < result->totals.steps; step++)
        work += work_at(result, step);
    return work;
}

/* The step at which a process first starts a thread, or 0 if the log cannot tell. */
static uint64_t find_first_thread(const struct run_result *result)
{
    uint64_t step = run_first_step(result);
    if (step > 0)
        return 0;
    for (; step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        if (event && result->visits[event->visit].operation == OP_THREAD_CREATE)
            break;
    }
    return step;
}

struct start_up start_up_find(const struct run_result *result, uint64_t first)
{
    const uint64_t logged = MAX(first, run_first_step(result)), steps = result->totals.steps;
    struct start_up best = {.end = first, .whole_work = start_up_work_from(result, first)};
    if (logged >= steps)
        return best;
    bool *marks = g_new0(bool, steps - logged);
    const uint64_t meetings = mark_meetings(result, logged, marks);
    const uint64_t first_thread = find_first_thread(result);
    double best_lead = 0;
    uint64_t work = logged - first, met = 0;
    for (uint64_t step = logged; step < steps; work += work_at(result, step++)) {
        if (!marks[step - logged])
            continue;
        const double risk = MEETING_WEIGHT * (double)met++ / (double)meetings;
        const double lead = (double)work / (double)best.whole_work - risk;
        if (lead > best_lead) {
            best_lead = lead;
            best.end = step;
            best.work = work;
            best.risk = risk;
            best.has_meetings = met > 1 || first_thread < step;
        }
    }
    g_free(marks);
    return best;
}
