#include "screen.h"

#include "base/message.h"
#include "base/self.h"
#include "framework.h"
#include "hunt/coverage.h"
#include "runner/injectors.h"
#include "sites/sites.h"

/* What the run's output said. */
struct reading {
    GHashTable *positions;   /* from a name to its index in the batch, plus 1 */
    enum progress *progress; /* of each */
    guint running;           /* like a position; 0 for none */
};

bool screening_applies(const struct program *program)
{
    const struct target *target = program->target;
    /* The faults that users must ask for are those that one thread can meet too. */
    for (guint i = 0; i < target->injectors->len; i++) {
        const struct injector_use *use = &g_array_index(target->injectors, struct injector_use, i);
        const struct jostle_injector *injector = injector_find(use->name, use->plugin, NULL);
        const bool is_default = injector && injector->tier == JOSTLE_BY_DEFAULT;
        const bool has_hook = g_str_equal(use->name, "finalizer") && *use->options;
        if (has_hook || !(is_default || g_str_equal(use->name, DRIVER_INJECTOR)))
            return false;
    }
    return program->framework->read_line && !target->setup && !target->check && !target->free_mode;
}

static void read_line(struct reading *reading, const struct framework *framework, const char *line)
{
    g_autofree char *name = NULL;
    const enum progress progress = framework->read_line(line, &name);
    const guint position =
        name ? GPOINTER_TO_UINT(g_hash_table_lookup(reading->positions, name)) : reading->running;
    if (progress == PROGRESS_NONE)
        return;
    reading->running = progress == PROGRESS_STARTED ? position : 0;
    /* A test that is repeated, or has parameters, reports more than once. */
    if (position && reading->progress[position - 1] < PROGRESS_FAILED)
        reading->progress[position - 1] = progress;
}

static void read_output(struct reading *reading, const struct program *program,
                        const struct runner *runner)
{
    g_autoptr(GBytes) output = workbench_report(program, runner);
    gsize size = 0;
    const char *text = g_bytes_get_data(output, &size);
    g_autoptr(GString) line = g_string_new(NULL);
    for (gsize start = 0; start < size; start += line->len + 1) {
        const char *end = memchr(text + start, '\n', size - start);
        g_string_append_len(g_string_truncate(line, 0), text + start,
                            end ? end - (text + start) : (gssize)(size - start));
        read_line(reading, program->framework, line->str);
    }
}

/* The runtime names each test that it let go on with threads; see kit/runtime/start/loading.c. */
static void read_reorderable(struct reading *reading, const struct runner *runner)
{
    g_autofree char *reply = runner_test_reply(runner);
    g_auto(GStrv) names = g_strsplit(reply, "\n", -1);
    for (char **name = names; *name; name++) {
        const guint position = GPOINTER_TO_UINT(g_hash_table_lookup(reading->positions, *name));
        enum progress *progress = position ? &reading->progress[position - 1] : NULL;
        if (progress)
            *progress = *progress == PROGRESS_PASSED ? PROGRESS_SEARCHABLE : PROGRESS_FAILED;
    }
}

/* Such as a system call that could not be patched, or a check for leaks that was never reached. */
static bool is_in_doubt(const struct program *program, const struct run_result *result)
{
    struct coverage *coverage = coverage_new(program->target);
    coverage_add(coverage, result);
    const bool doubted = coverage_doubt(coverage);
    coverage_free(coverage);
    return doubted;
}

/* How the run ended, as far as it bears on its tests. */
enum close {
    CLOSE_PASSED,
    CLOSE_STOPPED, /* at a thread, or at a failure in the middle of a test */
    CLOSE_FAILED,  /* at its end, perhaps for a leak that any of the tests could have made */
    CLOSE_ISOLATE,
    CLOSE_TOO_SLOW
};

static enum close close_of(const struct run_result *result, const GError *error,
                           const struct reading *reading)
{
    if (!result)
        return error->code == ERROR_INTERRUPTED ? CLOSE_TOO_SLOW : CLOSE_FAILED;
    if (result->totals.ending == ENDING_ISOLATE)
        return CLOSE_ISOLATE;
    if (result->totals.ending == ENDING_REORDERABLE)
        return CLOSE_STOPPED;
    if (result->failure.kind == FAILURE_NONE)
        return CLOSE_PASSED;
    /* The output that a check matched may be that of an earlier test. */
    return reading->running && result->failure.kind != FAILURE_CHECK ? CLOSE_STOPPED : CLOSE_FAILED;
}

static void finish(struct test *test, bool skipped, uint64_t time)
{
    test->finished = true;
    test->verdict = VERDICT_PASSED;
    test->skipped = skipped;
    test->runs = test->schedules = 1;
    test->spent += time;
}

/* Returns whether any test has come further, without which the same batch would only repeat. */
static bool judge_reported(const GPtrArray *tests, const struct reading *reading, enum close close,
                           uint64_t time)
{
    guint reported = 0;
    for (guint i = 0; i < tests->len; i++)
        reported += reading->progress[i] != PROGRESS_NONE;
    bool further = false;
    for (guint i = 0; i < tests->len; i++) {
        struct test *test = tests->pdata[i];
        const enum progress progress = reading->progress[i];
        const bool was_cut = close == CLOSE_ISOLATE || close == CLOSE_TOO_SLOW;
        if (progress == PROGRESS_PASSED || progress == PROGRESS_SKIPPED) {
            if (close != CLOSE_FAILED)
                finish(test, progress == PROGRESS_SKIPPED, time / reported);
        } else if (progress == PROGRESS_FINALIZES && close != CLOSE_FAILED) {
            finish(test, false, time / reported);
            test->finished = false;
            test->screened = test->only_finalizes = test->ran_undisturbed = true;
        } else if (progress == PROGRESS_STARTED && close == CLOSE_ISOLATE) {
            further = test->isolated = true;
        } else {
            test->ran_undisturbed = progress == PROGRESS_SEARCHABLE && close != CLOSE_FAILED;
            test->screened = progress == PROGRESS_STARTED ? !was_cut : progress != PROGRESS_NONE;
        }
        further |= test->finished || test->screened;
    }
    return further;
}

/* A run that was cut short has not shown the end of its process, where a teardown or an exit
 * handler of any of its tests may yet fail, or start a thread. */
static void unsettle_passes(struct reading *reading, guint count)
{
    for (enum progress *test = reading->progress; test < reading->progress + count; test++)
        if (*test == PROGRESS_PASSED || *test == PROGRESS_FINALIZES)
            *test = PROGRESS_UNSETTLED;
}

/* Adds to `unsettled`, which may be NULL, the tests whose fixtures were not seen to end well. Like
 * any that did not pass, they are now `screened`. */
static void screen_batch(struct workbench *bench, const GPtrArray *tests, uint64_t patience,
                         GPtrArray *unsettled)
{
    struct test *first = tests->pdata[0];
    const struct program *program = first->program;
    const bool driven = program_has_driver(program);
    const struct run_plan plan = {
        .arming = driven ? arming_ref(program->arming) : arming_new(TEXTS("-*")),
        .screening =
            program->framework->starts_threads ? SCREEN_INNER_THREADS : SCREEN_EVERY_THREAD,
        .fresh = !driven,
        .stays_unconfined = driven && !first->isolated && !program->isolated};
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) progress =
        g_array_set_size(g_array_new(false, true, sizeof(enum progress)), tests->len);
    struct reading reading = {positions, (void *)progress->data, 0};
    for (guint i = 0; i < tests->len; i++)
        g_hash_table_insert(positions, (char *)((struct test *)tests->pdata[i])->own_name,
                            GUINT_TO_POINTER(i + 1));
    const uint64_t start = self_elapsed();
    g_autoptr(GError) error = NULL;
    const struct run_result *result = NULL;
    struct runner *runner = workbench_for_screening(bench, tests, &error);
    if (runner) {
        runner_set_patience(runner, patience);
        result = runner_run(runner, &plan, &error);
        read_output(&reading, program, runner);
        if (!driven)
            read_reorderable(&reading, runner);
    }
    arming_unref(plan.arming);
    const enum close close = close_of(result, error, &reading);
    /* A driver knows which fixtures were still open when a test began. */
    if (close != CLOSE_PASSED && close != CLOSE_FAILED && !(driven && reading.running))
        unsettle_passes(&reading, tests->len);
    for (guint i = 0; unsettled && i < tests->len; i++)
        if (reading.progress[i] == PROGRESS_UNSETTLED)
            g_ptr_array_add(unsettled, tests->pdata[i]);
    if (!(close <= CLOSE_STOPPED && is_in_doubt(program, result)) &&
        judge_reported(tests, &reading, close, self_elapsed() - start))
        return;
    if (close == CLOSE_TOO_SLOW) {
        struct test *slow = reading.running ? tests->pdata[reading.running - 1] : first;
        slow->patience = patience;
        return;
    }
    /* No one test is to blame, so each is on its own. */
    for (guint i = 0; i < tests->len; i++) {
        struct test *test = tests->pdata[i];
        *(close == CLOSE_ISOLATE ? &test->isolated : &test->screened) = true;
    }
}

void screen_tests(struct workbench *bench, const GPtrArray *tests, uint64_t patience)
{
    g_autoptr(GPtrArray) unsettled = g_ptr_array_new();
    screen_batch(bench, tests, patience, unsettled);
    if (!unsettled->len || !suite_time_left(bench->suite))
        return;
    /* Without the test that failed or cut the batch short, one more run usually settles them. */
    for (guint i = 0; i < unsettled->len; i++)
        ((struct test *)unsettled->pdata[i])->screened = false;
    screen_batch(bench, unsettled, 2 * patience, NULL);
}
