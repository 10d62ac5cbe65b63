#include "workbench.h"

#include "base/message.h"
#include "base/self.h"
#include "framework.h"
#include "sites/sites.h"

static void clear_station(struct station *station)
{
    runner_free(station->runner);
    target_free(station->target);
    *station = (struct station){0};
}

void workbench_clear(struct workbench *bench)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bench->stations); i++)
        clear_station(&bench->stations[i]);
    bench->latest = NULL;
}

bool program_has_driver(const struct program *program)
{
    return program->framework == &script_framework;
}

/* A runner for `command` with the rest of `like`. It is kept while `user` stays the same. */
static struct runner *use_station(struct workbench *bench, bool isolated, const void *user,
                                  const struct target *like, GStrv command, GError **error)
{
    struct station *station = &bench->stations[isolated];
    if (!user || station->user != user) {
        clear_station(station);
        station->target = target_copy(like, (const char *const *)command);
        station->runner = runner_new(station->target, bench->job, error);
        station->user = station->runner ? user : NULL;
    }
    return bench->latest = station->runner;
}

static struct runner *ask_driver(struct workbench *bench, const struct program *program,
                                 bool isolated, const char *verb, const char *const *names,
                                 GError **error)
{
    struct runner *runner = use_station(bench, isolated || program->isolated, program,
                                        program->target, program->target->argv, error);
    g_autofree char *joined = names ? g_strjoinv("\n", (GStrv)names) : NULL;
    g_autofree char *request = g_strjoin("\n", verb, joined, NULL);
    if (runner)
        runner_request_tests(runner, request);
    return runner;
}

bool workbench_note_isolation(struct workbench *bench)
{
    struct station *stations = bench->stations;
    const bool isolating = bench->latest && runner_is_isolating(bench->latest);
    if (isolating && bench->latest == stations[0].runner) {
        clear_station(&stations[1]);
        stations[1] = stations[0];
        stations[0] = (struct station){0};
    }
    return isolating;
}

char *workbench_list(struct workbench *bench, struct program *program, GStrv command, bool *passed,
                     GError **error)
{
    struct runner *runner = command
                                ? use_station(bench, false, NULL, program->target, command, error)
                                : ask_driver(bench, program, false, "list", NULL, error);
    if (!runner)
        return NULL;
    g_autoptr(GError) problem = NULL;
    struct run_plan plan = {.arming =
                                command ? arming_new(TEXTS("-*")) : arming_ref(program->arming),
                            .fresh = command};
    /* Loading is no test, and may take as much of the budget as it needs. */
    plan.slowdown = bench->suite->settings->budget.time;
    const struct run_result *result = runner_run(runner, &plan, &problem);
    arming_unref(plan.arming);
    if (!result && problem->code == ERROR_INTERRUPTED && !self_interrupted())
        fail(error, "the time ended before the tests had loaded; raise --time");
    else if (!result)
        g_propagate_error(error, g_steal_pointer(&problem));
    else if (result->failure.kind == FAILURE_TIMEOUT)
        fail(error, "the tests had not loaded within --timeout; raise it");
    if (!result || result->failure.kind == FAILURE_TIMEOUT)
        return NULL;
    /* A run that starts afresh, as a replay does, loads them again. */
    if (program->target->timeout && result->real_time > program->target->timeout / 4)
        program->target->timeout += 2 * result->real_time;
    /* The user's checks are about the output of tests. */
    *passed = result->failure.kind == FAILURE_NONE || result->failure.kind == FAILURE_CHECK;
    program->is_shared = result->forked;
    program->load_time = result->real_time;
    program->isolated = workbench_note_isolation(bench);
    g_autoptr(GBytes) output = runner_whole_output(runner);
    gsize size = 0;
    const char *text = g_bytes_get_data(output, &size);
    return g_strndup(text ? text : "", size);
}

GBytes *workbench_report(const struct program *program, const struct runner *runner)
{
    char *reply = program_has_driver(program) ? runner_test_reply(runner) : NULL;
    return reply ? g_bytes_new_take(reply, strlen(reply)) : runner_whole_output(runner);
}

char *workbench_reply(const struct workbench *bench)
{
    return runner_test_reply(bench->latest);
}

struct runner *workbench_for_screening(struct workbench *bench, const GPtrArray *tests,
                                       GError **error)
{
    const struct test *first = tests->pdata[0];
    const struct program *program = first->program;
    g_autoptr(GArray) own_names = g_array_new(true, false, sizeof(const char *));
    for (guint i = 0; i < tests->len; i++)
        g_array_append_vals(own_names, &((const struct test *)tests->pdata[i])->own_name, 1);
    const char *const *names = (void *)own_names->data;
    if (program_has_driver(program))
        return ask_driver(bench, program, first->isolated, "screen", names, error);
    g_auto(GStrv) command = program->framework->select(program, names, true);
    return use_station(bench, false, NULL, program->target, command, error);
}

struct runner *workbench_for_search(struct workbench *bench, const struct test *test,
                                    GError **error)
{
    if (program_has_driver(test->program))
        return ask_driver(bench, test->program, test->isolated, "search", TEXTS(test->own_name),
                          error);
    struct runner *runner =
        use_station(bench, test->isolated, test, test->target, test->target->argv, error);
    if (runner && test->program->framework->starts_workers && !runner_latest(runner))
        runner_expect_workers(runner);
    return runner;
}
