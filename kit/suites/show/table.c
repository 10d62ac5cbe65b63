#include "base/message.h"
#include "base/quote.h"
#include "reports/report.h"
#include "show.h"

#include <inttypes.h>

/* Enough to show what kind of trouble there is; the page has them all. */
enum { SHOWN_STORIES = 5, SHOWN_INCONCLUSIVE = 10, SHOWN_PASSED = 10 };

#define ROW "  %-12s  %8s  %9s  %7s  %s\n"

static void print_stories(const GPtrArray *ranked)
{
    for (guint i = 0; i < MIN(ranked->len, SHOWN_STORIES); i++) {
        const struct test *test = ranked->pdata[i];
        const struct test_failure *failure = test_failure_at(test, 0);
        if (!failure)
            break;
        fputc('\n', stderr);
        say("%s %s", test->name, diagnosis_words(failure->diagnosis));
        finding_print_story(failure->finding, stderr);
    }
}

static void print_detail(const char *text)
{
    g_autofree char *safe = printable_text(text);
    fprintf(stderr, ROW, "", "", "", "", safe);
}

static void print_row(const struct suite *suite, const struct test *test)
{
    g_autofree char *runs = g_strdup_printf("%" PRIu64, test->runs);
    g_autofree char *schedules = g_strdup_printf("%" PRIu64, test->schedules);
    g_autofree char *seconds = g_strdup_printf("%.1f", (double)test->spent / 1e9);
    g_autofree char *words = g_strjoin("  in ", test->name, test_origin(suite, test), NULL);
    g_autofree char *name = printable_text(words);
    fprintf(stderr, ROW, test_result_word(test), runs, schedules, seconds, name);
    const struct test_failure *failure = NULL;
    for (guint i = 0; (failure = test_failure_at(test, i)); i++) {
        g_autofree char *folder = shell_word(failure->finding->folder);
        g_autofree char *command = g_strconcat("  jostle replay ", folder, NULL);
        print_detail(command);
    }
}

/* Prints rows from `first` for as long as tests have its verdict, and returns where that ends. */
static guint print_group(const struct suite *suite, const GPtrArray *ranked, guint first)
{
    const enum verdict verdict = ((const struct test *)ranked->pdata[first])->verdict;
    const guint most = verdict == VERDICT_FAILED   ? ranked->len
                       : verdict == VERDICT_PASSED ? SHOWN_PASSED
                                                   : SHOWN_INCONCLUSIVE;
    const char *said = NULL;
    guint end = first;
    for (; end < ranked->len; end++) {
        const struct test *test = ranked->pdata[end];
        if (test->verdict != verdict)
            break;
        if (end - first >= most)
            continue;
        print_row(suite, test);
        g_autofree char *message = g_strconcat("  ", test->message, NULL);
        if (test->message && g_strcmp0(test->message, said) != 0)
            print_detail(message);
        said = test->message;
    }
    g_autofree char *more = g_strdup_printf("and %u more", end - first - MIN(most, end - first));
    if (end - first > most)
        fprintf(stderr, ROW, verdict_name(verdict), "", "", "", more);
    return end;
}

void suite_print(const struct suite *suite)
{
    g_autoptr(GPtrArray) ranked = suite_ranked_tests(suite);
    const struct suite_counts counts = suite_count(suite);
    g_ptr_array_set_size(ranked, (gint)(counts.failed + counts.inconclusive + counts.searched));
    print_stories(ranked);
    if (ranked->len) {
        fprintf(stderr, "\n" ROW, "RESULT", "RUNS", "SCHEDULES", "SECONDS", "TEST");
        for (guint next = 0; next < ranked->len;)
            next = print_group(suite, ranked, next);
        fputc('\n', stderr);
    }
    for (guint i = 0; i < suite->remarks->len; i++)
        say("%s", (const char *)suite->remarks->pdata[i]);
    g_autofree char *summary = suite_summary(suite);
    say("%s", summary);
}
