/* jostle shrink: makes a saved schedule shorter. */
#include "search/shrink.h"
#include "base/duration.h"
#include "base/message.h"
#include "base/quote.h"
#include "base/self.h"
#include "command.h"
#include "explain/from_run.h"
#include "replay/replay.h"
#include "reports/report.h"

#include <inttypes.h>
#include <unistd.h>

#define DEFAULT_BUDGET "60s"

static uint64_t total_size(const struct finding *finding)
{
    uint64_t size = 0;
    FINDING_EACH (intervention, intervention, finding->schedule)
        size += intervention->action == ACTION_VALUE ? intervention->value : 0;
    return size;
}

/* The finding that a fresh run of `schedule` gives. NULL, with no error, if it is not the same. */
static struct finding *record(const struct finding *finding, const struct replay *replay,
                              struct runner *runner, const GArray *schedule, GError **error)
{
    struct run_plan plan = replay->plan;
    plan.interventions = (const void *)schedule->data;
    plan.count = schedule->len;
    return replay_and_explain(finding, replay, runner, plan, error);
}

static bool shrink_finding(struct finding *finding, struct replay *replay, struct runner *runner,
                           uint64_t budget, unsigned jobs, GError **error)
{
    replay->plan.log_capacity = MAX_EVENTS;
    const struct run_result *result = runner_run(runner, &replay->plan, error);
    if (!result)
        return false;
    if (!replay_reproduced(finding, result)) {
        finding_load_timeline(finding, NULL);
        g_autofree char *difference = replay_difference(finding, replay, result);
        return fail(error, "%s", difference);
    }
    uint64_t runs = 1;
    struct run_plan base = {.arming = replay->plan.arming, .step_limit = replay->plan.step_limit};
    g_autoptr(GArray) failing = run_schedule(result);
    const struct attempt_settings settings = {.target = replay->target,
                                              .base = &base,
                                              .failure = &finding->failure,
                                              .jobs = jobs,
                                              .budget = budget};
    g_autoptr(GArray) shrunk = shrink_schedule(runner, &settings, failing, &runs);
    self_resume();
    g_autoptr(finding_t) smaller = record(finding, replay, runner, shrunk, error);
    if (*error)
        return false;
    const guint before = finding->schedule->len;
    if (!smaller || smaller->schedule->len > before ||
        (smaller->schedule->len == before && total_size(smaller) >= total_size(finding))) {
        say("no smaller schedule in %" PRIu64 " runs; it keeps its %u intervention%s", runs, before,
            plural(before));
        return true;
    }
    smaller->history.found_interventions = MAX(finding->history.found_interventions, before);
    if (!finding_replace(smaller, finding->folder, error))
        return false;
    finding_print(smaller, stderr);
    return true;
}

static int run_shrink(int argc, char **argv, GError **error)
{
    g_autofree char *time = NULL;
    const GOptionEntry entries[] = {
        {"time", 0, 0, G_OPTION_ARG_STRING, &time,
         "Stop after this long (default " DEFAULT_BUDGET "; 0 is no limit)", "DURATION"},
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) rest = NULL;
    uint64_t budget;
    if (!command_parse(argc, argv, entries, &paths, &rest, error) ||
        !parse_duration("--time", time ? time : DEFAULT_BUDGET, &budget, error))
        return STATUS_ERROR;
    if (!paths || !paths[0] || paths[1] || rest) {
        fail(error, "shrink takes one finding, as in: jostle shrink jostle-out/deadlock-3f9a");
        return STATUS_ERROR;
    }
    g_autoptr(finding_t) finding = finding_load(paths[0], error);
    if (finding && !finding_is_in_folder(finding)) {
        fail(error, "shrink rewrites a finding's folder, and %s is not in one; give the folder",
             paths[0]);
        return STATUS_ERROR;
    }
    g_autoptr(replay_t) replay = finding ? replay_new(finding, NULL, environ, error) : NULL;
    const unsigned jobs = g_get_num_processors(); /* before a run pins this thread */
    struct runner *runner = replay ? runner_new(replay->target, 0, error) : NULL;
    if (!runner)
        return STATUS_ERROR;
    const bool done =
        shrink_finding(finding, replay, runner, budget ? budget : INT64_MAX, jobs, error);
    runner_free(runner);
    return done ? STATUS_PASSED : STATUS_ERROR;
}

COMMAND(shrink) = {
    .name = "shrink",
    .usage = "FINDING",
    .summary = "Shrink a saved schedule further",
    .examples = "  jostle shrink jostle-out/deadlock-3f9a --time 5m\n",
    .run = run_shrink,
};
