#include "replay.h"
#include "base/message.h"
#include "base/quote.h"
#include "consent.h"
#include "explain/code/locator.h"
#include "explain/code/symbols.h"
#include "explain/investigate.h"
#include "finding/environment.h"
#include "finding/schema.h"
#include "finding/words.h"
#include "sites/sites.h"

#include <inttypes.h>

enum { MOST_NAMES = 4 };

static uint32_t module_id(const struct finding *finding, uint32_t index)
{
    if (index == INDEX_NONE)
        return 0;
    const struct finding_module *module = FINDING_ITEM(finding->modules, module, index);
    return module_intern(module->identity, module->path)->id;
}

site_key replay_site(const struct finding *finding, const struct finding_place *place,
                     const struct target *target)
{
    if (place->location == INDEX_NONE)
        return SITE_NONE;
    const uint32_t module = module_id(finding, place->module);
    if (place->aspect != ASPECT_INJECTOR)
        return site_make(module, place->aspect, place->address);
    for (guint i = 0; i < target->injectors->len; i++)
        if (g_strcmp0(g_array_index(target->injectors, struct injector_use, i).name,
                      place->injector) == 0)
            return site_make(module, ASPECT_INJECTOR + i, place->address);
    return SITE_NONE;
}

struct arming *replay_arming(const struct finding *finding)
{
    g_auto(GStrv) filters = g_strdupv(finding->site_filters);
    for (char **filter = filters; filter && *filter; filter++) {
        char *restored = environment_unmask_path(*filter);
        if (restored) {
            g_free(*filter);
            *filter = restored;
        }
    }
    struct arming *arming = arming_new((const char *const *)filters);
    for (guint i = 0; i < finding->modules->len; i++) {
        const struct finding_module *module = FINDING_ITEM(finding->modules, module, i);
        if (module->listed)
            arming_set(arming, module_id(finding, i), (const void *)module->armed->data,
                       module->armed->len);
    }
    return arming;
}

static struct target *replay_target(const struct finding *finding, char *const *command,
                                    char *const *environment)
{
    struct target *target = schema_copy_target(finding->target);
    g_strfreev(target->environment);
    target->environment = environment_restore(finding, environment, !command);
    if (command) {
        g_strfreev(target->argv);
        target->argv = g_strdupv((GStrv)command);
    }
    g_free(target->directory);
    target->directory = environment_unmask_path(finding->target->directory);
    if (command || !target->directory || !g_file_test(target->directory, G_FILE_TEST_IS_DIR)) {
        g_free(target->directory);
        target->directory = g_get_current_dir();
    }
    if (g_environ_getenv(target->environment, "PWD"))
        target->environment = g_environ_setenv(target->environment, "PWD", target->directory, true);
    return target;
}

struct replay *replay_new(const struct finding *finding, char *const *command,
                          char *const *environment, GError **error)
{
    if (command && !command[0]) {
        fail(error, "there is no command after --; give one, or leave the -- out");
        return NULL;
    }
    struct target *target = replay_target(finding, command, environment);
    if (finding->received && !(command ? consent_restrict(finding, target, environment, error)
                                       : consent_obtain(finding, NULL, error))) {
        target_free(target);
        return NULL;
    }
    /* Without consent, someone else's finding must not steer the user's secrets anywhere. */
    const char *missing = finding->received && command ? NULL : environment_unmask(finding, target);
    if (missing) {
        fail(error,
             "the saved command or input held the value of %s, which the finding does not keep; "
             "set it and try again",
             missing);
        target_free(target);
        return NULL;
    }
    struct replay *replay = g_new0(struct replay, 1);
    replay->target = target;
    replay->schedule = g_array_new(false, false, sizeof(struct intervention));
    FINDING_EACH (intervention, saved, finding->schedule) {
        const struct intervention intervention = {
            .at = {replay_site(finding, &saved->at, replay->target), saved->at.thread,
                   saved->at.occurrence},
            .until = {replay_site(finding, &saved->until, replay->target), saved->until.thread,
                      saved->until.occurrence},
            .action = saved->action,
            .value = saved->value,
        };
        g_array_append_val(replay->schedule, intervention);
    }
    replay->plan = (struct run_plan){.interventions = (const void *)replay->schedule->data,
                                     .count = replay->schedule->len,
                                     .arming = replay_arming(finding),
                                     .step_limit = finding->step_limit,
                                     .fresh = true};
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    arming_unref(replay->plan.arming);
    g_array_unref(replay->schedule);
    target_free(replay->target);
    g_free(replay);
}

bool replay_reproduced(const struct finding *finding, const struct run_result *result)
{
    return failure_matches(&finding->failure, result);
}

const char **replay_kept_names(const struct finding *saved, const struct target *target)
{
    GPtrArray *names = g_ptr_array_new();
    FINDING_EACH (variable, variable, saved->environment)
        if (variable->value &&
            g_strcmp0(variable->value, g_environ_getenv(target->environment, variable->name)) == 0)
            g_ptr_array_add(names, variable->name);
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, false);
}

/* With a `plan`, which is that of the run, it makes further runs to explain it. */
static struct finding *describe_run(const struct finding *saved, const struct replay *replay,
                                    struct runner *runner, const struct run_result *result,
                                    const struct run_plan *plan)
{
    g_autofree const char **keep = replay_kept_names(saved, replay->target);
    g_autoptr(GPtrArray) needs = g_ptr_array_new();
    FINDING_EACH (variable, variable, saved->environment)
        if (variable->needed)
            g_ptr_array_add(needs, variable->name);
    g_ptr_array_add(needs, NULL);
    const struct finding_origin origin = {.keep_env = keep,
                                          .needs_env = (const char *const *)needs->pdata};
    const struct run_result focused = run_focus(result, &saved->failure);
    struct finding *finding = finding_from_run(replay->target, runner, &focused, &origin);
    finding->history = saved->history;
    struct finding *fuller =
        plan
            ? finding_investigate(finding, &(struct investigation){replay->target, plan, &origin,
                                                                   WITH_CONTRAST, .runner = runner})
            : NULL;
    if (fuller)
        finding_free(finding);
    return fuller ? fuller : finding;
}

struct finding *replay_finding(const struct finding *saved, const struct replay *replay,
                               struct runner *runner, const struct run_result *result)
{
    return describe_run(saved, replay, runner, result, NULL);
}

struct finding *replay_and_explain(const struct finding *saved, const struct replay *replay,
                                   struct runner *runner, struct run_plan plan, GError **error)
{
    struct run_plan traced = plan;
    traced.traced = true;
    traced.log_capacity = MAX_EVENTS;
    const struct run_result *result = runner_run(runner, &traced, error);
    return result && replay_reproduced(saved, result)
               ? describe_run(saved, replay, runner, result, &plan)
               : NULL;
}

static bool has_same_name(const char *left, const char *right)
{
    g_autofree char *a = g_path_get_basename(left);
    g_autofree char *b = g_path_get_basename(right);
    return g_str_equal(a, b);
}

/* The module that the run loaded in place of a saved one, or NULL. */
static const struct module *replacement(const struct finding_module *saved,
                                        const struct run_result *result)
{
    const struct module *found = NULL;
    for (uint32_t i = 0; i < result->totals.loaded_modules; i++) {
        const struct module *module = module_get(result->loaded_modules[i].module);
        if (module && g_str_equal(module->identity, saved->identity))
            return NULL;
        if (module && has_same_name(module->path, saved->path))
            found = module;
    }
    return found;
}

static bool add_changed_modules(GPtrArray *causes, const struct finding *finding,
                                const struct run_result *result)
{
    unsigned count = 0;
    FINDING_EACH (module, saved, finding->modules) {
        const struct module *now = replacement(saved, result);
        if (now && count++ < MOST_NAMES)
            g_ptr_array_add(causes, g_strdup_printf("%s is another build (%.12s, was %.12s)",
                                                    now->path, now->identity, saved->identity));
    }
    return count > 0;
}

/* Those known to be needed, or else any. */
static bool add_missing_variables(GPtrArray *causes, const struct finding *finding,
                                  const struct target *target, bool needed)
{
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->needed == needed && !g_environ_getenv(target->environment, variable->name) &&
            count++ < MOST_NAMES)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", variable->name);
    if (count > MOST_NAMES)
        g_string_append_printf(names, " and %u more", count - MOST_NAMES);
    if (count)
        g_ptr_array_add(causes, g_strdup_printf("the environment lacks %s%s", names->str,
                                                needed ? ", which the failure needs" : ""));
    return count > 0;
}

static void add_unreached(GPtrArray *causes, const struct finding *finding,
                          const struct run_result *result)
{
    const guint count = finding->schedule->len;
    bool *fired = g_new0(bool, count + 1);
    for (uint32_t i = 0; i < result->totals.fired; i++)
        fired[MIN(result->fired[i].planned, count)] = true;
    guint first = 0;
    while (first < count && fired[first])
        first++;
    g_free(fired);
    if (first == count)
        return;
    const struct finding_intervention *missed =
        FINDING_ITEM(finding->schedule, intervention, first);
    g_autofree char *thread = thread_words(finding, missed->thread);
    g_autofree char *place = location_words(finding, missed->at.location);
    g_ptr_array_add(
        causes,
        g_strdup_printf("intervention %u of %u (%s at %s, occurrence %u) did not take effect",
                        first + 1, count, thread, place, missed->at.occurrence));
}

static char *step_words(const struct finding *finding, uint32_t thread, uint32_t operation,
                        uint32_t location)
{
    g_autofree char *place = location_words(finding, location);
    return g_strdup_printf("T%u's %s at %s", finding_thread_number(finding, thread),
                           operation_name(operation), place);
}

static char *visit_words(const struct visit *visit)
{
    g_autoptr(finding_t) scratch = finding_new();
    struct locator *locator = locator_new(scratch);
    const uint32_t location = locate_site(locator, visit->site);
    locator_free(locator);
    return step_words(scratch, visit->thread, visit->operation, location);
}

static void add_first_differing_event(GPtrArray *causes, const struct finding *finding,
                                      const struct run_result *result)
{
    FINDING_EACH (event, saved, finding->events) {
        if (saved->step < run_first_step(result))
            continue;
        const struct event *event =
            saved->step < result->totals.steps ? run_event(result, saved->step) : NULL;
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (visit && visit->thread == saved->thread && site_aspect(visit->site) == saved->aspect &&
            site_address(visit->site) ==
                FINDING_ITEM(finding->locations, location, saved->location)->address)
            continue;
        g_autofree char *was =
            step_words(finding, saved->thread, saved->operation, saved->location);
        g_autofree char *is = visit ? visit_words(visit) : g_strdup("the end of the run");
        g_ptr_array_add(
            causes, g_strdup_printf("step %" PRIu64 " was %s and is now %s", saved->step, was, is));
        return;
    }
}

static char *outcome_words(const struct finding *finding, const struct run_result *result)
{
    const char *saved = failure_kind_name(finding->failure.kind);
    if (result->failure.kind == FAILURE_NONE)
        return g_strdup_printf("the replay did not end in the saved failure (%s)", saved);
    return g_strdup_printf("the replay ended in another failure (%s) than the saved one (%s)",
                           failure_kind_name(result->failure.kind), saved);
}

char *replay_difference(const struct finding *finding, const struct replay *replay,
                        const struct run_result *result)
{
    g_autoptr(GPtrArray) causes = g_ptr_array_new_with_free_func(g_free);
    const bool rebuilt = add_changed_modules(causes, finding, result);
    const bool lacking = add_missing_variables(causes, finding, replay->target, true);
    if (!rebuilt) {
        add_unreached(causes, finding, result);
        add_first_differing_event(causes, finding, result);
    }
    if (!rebuilt && !lacking)
        add_missing_variables(causes, finding, replay->target, false);
    if (result->totals.digest == finding->digest)
        g_ptr_array_add(causes, g_strdup("its threads took the same steps, so its data differs"));
    if (finding->history.reproduced < finding->history.replays)
        g_ptr_array_add(causes,
                        g_strdup_printf("it repeated in only %u of %u replays when found",
                                        finding->history.reproduced, finding->history.replays));
    if (causes->len == 0)
        g_ptr_array_add(causes, g_strdup("its threads took other steps"));
    g_ptr_array_add(causes, NULL);
    g_autofree char *outcome = outcome_words(finding, result);
    g_autofree char *list = g_strjoinv("; ", (GStrv)causes->pdata);
    g_autofree char *command = shell_command(finding->target->argv);
    g_autofree char *sentence =
        rebuilt ? g_strdup_printf("%s: %s; to try this build, add: -- %s", outcome, list, command)
                : g_strdup_printf(
                      "%s: %s; %s", outcome, list,
                      lacking ? "set what is missing and replay again"
                              : "restore the target's inputs, or find it again with jostle run");
    return printable_text(sentence);
}
