#include "turn.h"

#include "base/message.h"
#include "base/self.h"
#include "diagnose.h"
#include "framework.h"

#define LEAST_STEP_TIME UINT64_C(1000000000)
/* A verdict needs a disturbed run, so a first turn has one unless its first run took this long. */
#define SLOW_FIRST_RUN UINT64_C(300000000)

enum {
    /* Replaying or shrinking a failure may take this part of the time left; others may follow. */
    STEP_PARTS = 16
};

/* Tests that say little about how they fail can have one cause, so a test's finding hides no
 * other's. */
static GPtrArray *known_failures(const GPtrArray *ignored, const struct test *test)
{
    GPtrArray *known = g_ptr_array_new();
    for (guint i = 0; i < ignored->len; i++) {
        const char *name = ((const struct finding *)ignored->pdata[i])->target->test;
        if (!name || g_str_equal(name, test->name))
            g_ptr_array_add(known, ignored->pdata[i]);
    }
    return known;
}

static bool start_trial(const struct suite *suite, struct test *test, GError **error)
{
    const struct program *program = test->program;
    const struct framework *framework = program->framework;
    g_auto(GStrv) command = framework->select
                                ? framework->select(program, TEXTS(test->own_name), false)
                                : g_strdupv(program->target->argv);
    test->target = target_copy(program->target, (const char *const *)command);
    test->target->test = g_strdup(test->name);
    struct trial_settings settings = suite->settings->trial;
    settings.target = test->target;
    settings.keep_env = (const char *const *)program->keep_env;
    settings.regressions = NULL;
    settings.quiet = true;
    settings.hunt.ignored = test->ignored = known_failures(settings.hunt.ignored, test);
    settings.hunt.undisturbed_first = !test->ran_undisturbed;
    settings.hunt.site_filters = (const char *const *)program->site_filters;
    settings.hunt.arming = program->arming;
    settings.hunt.search.jobs = MIN(settings.hunt.search.jobs, MOST_JOBS_A_TEST);
    settings.hunt.search.shard = 0;
    settings.hunt.search.shards = 1;
    test->trial = trial_new(&settings, error);
    return test->trial;
}

/* One that is given up for being slow stays, for the next turn. */
static bool replay_regressions(struct test *test, struct runner *runner, GError **error)
{
    for (; test->regressions->len; g_ptr_array_remove_index(test->regressions, 0))
        if (!trial_replay(test->trial, test->regressions->pdata[0], runner, error))
            return false;
    return true;
}

static bool has_its_runs(const struct suite *suite, struct hunt *hunt)
{
    return suite->settings->budget.runs &&
           hunt_summarize(hunt).runs >= suite->settings->budget.runs;
}

static bool was_skipped(const struct program *program, const struct runner *runner)
{
    if (program->skip_status && runner_latest(runner)->exit_status == program->skip_status)
        return true;
    const char *mark = program->skip_mark ? program->skip_mark : program->framework->skip_mark;
    g_autoptr(GBytes) report = mark ? workbench_report(program, runner) : NULL;
    gsize size = 0;
    const char *text = report ? g_bytes_get_data(report, &size) : NULL;
    return size && memmem(text, size, mark, strlen(mark));
}

static bool search(struct workbench *bench, struct agenda *agenda, const struct task *task,
                   GError **error)
{
    const struct suite *suite = bench->suite;
    struct test *test = task->test;
    const bool is_first = !test->runs;
    struct runner *runner = test->trial || start_trial(suite, test, error)
                                ? workbench_for_search(bench, test, error)
                                : NULL;
    if (!runner)
        return false;
    runner_set_patience(runner, task->patience);
    trial_limit_steps(test->trial, MAX(suite_time_left(suite) / STEP_PARTS, LEAST_STEP_TIME) +
                                       test->program->load_time);
    if (test->regressions && test->regressions->len) {
        if (!replay_regressions(test, runner, error))
            return false;
        if (trial_outcome(test->trial).findings->len && !suite->settings->trial.hunt.keep_going)
            return true;
    }
    struct hunt *hunt = trial_hunt(test->trial);
    for (unsigned runs = 1;; runs++) {
        if (!hunt_step(hunt, runner, task->slot, error))
            return false;
        agenda_count_run(agenda);
        if (!__atomic_load_n(&test->was_not_skipped, __ATOMIC_RELAXED) &&
            !was_skipped(test->program, runner))
            __atomic_store_n(&test->was_not_skipped, true, __ATOMIC_RELAXED);
        const uint64_t time = is_first && runs == 1 ? SLOW_FIRST_RUN : task->time;
        if (self_elapsed() - task->start >= time || !suite_time_left(suite) || hunt_is_over(hunt) ||
            has_its_runs(suite, hunt))
            return true;
    }
}

void turn_search(struct workbench *bench, struct agenda *agenda, struct task *task)
{
    search(bench, agenda, task, &task->error);
    task->isolated = workbench_note_isolation(bench);
    task->gave_up = g_error_matches(task->error, JOSTLE_ERROR, ERROR_INTERRUPTED);
    if (task->gave_up)
        g_clear_error(&task->error);
}

static void diagnose_new_failures(struct workbench *bench, struct test *test,
                                  const struct trial_outcome *outcome)
{
    if (!test->failures)
        test->failures = g_array_new(false, false, sizeof(struct test_failure));
    while (test->failures->len < outcome->findings->len) {
        const struct finding *finding = outcome->findings->pdata[test->failures->len];
        const struct test_failure failure = {
            finding, diagnose(bench, test, finding, outcome->search.passed_runs > 0)};
        g_array_append_val(test->failures, failure);
    }
}

void turn_judge(struct workbench *bench, struct test *test)
{
    const bool keep_going = bench->suite->settings->trial.hunt.keep_going;
    test->finished = test->message; /* an error, which would only repeat */
    if (!test->trial)
        return;
    struct hunt *hunt = trial_hunt(test->trial);
    const bool had_its_runs = has_its_runs(bench->suite, hunt);
    if (had_its_runs)
        hunt_had_its_runs(hunt);
    const struct trial_outcome outcome = trial_outcome(test->trial);
    const bool failed = outcome.verdict == VERDICT_FAILED;
    if (test->only_finalizes && !outcome.search.runs && !test->message)
        return;
    test->verdict = failed || !test->message ? outcome.verdict : VERDICT_INCONCLUSIVE;
    test->runs = outcome.search.runs + test->only_finalizes;
    test->schedules = MAX(outcome.search.schedules, failed);
    test->skipped =
        test->verdict == VERDICT_PASSED && !test->was_not_skipped && !test->ran_undisturbed;
    test->still_finding = outcome.search.still_finding && !test->skipped;
    test->searched = !outcome.search.nothing_to_reorder;
    test->chances = outcome.search.chances;
    test->finished |= had_its_runs || hunt_is_over(hunt) || (failed && !keep_going);
    if (failed)
        diagnose_new_failures(bench, test, &outcome);
    if (test->finished && test->verdict == VERDICT_PASSED)
        g_clear_pointer(&test->trial, trial_free);
}
