/* Makes a failing run again without whatever of jostle's own could have caused the failure: virtual
 * ids, a view's owners of files, a reused process, or an EINTR whose handler did not run. */
#include "runner/state.h"

#define FAILED_ONCE                                                                    \
    "one run failed and two repeats of it passed, so it depends on something outside " \
    "jostle's control; search for longer, or with --mode free"

/* What lies outside a run knows no virtual id, and may keep names that were made from one. */
static bool may_come_of_virtual_ids(const struct runner *runner, const struct run_result *result)
{
    const struct ids *ids = &runner->launch->shared->ids;
    if (result->failure.kind == FAILURE_NONE || !ids->were_shown || ids->are_real ||
        runner->launch->host)
        return false;
    bool has_outsider = false;
    for (uint32_t i = 0; i < result->totals.processes; i++)
        has_outsider |= !result->processes[i].controlled;
    const struct target *target = runner->launch->target;
    return has_outsider || target->isolation == ISOLATION_NEVER || target->clients ||
           (result->totals.real_waits && result->failure.kind != FAILURE_TIMEOUT);
}

static const struct run_result *run_with_ids(struct runner *runner, const struct run_plan *plan,
                                             const struct ids *ids, GError **error)
{
    runner->launch->shared->ids = *ids;
    runner->warm = false;
    return runner_run_confined(runner, plan, error);
}

/* To the notes of the latest result. */
static void add_doubt(struct runner *runner, const char *text)
{
    uint32_t *used = &runner->result.totals.note_bytes;
    const uint16_t length = (uint16_t)strlen(text);
    if (*used % _Alignof(struct note) || *used + note_size(length) > MAX_NOTE_BYTES)
        *used = 0;
    struct note *note = (struct note *)(void *)(runner->launch->shared->notes + *used);
    *note = (struct note){.kind = NOTE_DOUBT, .length = length};
    memcpy(note->text, text, length);
    *used += note_size(length);
}

/* Whether the schedule gives this failure in a new process. */
static bool fails_again(struct runner *runner, const struct run_plan *plan, const GArray *schedule,
                        uint64_t cause)
{
    struct run_plan again = *plan;
    again.interventions = (const void *)schedule->data;
    again.count = schedule->len;
    again.picker = (struct picker_settings){.kind = PICKER_NONE};
    again.fresh = true;
    again.follows_snapshot = false;
    runner->start = START_AS_USUAL;
    const struct run_result *result = runner_run_confined(runner, &again, NULL);
    return result && result->failure.kind != FAILURE_NONE && result->failure.cause == cause;
}

/* libc's own records, such as a mutex's owner, hold real ids. A target that compares one with
 * gettid's fails whatever the schedule, and so in its first run. */
static bool may_compare_thread_ids(const struct runner *runner, const struct run_result *result)
{
    const struct ids *ids = &runner->launch->shared->ids;
    return !runner->tried_thread_ids && result->failure.kind != FAILURE_NONE &&
           result->failure.kind != FAILURE_TIMEOUT && ids->asked_for_thread && !ids->are_real &&
           !runner->launch->host;
}

static const struct run_result *try_real_thread_ids(struct runner *runner,
                                                    const struct run_plan *plan,
                                                    const struct run_result *failed, GError **error)
{
    const struct ids virtual = runner->launch->shared->ids;
    const struct ids real = {.are_real = true,
                             .reason = "fails with others, as if it compared them with libc's own"};
    g_autoptr(GArray) schedule = run_schedule(failed);
    const uint64_t cause = failed->failure.cause;
    runner->launch->shared->ids = real;
    const bool fails_anyway = fails_again(runner, plan, schedule, cause);
    runner->launch->shared->ids = virtual;
    const bool comes_of_ids = !fails_anyway && fails_again(runner, plan, schedule, cause);
    const struct run_result *result =
        run_with_ids(runner, plan, comes_of_ids ? &real : &virtual, error);
    if (result && result->failure.kind == FAILURE_NONE && !comes_of_ids)
        add_doubt(runner, FAILED_ONCE);
    return result;
}

static const struct run_result *run_with_safe_ids(struct runner *runner,
                                                  const struct run_plan *plan, GError **error)
{
    const struct run_result *result = runner_run_confined(runner, plan, error);
    if (!result || plan->finds_generated_code || plan->uncontrolled)
        return result;
    const bool may_compare = may_compare_thread_ids(runner, result);
    runner->tried_thread_ids = true;
    if (!may_come_of_virtual_ids(runner, result))
        return may_compare ? try_real_thread_ids(runner, plan, result, error) : result;
    const struct ids virtual = runner->launch->shared->ids;
    const struct ids real = {.are_real = true,
                             .reason = "may pass them to something outside its run"};
    result = run_with_ids(runner, plan, &real, error);
    if (!result || result->failure.kind != FAILURE_NONE)
        return result;
    /* Either the ids were the cause, or it fails only now and then. */
    if (!(result = run_with_ids(runner, plan, &virtual, error)))
        return NULL;
    const bool comes_of_ids = result->failure.kind != FAILURE_NONE;
    if ((result = run_with_ids(runner, plan, &real, error)) && !comes_of_ids)
        add_doubt(runner, FAILED_ONCE);
    return result;
}

static void show_owners(struct runner *runner, bool shown)
{
    confinement_show_owners(&runner->confinement, runner_relaunch(runner), shown);
}

/* A program may check that a folder is root's, which in a user's view it is not. */
static const struct run_result *run_with_safe_owners(struct runner *runner,
                                                     const struct run_plan *plan, GError **error)
{
    const struct run_result *result = run_with_safe_ids(runner, plan, error);
    const enum failure_kind kind = result ? result->failure.kind : FAILURE_NONE;
    if ((kind != FAILURE_EXIT && kind != FAILURE_SIGNAL && kind != FAILURE_CHECK) ||
        runner->tried_owners || runner->launch->host || plan->uncontrolled ||
        !confinement_hides_owners(&runner->confinement))
        return result;
    runner->tried_owners = true;
    const uint64_t cause = result->failure.cause;
    show_owners(runner, true);
    result = run_with_safe_ids(runner, plan, NULL);
    const bool is_same = result && result->failure.kind && result->failure.cause == cause;
    const bool differs = result && !is_same;
    show_owners(runner, false);
    if (is_same || !(result = run_with_safe_ids(runner, plan, error)) || !differs)
        return result;
    if (result->failure.kind == FAILURE_NONE)
        add_doubt(runner, FAILED_ONCE);
    if (result->failure.kind == FAILURE_NONE || result->failure.cause != cause)
        return result;
    show_owners(runner, true);
    return run_with_safe_ids(runner, plan, error);
}

/* A target whose runs cannot be undone is asked ever more rarely. A run that fails in place is made
 * twice, so that is not tried while many fail, as in shrinking. */
static void note_reuse(struct runner *runner, const struct run_result *result)
{
    enum { PASSES_BEFORE_REUSE = 8 };
    const struct shared *shared = runner->launch->shared;
    if (shared->control.reuse && !runner->resting && !runner->reused &&
        !(runner->start == START_RESUMED && shared->snapshot.could_rewind))
        runner->reuse_from = runner->runs + runner->runs / 4;
    if (result->failure.kind != FAILURE_NONE)
        runner->reuse_from = MAX(runner->reuse_from, runner->runs + PASSES_BEFORE_REUSE);
}

static const struct run_result *run_as_usual(struct runner *runner, const struct run_plan *plan,
                                             GError **error)
{
    const struct run_result *result = run_with_safe_owners(runner, plan, error);
    if (!result)
        return NULL;
    note_reuse(runner, result);
    if (!runner->reused || result->failure.kind == FAILURE_NONE)
        return result;
    /* Only a new process is believed. */
    const struct failure first = result->failure;
    const uint64_t reuse_from = runner->reuse_from;
    runner->reuse_from = UINT64_MAX;
    runner->warm &= !runner->resting;
    result = runner_run_confined(runner, plan, error);
    if (result && result->failure.cause == first.cause)
        runner->reuse_from = reuse_from;
    return result;
}

static const struct run_result *run_from(void *data, const struct run_plan *plan, enum start start,
                                         GError **error)
{
    struct runner *runner = data;
    runner->start = start;
    if (start == START_AS_USUAL)
        return run_as_usual(runner, plan, error);
    const struct run_result *result = runner_run_confined(runner, plan, error);
    if (result)
        note_reuse(runner, result);
    return result;
}

static bool has_snapshot(const void *data)
{
    const struct runner *runner = data;
    return runner->keeper && runner->frozen;
}

static bool is_warm(const void *data)
{
    return ((const struct runner *)data)->warm;
}

struct resumer *runner_make_resumer(struct runner *runner)
{
    const struct target *target = runner->launch->target;
    struct resumer *resumer = resumer_new(
        &(struct resumer_host){runner, runner->launch->shared, run_from, has_snapshot, is_warm});
    /* With these, the start of each run may depend on the outside, or act on it. */
    if (target->setup || target->free_mode || target->clients || target->own_streams ||
        target->isolation == ISOLATION_NEVER)
        resumer_turn_off(resumer);
    return resumer;
}

static const struct run_result *run_once(struct runner *runner, const struct run_plan *plan,
                                         GError **error)
{
    return runner->launch->host ? run_from(runner, plan, START_AS_USUAL, error)
                                : resumer_run(runner->resumer, plan, error);
}

/* A failure that follows an injected EINTR must pass the test in struct interruptions. If it does
 * not, the run is made again with no such fault. */
const struct run_result *runner_run(struct runner *runner, const struct run_plan *plan,
                                    GError **error)
{
    struct interruptions *interruptions = &runner->launch->shared->interruptions;
    interruptions->signals = 0;
    const struct run_result *result = run_once(runner, plan, error);
    if (!result || result->failure.kind == FAILURE_NONE || !interruptions->signals ||
        result->failure.cause == runner->cause_with_handler || runner->launch->host ||
        runner->launch->target->free_mode)
        return result;
    g_autoptr(GArray) schedule = run_schedule(result);
    const uint64_t cause = result->failure.cause;
    bool is_real = false;
    for (uint64_t left = interruptions->signals; left && !is_real; left &= left - 1) {
        interruptions->handler = __builtin_ctzll(left) + 1;
        is_real = fails_again(runner, plan, schedule, cause);
    }
    if (is_real)
        runner->cause_with_handler = cause;
    interruptions->handler = 0;
    const bool needs_no_handler = !is_real && fails_again(runner, plan, schedule, cause);
    interruptions->handler = needs_no_handler ? INTERRUPTIONS_OFF : 0;
    result = run_once(runner, plan, error);
    interruptions->handler = 0;
    if (result && result->failure.kind == FAILURE_NONE && !needs_no_handler)
        add_doubt(runner, FAILED_ONCE);
    return result;
}
