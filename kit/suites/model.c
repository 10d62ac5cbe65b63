#include "model.h"

#include "base/self.h"
#include "finding/environment.h"
#include "sites/sites.h"

/* No run goes on for longer after the budget has ended, be it to list the tests for the report, or
 * to confirm a failure that came last. */
#define LAST_GRACE (3 * UINT64_C(1000000000))

static void free_program(void *data)
{
    struct program *program = data;
    target_free(program->target);
    g_free(program->name);
    g_strfreev(program->keep_env);
    g_strfreev(program->site_filters);
    g_strfreev(program->all_names);
    g_clear_pointer(&program->arming, arming_unref);
    g_free(program);
}

static void free_test(void *data)
{
    struct test *test = data;
    g_free(test->name);
    g_free(test->message);
    g_clear_pointer(&test->failures, g_array_unref);
    g_clear_pointer(&test->trial, trial_free);
    g_clear_pointer(&test->regressions, g_ptr_array_unref);
    g_clear_pointer(&test->ignored, g_ptr_array_unref);
    target_free(test->target);
    g_free(test);
}

struct suite *suite_new(const struct suite_settings *settings)
{
    struct suite *suite = g_new0(struct suite, 1);
    suite->settings = settings;
    suite->programs = g_ptr_array_new_with_free_func(free_program);
    suite->tests = g_ptr_array_new_with_free_func(free_test);
    suite->other_tests = g_ptr_array_new_with_free_func(free_test);
    suite->remarks = g_ptr_array_new_with_free_func(g_free);
    suite->regressions = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    suite_add_time(suite, settings->budget.time ? settings->budget.time : UINT64_MAX);
    return suite;
}

void suite_free(struct suite *suite)
{
    g_ptr_array_unref(suite->tests);
    g_ptr_array_unref(suite->other_tests);
    g_ptr_array_unref(suite->programs);
    g_ptr_array_unref(suite->remarks);
    g_ptr_array_unref(suite->regressions);
    g_free(suite);
}

struct program *suite_add_program(struct suite *suite, const struct target *like,
                                  const char *const *command)
{
    struct program *program = g_new0(struct program, 1);
    program->target = target_copy(like, command);
    /* No one test need give an injector a chance; the suite as a whole must. */
    for (guint i = 0; i < program->target->injectors->len; i++)
        g_array_index(program->target->injectors, struct injector_use, i).by_name = false;
    program->keep_env = g_strdupv((GStrv)suite->settings->trial.keep_env);
    program->site_filters = g_strdupv((GStrv)suite->settings->trial.hunt.site_filters);
    g_ptr_array_add(suite->programs, program);
    return program;
}

void program_set_variable(struct program *program, const char *name, const char *value)
{
    struct target *target = program->target;
    if (g_strcmp0(g_environ_getenv(target->environment, name), value) == 0)
        return;
    target->environment = g_environ_setenv(target->environment, name, value, true);
    if (environment_may_be_secret(name, value))
        return;
    const guint count = program->keep_env ? g_strv_length(program->keep_env) : 0;
    program->keep_env = g_renew(char *, program->keep_env, count + 2);
    program->keep_env[count] = g_strdup(name);
    program->keep_env[count + 1] = NULL;
}

void program_move(struct program *program, const char *folder, char *const *environment)
{
    /* What a shell sets for itself says nothing about the tests. */
    static const char *const incidental[] = {"_", "SHLVL", "OLDPWD", "PWD", NULL};
    struct target *target = program->target;
    for (char *const *entry = environment; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (parts[0] && parts[1] && *parts[0] && !g_strv_contains(incidental, parts[0]))
            program_set_variable(program, parts[0], parts[1]);
    }
    g_strfreev(target->environment);
    target->environment = g_strdupv((GStrv)environment);
    g_free(target->directory);
    target->directory = g_strdup(folder);
}

static bool is_chosen(const struct suite_settings *settings, const char *name)
{
    if (!settings->only && !settings->skip)
        return true;
    g_autofree char *text = g_utf8_make_valid(name, -1);
    return (!settings->only || g_regex_match(settings->only, text, 0, NULL)) &&
           !(settings->skip && g_regex_match(settings->skip, text, 0, NULL));
}

struct test *suite_add_test(struct suite *suite, struct program *program, const char *name)
{
    struct test *test = g_new0(struct test, 1);
    test->name = program->qualifies ? g_strconcat(program->name, "/", name, NULL) : g_strdup(name);
    test->own_name = test->name + strlen(test->name) - strlen(name);
    test->program = program;
    test->verdict = VERDICT_INCONCLUSIVE;
    program->test_count++;
    g_ptr_array_add(is_chosen(suite->settings, test->name) ? suite->tests : suite->other_tests,
                    test);
    return test;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct test *const *)a)->name, (*(const struct test *const *)b)->name);
}

/* Shards take the tests in turn, so that each gets its part of every file; and by name, because a
 * runner may list them in another order on every machine. */
void suite_keep_shard(struct suite *suite, unsigned shard, unsigned shards)
{
    gsize count = 0;
    g_autofree void **all = g_ptr_array_steal(suite->tests, &count);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (gsize i = 0; i < count; i++)
        g_ptr_array_add(sorted, all[i]);
    g_ptr_array_sort(sorted, by_name);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    for (gsize i = shard; i < count; i += shards)
        g_hash_table_add(kept, sorted->pdata[i]);
    for (gsize i = 0; i < count; i++)
        g_ptr_array_add(g_hash_table_contains(kept, all[i]) ? suite->tests : suite->other_tests,
                        all[i]);
}

void suite_remark(struct suite *suite, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(suite->remarks, text, g_str_equal, NULL))
        g_ptr_array_add(suite->remarks, g_steal_pointer(&text));
}

void suite_add_time(struct suite *suite, uint64_t nanoseconds)
{
    suite->deadline += MIN(nanoseconds, UINT64_MAX - LAST_GRACE - suite->deadline);
    self_set_deadline(suite->deadline + LAST_GRACE);
}

uint64_t suite_time_left(const struct suite *suite)
{
    return suite->deadline - MIN(suite->deadline, self_elapsed());
}

struct suite_counts suite_count(const struct suite *suite)
{
    struct suite_counts counts = {0};
    for (guint i = 0; i < suite->tests->len; i++) {
        const struct test *test = suite->tests->pdata[i];
        const bool passed = test->verdict == VERDICT_PASSED;
        counts.failed += test->verdict == VERDICT_FAILED;
        counts.inconclusive += test->verdict == VERDICT_INCONCLUSIVE;
        counts.passed += passed;
        counts.skipped += passed && test->skipped;
        counts.searched += passed && test->searched && !test->skipped;
        counts.runs += test->runs;
    }
    return counts;
}

enum verdict suite_verdict(const struct suite *suite)
{
    const struct suite_counts counts = suite_count(suite);
    if (counts.failed)
        return VERDICT_FAILED;
    /* With more shards than tests, some shards have none, which is not their fault. */
    return counts.passed > counts.skipped || !counts.inconclusive ? VERDICT_PASSED
                                                                  : VERDICT_INCONCLUSIVE;
}

static int rank(const struct test *test)
{
    if (test->verdict == VERDICT_FAILED)
        return (int)g_array_index(test->failures, struct test_failure, 0).diagnosis;
    const int after_failures = DIAGNOSIS_ALWAYS + 1;
    if (test->verdict != VERDICT_PASSED)
        return after_failures;
    return after_failures + (test->skipped ? 3 : test->searched ? 1 : 2);
}

static int by_rank(const void *a, const void *b)
{
    const struct test *left = *(const struct test *const *)a;
    const struct test *right = *(const struct test *const *)b;
    if (rank(left) != rank(right))
        return rank(left) - rank(right);
    return (left->runs > right->runs) - (left->runs < right->runs);
}

GPtrArray *suite_ranked_tests(const struct suite *suite)
{
    GPtrArray *ranked = g_ptr_array_sized_new(suite->tests->len);
    g_ptr_array_extend(ranked, suite->tests, NULL, NULL);
    g_ptr_array_sort(ranked, by_rank);
    return ranked;
}

const char *diagnosis_name(enum diagnosis diagnosis)
{
    static const char *const names[] = {"race", "timing", "always"};
    return names[diagnosis];
}

const char *diagnosis_words(enum diagnosis diagnosis)
{
    static const char *const words[] = {[DIAGNOSIS_RACE] = "has a race",
                                        [DIAGNOSIS_TIMING] =
                                            "assumes timing: it fails if a thread is late",
                                        [DIAGNOSIS_ALWAYS] = "failed in every run"};
    return words[diagnosis];
}
