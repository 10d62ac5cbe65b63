#include "failing.h"

#include "record/conflict.h"

enum {
    /* These bound the work of looking for races: the latest interventions, the first operations of
     * the thread once it goes on, and the latest of the others before that. */
    RACED_INTERVENTIONS = 256,
    RACED_OWN_STEPS = 4,
    RACED_OTHER_STEPS = 1024,
    /* A switch says less about why it matters than a hold does, with or without an end. */
    SWITCH_COMPLEXITY = 2,
    /* A place in a language's runtime says less than any in its script. */
    NATIVE_COMPLEXITY = 4
};

/* What makes one schedule harder to read than another of the same length. */
static uint64_t complexity(const GArray *schedule)
{
    uint64_t total = 0;
    for (guint i = 0; i < schedule->len; i++) {
        const struct intervention *intervention = schedule_entry(schedule, i);
        total += site_is_in_script(intervention->at.site) ? 0 : NATIVE_COMPLEXITY;
        if (intervention->action == ACTION_SWITCH)
            total += SWITCH_COMPLEXITY;
        else
            total += (uint64_t)intervention->value + (intervention->until.site != SITE_NONE);
    }
    return total;
}

bool schedule_is_simpler(const GArray *schedule, const GArray *other)
{
    return schedule->len != other->len ? schedule->len < other->len
                                       : complexity(schedule) < complexity(other);
}

/* Empty unless the event at `step` begins an operation, by `thread` or not as `is_own` says. */
static struct footprint footprint_at(const struct run_result *result, uint64_t step,
                                     uint32_t thread, bool is_own)
{
    const struct event *event = run_event(result, step);
    const struct visit *visit = event ? &result->visits[event->visit] : NULL;
    if (!visit || (visit->thread == thread) != is_own || site_aspect(visit->site) != ASPECT_BEFORE)
        return (struct footprint){0};
    return footprint_of(visit->operation, event->object, event->extent);
}

static bool is_raced(const struct run_result *result, const struct fired *fired, uint64_t resumed)
{
    if (resumed == UINT64_MAX)
        return true; /* the run failed for want of it */
    const uint32_t thread = result->visits[fired->visit].thread;
    const uint64_t first =
        MAX(MAX(fired->step, run_first_step(result)), resumed - MIN(resumed, RACED_OTHER_STEPS));
    for (uint64_t own = resumed; own < MIN(resumed + RACED_OWN_STEPS, result->totals.steps);
         own++) {
        const struct footprint next = footprint_at(result, own, thread, true);
        for (uint64_t other = first; next.size && other < resumed; other++)
            if (footprints_conflict(next, footprint_at(result, other, thread, false)))
                return true;
    }
    return false;
}

/* One pass back through the log, noting where each thread next runs. */
static void read_contexts(struct context *contexts, const struct run_result *result)
{
    uint64_t *resumes = g_new(uint64_t, result->totals.threads);
    for (uint32_t i = 0; i < result->totals.threads; i++)
        resumes[i] = UINT64_MAX;
    uint64_t step = result->totals.steps;
    for (guint i = result->totals.fired; i-- > 0;) {
        const struct fired *fired = &result->fired[i];
        for (; step > MAX(fired->step, run_first_step(result)); step--) {
            const struct event *event = run_event(result, step - 1);
            if (event)
                resumes[result->visits[event->visit].thread] = step - 1;
        }
        const struct visit *visit = &result->visits[fired->visit];
        const uint64_t resumed = resumes[visit->thread];
        contexts[i] = (struct context){
            .before = run_place_before(result, fired->step),
            .during = run_place_before(result, resumed),
            .resumed = resumed,
            .visits_left = visit->count - MIN(visit->count, fired->intervention.at.occurrence),
            .is_raced = result->totals.fired - i <= RACED_INTERVENTIONS &&
                        is_raced(result, fired, resumed)};
    }
    g_free(resumes);
}

struct failing *failing_new(const struct run_result *result, const struct failure *failure,
                            const GArray *rival)
{
    if (!failure_matches(failure, result))
        return NULL;
    g_autoptr(GArray) schedule = run_schedule(result);
    if (rival && !schedule_is_simpler(schedule, rival))
        return NULL;
    struct failing *failing = g_new(struct failing, 1);
    failing->contexts = g_new(struct context, schedule->len);
    failing->schedule = g_steal_pointer(&schedule);
    read_contexts(failing->contexts, result);
    failing->has_actions = false;
    for (uint32_t i = 0; i < result->totals.visits; i++)
        failing->has_actions |= site_is_action(result->visits[i].site);
    failing->last_thread = result->totals.culprit < result->totals.threads
                               ? result->threads[result->totals.culprit].id
                               : run_place_before(result, result->totals.steps).thread;
    return failing;
}

void failing_free(void *data)
{
    struct failing *failing = data;
    g_array_unref(failing->schedule);
    g_free(failing->contexts);
    g_free(failing);
}
