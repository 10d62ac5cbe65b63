#include "trial.h"

#include "base/message.h"
#include "base/quote.h"
#include "base/self.h"
#include "conclude.h"
#include "match.h"
#include "parting.h"
#include "sites/sites.h"

#include <inttypes.h>

struct trial {
    struct trial_settings settings;
    struct hunt *hunt;
    GPtrArray *findings;
    struct finding *evidence; /* of the first failure that may be jostle's doing */
    char *evidence_message;
    bool started;
    uint64_t regression_runs;
    uint64_t step_time; /* see struct conclusion_settings */
    uint64_t end;       /* of the latest search, by self_elapsed */
    GError *untested;   /* what the options asked for, and no run has tested yet */
};

/* Takes `finding`. The search goes on, unless every schedule would fail in the same way. */
static bool keep_evidence(struct trial *trial, struct finding *finding, GError **error)
{
    const bool hopeless = finding->fails_in_every_order;
    if (trial->evidence) {
        finding_free(finding);
    } else {
        trial->evidence = finding;
        trial->evidence_message =
            g_strdup_printf("%s; the evidence is in %s", finding->doubt, finding->folder);
    }
    if (!hopeless)
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_UNCONFIRMED, trial->evidence_message);
    return hopeless;
}

static bool on_failure(const struct failed_run *failed, void *data, GError **error)
{
    struct trial *trial = data;
    const struct trial_settings *settings = &trial->settings;
    for (guint i = 0; i < trial->findings->len; i++)
        if (finding_failure(trial->findings->pdata[i]).cause == failed->result->failure.cause)
            return true;
    const struct conclusion_settings conclusion = {
        .target = settings->target,
        .out = settings->out,
        .keep_env = settings->keep_env,
        .seed = settings->hunt.search.seed,
        .jobs = trial->step_time ? 1 : settings->hunt.search.jobs,
        .shrink_time =
            trial->step_time ? MIN(trial->step_time, settings->shrink_time) : settings->shrink_time,
        .step_time = trial->step_time,
        .quiet = settings->quiet,
        .ends_search = !settings->hunt.keep_going && !trial->step_time,
        .has_evidence = trial->evidence};
    struct failed_run counted = *failed;
    counted.runs += trial->regression_runs;
    struct finding *finding = conclude(&counted, &conclusion, error);
    if (finding && finding->doubt)
        return keep_evidence(trial, finding, error);
    if (finding)
        g_ptr_array_add(trial->findings, finding);
    return finding;
}

struct trial *trial_new(const struct trial_settings *settings, GError **error)
{
    g_autoptr(trial_t) trial = g_new0(struct trial, 1);
    trial->settings = *settings;
    trial->settings.hunt.on_failure = on_failure;
    trial->settings.hunt.data = trial;
    trial->findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    trial->hunt = hunt_new(settings->target, &trial->settings.hunt, error);
    return trial->hunt ? g_steal_pointer(&trial) : NULL;
}

void trial_free(struct trial *trial)
{
    g_clear_pointer(&trial->hunt, hunt_free);
    g_ptr_array_unref(trial->findings);
    g_clear_error(&trial->untested);
    finding_free(trial->evidence);
    g_free(trial->evidence_message);
    g_free(trial);
}

static bool replay_regressions(struct trial *trial, GError **error)
{
    const struct trial_settings *settings = &trial->settings;
    uint64_t runs = 0;
    const bool fine = !settings->regressions ||
                      finding_replay_regressions(settings->regressions, settings->target,
                                                 &settings->hunt, &runs, error);
    trial->regression_runs = runs;
    return fine;
}

static void record_rates(const struct trial *trial)
{
    for (guint i = 0; i < trial->findings->len; i++) {
        struct finding *finding = trial->findings->pdata[i];
        finding->history.times_seen = hunt_times_seen(trial->hunt, finding->failure.cause);
        finding->history.runs_seen = hunt_summarize(trial->hunt).runs;
        finding_update(finding, finding->folder, NULL);
    }
}

bool trial_continue(struct trial *trial, struct budget budget, GError **error)
{
    const bool keep_going = trial->settings.hunt.keep_going;
    if (!trial->started && !replay_regressions(trial, error))
        return false;
    trial->started = true;
    if ((keep_going || !trial->findings->len) && !hunt_continue(trial->hunt, budget, error))
        return false;
    trial->end = self_elapsed();
    g_clear_error(&trial->untested);
    if (!trial->findings->len && !trial->evidence)
        hunt_check_tested(trial->hunt, &trial->untested);
    if (keep_going)
        record_rates(trial);
    return true;
}

struct hunt *trial_hunt(struct trial *trial)
{
    return trial->hunt;
}

void trial_limit_steps(struct trial *trial, uint64_t nanoseconds)
{
    __atomic_store_n(&trial->step_time, nanoseconds, __ATOMIC_RELAXED);
}

bool trial_replay(struct trial *trial, const struct finding *regression, struct runner *runner,
                  GError **error)
{
    const struct trial_settings *settings = &trial->settings;
    uint64_t runs = 0;
    const bool fine = finding_replay_regression(regression, settings->target, runner,
                                                &settings->hunt, &runs, error);
    trial->regression_runs += runs;
    return fine;
}

void trial_stop(struct trial *trial)
{
    if (trial->settings.hunt.keep_going)
        record_rates(trial);
}

struct trial_outcome trial_outcome(const struct trial *trial)
{
    struct trial_outcome outcome = {.findings = trial->findings,
                                    .search = hunt_summarize(trial->hunt),
                                    .seconds = (double)trial->end / 1e9};
    outcome.search.runs += trial->regression_runs;
    if (trial->findings->len) {
        outcome.verdict = VERDICT_FAILED;
    } else if (trial->untested) {
        outcome.verdict = VERDICT_ERROR;
        outcome.message = trial->untested->message;
    } else {
        outcome.message = trial->evidence ? trial->evidence_message : hunt_doubt(trial->hunt);
        outcome.verdict = outcome.message ? VERDICT_INCONCLUSIVE : VERDICT_PASSED;
    }
    return outcome;
}

static json_t *text_json(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static json_t *finding_json(const struct finding *finding)
{
    return json_pack("{sssIsfsosI}", "kind", failure_kind_name(finding->failure.kind), "runs",
                     (json_int_t)finding->history.runs, "seconds", finding->history.seconds,
                     "finding", text_json(finding->folder), "interventions",
                     (json_int_t)finding->schedule->len);
}

static json_t *failures_json(const GPtrArray *findings)
{
    json_t *all = json_array();
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        json_t *one = finding_json(finding);
        json_object_set_new(one, "count", json_integer((json_int_t)finding->history.times_seen));
        json_array_append_new(all, one);
    }
    return all;
}

json_t *trial_json(const struct trial *trial)
{
    const struct trial_outcome outcome = trial_outcome(trial);
    const json_int_t runs = (json_int_t)outcome.search.runs;
    const bool failed = outcome.verdict == VERDICT_FAILED;
    json_t *result = json_pack("{ss}", "verdict", verdict_name(outcome.verdict));
    json_object_update_new(result,
                           failed ? finding_json(outcome.findings->pdata[0])
                                  : json_pack("{sIsf}", "runs", runs, "seconds", outcome.seconds));
    /* A regression schedule that fails is one, although the search never began. */
    json_object_set_new(result, "schedules",
                        json_integer((json_int_t)MAX(outcome.search.schedules, failed)));
    if (outcome.message)
        json_object_set_new(result, "message", text_json(outcome.message));
    if (trial->evidence)
        json_object_set_new(result, "evidence", text_json(trial->evidence->folder));
    if (failed && trial->settings.hunt.keep_going)
        json_object_update_new(
            result,
            json_pack("{sosI}", "failures", failures_json(outcome.findings), "total_runs", runs));
    return result;
}

static void print_rates(const GPtrArray *findings, uint64_t runs)
{
    say("%u distinct failure%s in %" PRIu64 " run%s:", findings->len, plural(findings->len), runs,
        plural(runs));
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        const uint64_t times = finding->history.times_seen;
        say("  %8" PRIu64 "  %6.2f%%  %s", times, 100.0 * (double)times / (double)runs,
            finding->folder);
    }
}

void trial_print_summary(const struct trial *trial)
{
    const struct trial_outcome outcome = trial_outcome(trial);
    const uint64_t runs = outcome.search.runs, ignored = outcome.search.ignored_runs;
    const bool failed = outcome.verdict == VERDICT_FAILED;
    if (outcome.verdict == VERDICT_ERROR) {
        say("%s", outcome.message);
        return;
    }
    if (outcome.verdict == VERDICT_PASSED)
        say("passed %" PRIu64 " run%s in %.2f s", runs, plural(runs), outcome.seconds);
    else if (!failed)
        say("inconclusive after %" PRIu64 " run%s in %.2f s: %s", runs, plural(runs),
            outcome.seconds, outcome.message);
    else if (trial->settings.hunt.keep_going)
        print_rates(outcome.findings, runs);
    if (!failed || trial->settings.hunt.keep_going) {
        hunt_print_summary(trial->hunt);
        parting_print(hunt_parting(trial->hunt));
    }
    g_autoptr(GError) unmatched = NULL;
    if (failed && !sites_check_filters(trial->settings.hunt.site_filters, &unmatched))
        say("warning: %s", unmatched->message);
    if (ignored)
        say("  ignored: %" PRIu64 " failing run%s", ignored, plural(ignored));
}
