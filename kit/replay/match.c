#include "match.h"
#include "base/message.h"
#include "base/quote.h"
#include "base/self.h"
#include "explain/code/locator.h"
#include "explain/code/source.h"
#include "finding/words.h"
#include "hunt/hang.h"
#include "hunt/known.h"
#include "replay.h"
#include "sites/sites.h"

enum { MOST_ROUNDS = 8 };

/* What makes a site in the same function the same site. A line keeps its text when others are
 * added above it, and keeps its distance from the function's start when it is edited. */
enum {
    SCORE_TEXT = 16,
    SCORE_LINE_IN_FUNCTION = 8,
    SCORE_NEEDED = 8,
    SCORE_CALLER = 3,
    SCORE_COLUMN = 2,
    SCORE_THREAD = 1
};

/* A run of the new build, with its sites symbolized. */
struct survey {
    const struct run_result *result;
    struct finding *sites;
    uint32_t *locations; /* for each visit; INDEX_NONE for one that cannot match */
};

static bool was_loaded(const struct run_result *result, uint32_t module)
{
    for (uint32_t i = 0; i < result->totals.loaded_modules; i++)
        if (result->loaded_modules[i].module == module)
            return true;
    return module == 0;
}

static const char *outermost_function(const struct finding_location *location)
{
    return FINDING_ITEM(location->frames, frame, location->frames->len - 1)->function;
}

static unsigned likeness(const struct finding *old, uint32_t old_index, const struct finding *new,
                         uint32_t new_index)
{
    const struct finding_frame *a = location_frame(old, old_index);
    const struct finding_frame *b = location_frame(new, new_index);
    if (!a || !b || !a->function || g_strcmp0(a->function, b->function) != 0)
        return 0;
    const struct finding_location *was = FINDING_ITEM(old->locations, location, old_index);
    const struct finding_location *is = FINDING_ITEM(new->locations, location, new_index);
    if (!a->line || !b->line)
        return was->offset == is->offset ? SCORE_NEEDED : 0;
    const uint32_t text = finding_line_digest(old, a);
    return (text && text == finding_line_digest(new, b) ? SCORE_TEXT : 0U) +
           (a->line - a->function_line == b->line - b->function_line ? SCORE_LINE_IN_FUNCTION
                                                                     : 0U) +
           (g_strcmp0(outermost_function(was), outermost_function(is)) == 0 ? SCORE_CALLER : 0U) +
           (a->column == b->column ? SCORE_COLUMN : 0U);
}

/* The place's site in the new build, or SITE_NONE. Of equals, the nearest in the function wins. */
static site_key find_site(const struct finding *finding, const struct finding_place *place,
                          const struct target *target, const struct survey *survey)
{
    const struct run_result *result = survey->result;
    const site_key saved = replay_site(finding, place, target);
    if (saved == SITE_NONE || !result || was_loaded(result, site_module(saved)))
        return saved;
    const uint64_t offset = FINDING_ITEM(finding->locations, location, place->location)->offset;
    site_key best = SITE_NONE;
    unsigned best_score = SCORE_NEEDED;
    uint64_t best_distance = UINT64_MAX;
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        const uint32_t location = survey->locations[i];
        if (location == INDEX_NONE || visit->operation != place->operation)
            continue;
        const unsigned score =
            likeness(finding, place->location, survey->sites, location) +
            (result->threads[visit->thread].id == place->thread ? SCORE_THREAD : 0U);
        const uint64_t other = FINDING_ITEM(survey->sites->locations, location, location)->offset;
        const uint64_t distance = MAX(offset, other) - MIN(offset, other);
        if (score > best_score || (score == best_score && distance < best_distance)) {
            best = site_with_aspect(visit->site, site_aspect(saved));
            best_score = score;
            best_distance = distance;
        }
    }
    return best;
}

static void survey_run(struct survey *survey, const struct finding *finding)
{
    const struct run_result *result = survey->result;
    bool wanted[OPERATION_COUNT] = {false};
    FINDING_EACH (intervention, saved, finding->schedule)
        wanted[saved->at.operation] = wanted[saved->until.operation] = true;
    survey->sites = finding_new();
    survey->locations = g_new(uint32_t, result->totals.visits + 1);
    struct locator *locator = locator_new(survey->sites);
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        survey->locations[i] = visit->operation < OPERATION_COUNT && wanted[visit->operation]
                                   ? locate_site(locator, visit->site)
                                   : INDEX_NONE;
    }
    locator_free(locator);
    source_add_excerpts(survey->sites);
}

static bool improve_place(struct place *place, const struct finding *finding,
                          const struct finding_place *saved, const struct target *target,
                          const struct survey *survey)
{
    const struct run_result *result = survey->result;
    const site_key site = find_site(finding, saved, target, survey);
    const bool stale =
        place->site != SITE_NONE && result && !was_loaded(result, site_module(place->site));
    if (site == place->site || (site == SITE_NONE && !stale))
        return false;
    *place = (struct place){site, saved->thread, saved->occurrence};
    return site != SITE_NONE;
}

/* True if the run, which is NULL at first, has shown a better site for any place. */
static bool improve(GArray *schedule, const struct finding *finding, const struct target *target,
                    const struct run_result *result)
{
    struct survey survey = {.result = result};
    bool improved = false;
    if (result)
        survey_run(&survey, finding);
    for (guint i = 0; i < schedule->len; i++) {
        const struct finding_intervention *saved = FINDING_ITEM(finding->schedule, intervention, i);
        struct intervention *now = &g_array_index(schedule, struct intervention, i);
        improved |= improve_place(&now->at, finding, &saved->at, target, &survey);
        improved |= improve_place(&now->until, finding, &saved->until, target, &survey);
    }
    finding_free(survey.sites);
    g_free(survey.locations);
    return improved;
}

static void keep_placed(GArray *placed, const GArray *schedule)
{
    g_array_set_size(placed, 0);
    for (guint i = 0; i < schedule->len; i++)
        if (g_array_index(schedule, struct intervention, i).at.site != SITE_NONE)
            g_array_append_val(placed, g_array_index(schedule, struct intervention, i));
}

/* Another build, or other arguments, may take many more steps and still end. */
static uint64_t step_limit(const struct finding *finding, const struct target *target)
{
    const bool same_work = g_strv_equal((const char *const *)finding->target->argv + 1,
                                        (const char *const *)target->argv + 1);
    return same_work && finding->failure.kind == FAILURE_LIVELOCK ? finding->step_limit : 0;
}

void match_clear(struct match *match)
{
    g_array_unref(match->schedule);
    arming_unref(match->plan.arming);
}

const struct run_result *finding_match(const struct finding *finding, const struct target *target,
                                       struct runner *runner, struct match *match, GError **error)
{
    g_autoptr(GArray) schedule = g_array_new(false, false, sizeof(struct intervention));
    FINDING_EACH (intervention, saved, finding->schedule) {
        const struct intervention unplaced = {.at.site = SITE_NONE,
                                              .until.site = SITE_NONE,
                                              .action = saved->action,
                                              .value = saved->value};
        g_array_append_val(schedule, unplaced);
    }
    *match = (struct match){.schedule = g_array_new(false, false, sizeof(struct intervention)),
                            .plan = {.arming = replay_arming(finding),
                                     .step_limit = step_limit(finding, target),
                                     .fresh = true}};
    improve(schedule, finding, target, NULL);
    for (;;) {
        keep_placed(match->schedule, schedule);
        match->plan.interventions = (const void *)match->schedule->data;
        match->plan.count = match->schedule->len;
        const struct run_result *result = runner_run(runner, &match->plan, error);
        struct hang_judge judge = hang_judge_for(match->plan.step_limit);
        if (result && result->failure.kind == FAILURE_LIVELOCK)
            result = hang_judge_run(&judge, runner, &match->plan, result, error);
        if (!result)
            return NULL;
        match->fired = MIN(result->totals.fired, schedule->len);
        if (++match->runs == MOST_ROUNDS || result->failure.kind != FAILURE_NONE)
            return result;
        if (!improve(schedule, finding, target, result)) {
            keep_placed(match->schedule, schedule);
            match->plan.count = match->schedule->len;
            return result;
        }
    }
}

struct regressions {
    const struct target *target;
    const struct hunt_settings *settings;
    struct runner *runner;
    uint64_t runs;
    unsigned failed;
};

/* The run's first failure that is not ignored, or NULL. A child's crash counts if it is the saved
 * one, which the search that saved it has shown to be avoidable. */
static const struct failure *regression_in(const struct regressions *all,
                                           const struct finding *finding,
                                           const struct run_result *result)
{
    for (uint32_t i = 0; i < result->failure_count; i++) {
        const struct failure *failure = &result->failures[i];
        if ((!failure->process || failure->cause == finding->failure.cause) &&
            !failure_is_known(all->settings->ignored, result, failure))
            return failure;
    }
    return NULL;
}

static bool replay_regression(struct regressions *all, const struct finding *finding,
                              GError **error)
{
    const guint count = finding->schedule->len;
    struct match match;
    const struct run_result *result =
        finding_match(finding, all->target, all->runner, &match, error);
    bool fine = result;
    all->runs += match.runs;
    const struct failure *failure = result ? regression_in(all, finding, result) : NULL;
    if (failure) {
        const struct run_result focused = run_focus(result, failure);
        const struct failed_run failed = {
            all->runner, &focused, all->runs, (double)self_elapsed() / 1e9, runner_job(all->runner),
            false};
        say("the target fails while replaying %s", finding->path);
        g_autoptr(GError) problem = NULL;
        all->failed += all->settings->on_failure(&failed, all->settings->data, &problem);
        fine = !problem || problem->code == ERROR_UNCONFIRMED;
        if (!fine)
            g_propagate_error(error, g_steal_pointer(&problem));
    } else if (result && match.fired < count) {
        say("%s no longer tests what it did: %u of its %u intervention%s took effect",
            finding->path, match.fired, count, plural(count));
    }
    match_clear(&match);
    return fine;
}

bool finding_replay_regressions(const char *folder, const struct target *target,
                                const struct hunt_settings *settings, uint64_t *runs,
                                GError **error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    struct regressions all = {.target = target, .settings = settings};
    if (!finding_load_all(findings, folder, error) || !(all.runner = runner_new(target, 0, error)))
        return false;
    bool fine = true;
    for (guint i = 0; fine && i < findings->len && (!all.failed || settings->keep_going); i++)
        fine = replay_regression(&all, findings->pdata[i], error);
    if (fine && !all.failed)
        say("replayed %u regression schedule%s from %s without a failure", findings->len,
            plural(findings->len), folder);
    runner_free(all.runner);
    *runs = all.runs;
    return fine;
}

bool finding_replay_regression(const struct finding *finding, const struct target *target,
                               struct runner *runner, const struct hunt_settings *settings,
                               uint64_t *runs, GError **error)
{
    struct regressions all = {
        .target = target, .settings = settings, .runner = runner, .runs = *runs};
    const bool fine = replay_regression(&all, finding, error);
    *runs = all.runs;
    return fine;
}
