#include "regressions.h"

/* A finding from `jostle run` has no test of a suite, but may name the one that failed, without
 * its folder or its class, or have it at the end of a word of its command. */
static bool resembles(const struct finding *finding, const struct test *test)
{
    if (finding->test && g_str_has_suffix(test->own_name, finding->test))
        return true;
    for (char *const *word = finding->target->argv + 1; *word; word++) {
        const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        if (g_str_equal(value, test->own_name))
            return true;
    }
    return false;
}

/* Several of Cargo's binaries may have a test of one name. Returns how many tests it fits. */
static guint assign(const GPtrArray *tests, const struct finding *finding, bool keep)
{
    guint count = 0;
    for (guint i = 0; i < tests->len; i++) {
        struct test *test = tests->pdata[i];
        const char *name = finding->target->test;
        if (name ? !g_str_equal(name, test->name) : !resembles(finding, test))
            continue;
        count++;
        if (keep && !test->regressions)
            test->regressions = g_ptr_array_new();
        if (keep)
            g_ptr_array_add(test->regressions, (void *)finding);
    }
    return count;
}

bool regressions_assign(struct suite *suite, const char *folder, GError **error)
{
    if (!finding_load_all(suite->regressions, folder, error))
        return false;
    for (guint i = 0; i < suite->regressions->len; i++) {
        const struct finding *finding = suite->regressions->pdata[i];
        if (!assign(suite->tests, finding, true) && !assign(suite->other_tests, finding, false))
            suite_remark(suite, "%s was not replayed, because the command has no test named %s",
                         finding->path,
                         finding->target->test ? finding->target->test
                         : finding->test       ? finding->test
                                               : "in it");
    }
    return true;
}
