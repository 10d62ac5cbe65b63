#include "base/quote.h"
#include "show.h"

#include <inttypes.h>

const struct test_failure *test_failure_at(const struct test *test, guint index)
{
    return test->failures && index < test->failures->len
               ? &g_array_index(test->failures, struct test_failure, index)
               : NULL;
}

const char *test_result_word(const struct test *test)
{
    if (test->verdict == VERDICT_FAILED)
        return diagnosis_name(test_failure_at(test, 0)->diagnosis);
    return test->skipped ? "skipped" : verdict_name(test->verdict);
}

const char *test_origin(const struct suite *suite, const struct test *test)
{
    const struct program *program = test->program;
    const bool has_all = program->test_count == suite->tests->len + suite->other_tests->len;
    return has_all || program->qualifies || g_strcmp0(program->name, test->name) == 0
               ? NULL
               : program->name;
}

char *suite_summary(const struct suite *suite)
{
    const struct suite_counts counts = suite_count(suite);
    const guint passed = counts.passed - counts.skipped;
    GString *text = g_string_new(NULL);
    if (counts.failed)
        g_string_append_printf(text, "%u failed, ", counts.failed);
    if (counts.inconclusive)
        g_string_append_printf(text, "%u inconclusive, ", counts.inconclusive);
    if (counts.skipped)
        g_string_append_printf(text, "%u skipped, ", counts.skipped);
    g_string_append_printf(text, "%u passed", passed);
    if (passed > counts.searched)
        g_string_append_printf(text, " (%u with nothing to reorder)", passed - counts.searched);
    g_string_append_printf(text, ", in %" PRIu64 " run%s and %.1f s", counts.runs,
                           plural(counts.runs), suite->seconds);
    return g_string_free(text, false);
}
