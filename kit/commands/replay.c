/* jostle replay: runs a saved schedule again, on the same build or on another. */
#include "replay/replay.h"
#include "base/duration.h"
#include "base/message.h"
#include "base/quote.h"
#include "base/self.h"
#include "command.h"
#include "replay/conclude.h"
#include "replay/consent.h"
#include "replay/match.h"
#include "replay/trial.h"
#include "reports/report.h"

#include <inttypes.h>
#include <unistd.h>

#define DEFAULT_SEARCH_TIME "10s"
#define DEFAULT_OUT "jostle-out"

struct session {
    int times;
    uint64_t search_time;
    gint64 search_runs;
    char *out;

    struct finding *finding;
    struct replay *replay;
    struct runner *runner;

    uint64_t runs;
    uint32_t reproduced;
    enum failure_kind kind; /* of the failure that was seen, if any */
    char *difference;       /* of the first run that did not reproduce it, or another message */
    char *folder;           /* of a new finding */
    int matched;            /* interventions that took effect in another build, or -1 */
};

static void print_result(const struct session *session, enum verdict verdict)
{
    json_auto_t *result = json_pack(
        "{ssss*sIsIss*}", "verdict", verdict_name(verdict), "kind",
        session->kind ? failure_kind_name(session->kind) : NULL, "runs", (json_int_t)session->runs,
        "reproduced", (json_int_t)session->reproduced, "message", session->difference);
    if (session->matched >= 0)
        json_object_set_new(result, "matched", json_integer(session->matched));
    if (session->folder)
        json_object_set_new(result, "finding", printable_json(g_strdup(session->folder)));
    json_dumpf(result, stdout, 0);
    putchar('\n');
}

/* A run that took the saved steps has the saved story, and only its output can be new. */
static void show_run(const struct session *session, const struct run_result *result)
{
    g_autoptr(finding_t) seen =
        replay_finding(session->finding, session->replay, session->runner, result);
    struct finding shown = seen->digest == session->finding->digest ? *session->finding : *seen;
    shown.output = seen->output;
    shown.path = NULL;
    finding_print(&shown, stderr);
    fputc('\n', stderr);
}

static enum verdict replay_same_build(struct session *session, GError **error)
{
    struct finding *finding = session->finding;
    struct run_plan *plan = &session->replay->plan;
    for (; session->runs < (uint64_t)session->times; session->runs++) {
        plan->traced = session->reproduced == 0;
        plan->log_capacity = plan->traced || !session->difference ? MAX_EVENTS : 0;
        const struct run_result *result = runner_run(session->runner, plan, error);
        if (!result && session->reproduced && self_interrupted()) {
            g_clear_error(error);
            break;
        }
        if (!result)
            return VERDICT_ERROR;
        if (replay_reproduced(finding, result)) {
            session->kind = finding->failure.kind;
            if (session->reproduced++ == 0)
                show_run(session, result);
        } else if (!session->difference) {
            finding_load_timeline(finding, NULL);
            session->difference = replay_difference(finding, session->replay, result);
        }
    }
    if (session->reproduced)
        say("reproduced in %u of %u replay%s", session->reproduced, (unsigned)session->runs,
            plural(session->runs));
    if (session->difference)
        say("%s", session->difference);
    return session->reproduced ? VERDICT_FAILED : VERDICT_ERROR;
}

static void keep_finding(struct session *session, const struct finding *finding)
{
    session->kind = finding->failure.kind;
    session->folder = g_strdup(finding->folder);
}

static enum verdict save_failure(struct session *session, const struct failed_run *failed,
                                 GError **error)
{
    const struct target *target = session->replay->target;
    g_autofree const char **keep = replay_kept_names(session->finding, target);
    const struct conclusion_settings settings = {.target = target,
                                                 .out = session->out ? session->out : DEFAULT_OUT,
                                                 .keep_env = keep,
                                                 .seed = session->finding->history.seed,
                                                 .shrink_time = session->search_time};
    g_autoptr(finding_t) finding = conclude(failed, &settings, error);
    if (!finding)
        return VERDICT_ERROR;
    if (finding->doubt) {
        session->difference = g_strdup(finding->doubt);
        return VERDICT_INCONCLUSIVE;
    }
    keep_finding(session, finding);
    return VERDICT_FAILED;
}

/* Causes cannot be compared between builds, so here the same kind of failure counts. */
static bool is_alike(const struct session *session, const struct run_result *result)
{
    return result->failure.kind == session->finding->failure.kind &&
           result->failure.code == session->finding->failure.code;
}

static enum verdict repeat_match(struct session *session, const struct match *match,
                                 const struct run_result *result, GError **error)
{
    const struct failed_run failed = {.runner = session->runner,
                                      .result = result,
                                      .runs = session->runs,
                                      .seconds = (double)self_elapsed() / 1e9};
    session->reproduced = is_alike(session, result);
    const enum verdict verdict = save_failure(session, &failed, error);
    if (verdict != VERDICT_FAILED)
        return verdict;
    for (int i = 1; i < session->times; i++, session->runs++) {
        if (!(result = runner_run(session->runner, &match->plan, error)))
            return VERDICT_ERROR;
        session->reproduced += is_alike(session, result);
    }
    return VERDICT_FAILED;
}

static enum verdict search_around(struct session *session, const struct match *match,
                                  GError **error)
{
    say("that run passed, which does not show that the bug is fixed; searching around the "
        "schedule");
    const struct finding *saved = session->finding;
    g_autofree const char **keep = replay_kept_names(saved, session->replay->target);
    const struct trial_settings settings = {
        .target = session->replay->target,
        .hunt = {.search =
                     {.seed = saved->history.seed, .jobs = 1, .shards = 1, .near = match->schedule},
                 .site_filters = (const char *const *)saved->site_filters},
        .out = session->out ? session->out : DEFAULT_OUT,
        .keep_env = keep,
        .shrink_time = session->search_time};
    const struct budget budget = {session->search_time, (uint64_t)session->search_runs};
    g_autoptr(trial_t) trial = trial_new(&settings, error);
    if (!trial || !trial_continue(trial, budget, error))
        return VERDICT_ERROR;
    const struct trial_outcome outcome = trial_outcome(trial);
    session->runs += outcome.search.runs;
    session->difference = outcome.message ? printable_text(outcome.message) : NULL;
    trial_print_summary(trial);
    if (outcome.verdict == VERDICT_FAILED)
        keep_finding(session, outcome.findings->pdata[0]);
    else if (outcome.verdict == VERDICT_PASSED)
        say("for a wider search, use jostle run");
    return outcome.verdict;
}

static enum verdict replay_other_build(struct session *session, GError **error)
{
    const guint count = session->finding->schedule->len;
    struct match match;
    const struct run_result *result =
        finding_match(session->finding, session->replay->target, session->runner, &match, error);
    enum verdict verdict = VERDICT_ERROR;
    session->runs = match.runs;
    session->matched = (int)match.fired;
    if (result) {
        say("%u of %u intervention%s matched this build and took effect", match.fired, count,
            plural(count));
        verdict = result->failure.kind == FAILURE_NONE
                      ? search_around(session, &match, error)
                      : repeat_match(session, &match, result, error);
    }
    match_clear(&match);
    return verdict;
}

static bool check_usage(const struct session *session, char *const *paths, GError **error)
{
    if (!paths || !paths[0] || paths[1])
        return fail(error,
                    "replay takes one finding, as in: jostle replay jostle-out/deadlock-3f9a");
    if (session->times < 1 || session->search_runs < 0)
        return fail(error, "%s needs a number from 1 up",
                    session->times < 1 ? "--times" : "--runs");
    return true;
}

static int run_replay(int argc, char **argv, GError **error)
{
    struct session session = {.times = 1, .matched = -1};
    gboolean json = false;
    g_autofree char *time = NULL;
    const GOptionEntry entries[] = {
        {"times", 0, 0, G_OPTION_ARG_INT, &session.times, "Replay it N times (default 1)", "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the result object on standard output",
         NULL},
        {"time", 0, 0, G_OPTION_ARG_STRING, &time,
         "With COMMAND: search around the schedule for this long (default " DEFAULT_SEARCH_TIME ")",
         "DURATION"},
        {"runs", 0, 0, G_OPTION_ARG_INT64, &session.search_runs,
         "With COMMAND: and for at most N runs", "N"},
        {"out", 0, 0, G_OPTION_ARG_FILENAME, &session.out,
         "With COMMAND: where a new finding goes (default " DEFAULT_OUT ")", "DIR"},
        CONSENT_OPTION,
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) command = NULL;
    enum verdict verdict = VERDICT_ERROR;
    if (command_parse(argc, argv, entries, &paths, &command, error) &&
        check_usage(&session, paths, error) &&
        parse_duration("--time", time ? time : DEFAULT_SEARCH_TIME, &session.search_time, error) &&
        (session.finding = finding_load(paths[0], error)) &&
        (session.replay = replay_new(session.finding, command, environ, error)) &&
        (session.runner = runner_new(session.replay->target, 0, error))) {
        verdict =
            command ? replay_other_build(&session, error) : replay_same_build(&session, error);
        runner_free(session.runner);
    }
    if (json && !*error)
        print_result(&session, verdict);
    replay_free(session.replay);
    finding_free(session.finding);
    g_free(session.difference);
    g_free(session.folder);
    g_free(session.out);
    return verdict_status(verdict);
}

COMMAND(replay) = {
    .name = "replay",
    .usage = "FINDING [-- COMMAND...]",
    .summary = "Run a saved schedule again; with COMMAND, on another build",
    .examples = "  jostle replay jostle-out/deadlock-3f9a --times 100\n"
                "  jostle replay jostle-out/deadlock-3f9a -- ./build-fixed/server-test\n",
    .run = run_replay,
};
