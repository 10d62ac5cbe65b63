#include "needs.h"
#include "base/self.h"
#include "finding/environment.h"
#include "finding/schema.h"
#include "runner/launch.h"

struct probe {
    const struct target *target;
    struct run_plan plan;
    const struct failure *failure;
    uint64_t deadline;
    GStrv environment; /* the least with which it has failed */
    GStrvBuilder *needed;
};

enum answer { ANSWER_FAILS, ANSWER_DIFFERS, ANSWER_UNKNOWN };

static enum answer judge(const struct probe *probe, const struct run_result *result)
{
    if (!result || result->failure.kind == FAILURE_TIMEOUT)
        return ANSWER_UNKNOWN;
    return failure_matches(probe->failure, result) ? ANSWER_FAILS : ANSWER_DIFFERS;
}

/* --setup and --check may reach servers, so they must never see a variable gone. */
static void restore_for_commands(struct launch *launch, const struct target *whole)
{
    g_strfreev(launch->environment);
    launch->environment =
        g_environ_setenv(g_strdupv(whole->environment), "TMPDIR", launch->tmpdir, true);
}

static enum answer try_environment(const struct probe *probe, char *const *environment)
{
    const uint64_t now = self_elapsed();
    if (now >= probe->deadline)
        return ANSWER_UNKNOWN;
    struct target *target = schema_copy_target(probe->target);
    g_strfreev(target->environment);
    target->environment = g_strdupv((GStrv)environment);
    target->isolation = ISOLATION_OR_ERROR;
    struct runner *runner = runner_new(target, 0, NULL);
    enum answer answer = ANSWER_UNKNOWN;
    if (runner) {
        runner_set_patience(runner, probe->deadline - now);
        restore_for_commands(runner_relaunch(runner), probe->target);
        answer = judge(probe, runner_run(runner, &probe->plan, NULL));
        runner_free(runner);
    }
    target_free(target);
    return answer;
}

/* Taking a variable away would also move the stack and shorten each search of the environment. So
 * one of the same size that means nothing takes its place. Its name differs from every other, or a
 * shell would merge the two. */
static void blank_variable(GStrv environment, const char *name)
{
    static const char letters[] = "qzjxkvwyfbghmpcd";
    const size_t length = strlen(name), base = sizeof letters - 1;
    g_autofree char *blank = g_strdup(name);
    for (size_t attempt = 0; attempt <= g_strv_length(environment); attempt++) {
        for (size_t i = 0, digits = attempt; i < length; i++, digits /= base)
            blank[i] = letters[digits % base];
        if (!g_environ_getenv(environment, blank))
            break;
    }
    for (char **entry = environment; *entry; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') {
            memcpy(*entry, blank, length);
            memset(*entry + length + 1, 'x', strlen(*entry + length + 1));
        }
    }
}

/* Drops `names` for good if the failure does without them. */
static enum answer try_without(struct probe *probe, char *const *names, size_t count)
{
    g_auto(GStrv) fewer = g_strdupv(probe->environment);
    for (size_t i = 0; i < count; i++)
        blank_variable(fewer, names[i]);
    const enum answer answer = try_environment(probe, fewer);
    if (answer == ANSWER_FAILS) {
        g_strfreev(probe->environment);
        probe->environment = g_steal_pointer(&fewer);
    }
    return answer;
}

/* Drops each of `names` that the failure does without. True if that is all of them. `hopeless` says
 * that one of them is already known to be needed. */
static bool eliminate(struct probe *probe, char *const *names, size_t count, bool hopeless)
{
    const enum answer answer = hopeless ? ANSWER_DIFFERS : try_without(probe, names, count);
    if (answer == ANSWER_DIFFERS && count == 1) {
        g_strv_builder_add(probe->needed, names[0]);
    } else if (answer == ANSWER_DIFFERS) {
        const bool first_half_went = eliminate(probe, names, count / 2, false);
        eliminate(probe, names + count / 2, count - count / 2, first_half_went);
    }
    return answer == ANSWER_FAILS;
}

GStrv finding_needed_variables(const struct target *target, const struct run_plan *plan,
                               const struct failure *failure, uint64_t budget)
{
    g_autoptr(GStrvBuilder) needed = g_strv_builder_new();
    /* A variable may be all that keeps the target away from real data, so none is taken from a
     * target that is allowed to change it. */
    if (failure->kind == FAILURE_TIMEOUT || target->isolation == ISOLATION_NEVER ||
        target->free_mode)
        return g_strv_builder_end(needed);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (char **entry = target->environment; *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if (*name && !environment_is_safe(name))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    struct probe probe = {
        target, *plan, failure, self_elapsed() + budget, g_strdupv(target->environment), needed};
    probe.plan.fresh = true;
    probe.plan.traced = false;
    probe.plan.log_capacity = 0;
    /* Such runs also lack the pipes and sockets that others inherit, which may be what matters. */
    if (names->len && try_without(&probe, (char **)names->pdata, names->len) == ANSWER_DIFFERS &&
        try_environment(&probe, probe.environment) == ANSWER_FAILS)
        eliminate(&probe, (char **)names->pdata, names->len, true);
    g_strfreev(probe.environment);
    return g_strv_builder_end(needed);
}
