#include "support/support.h"

static long runs_in_place(const struct outcome *outcome)
{
    g_autoptr(GRegex) pattern = g_regex_new("(\\d+) runs? restarted in place", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *count =
        g_regex_match(pattern, outcome->err, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return count ? strtol(count, NULL, 10) : 0;
}

/* A run that failed only for being restarted would turn restarting off. */
Test(reuse, each_run_starts_clean)
{
    const struct outcome *outcome = assert_passes("--runs", "1000", "--", target_path("pristine"));
    cr_assert_gt(runs_in_place(outcome), 950, "%s", outcome->description);
}

Test(reuse, a_run_that_cannot_be_undone_ends_its_process)
{
    const struct outcome *outcome =
        assert_passes("--runs", "1000", "--", target_path("pristine"), "spoil");
    const long count = runs_in_place(outcome);
    cr_assert(count > 100 && count < 990, "%s", outcome->description);
}

Test(reuse, the_search_is_the_same_without_it)
{
    const char *program = built_path("repros/catalog/cond_stop_flag_unlocked-fixed");
    const struct outcome *with = assert_passes("--runs", "200", "--", program);
    const struct outcome *without =
        assert_passes("--runs", "200", "--check", "true", "--", program);
    cr_assert_gt(runs_in_place(with), 150, "%s", with->description);
    cr_assert_eq(runs_in_place(without), 0);
    const char *start = strstr(without->err, "exercised:");
    g_autofree char *totals =
        g_strndup(start, (size_t)(strchr(strstr(start, "injected:"), '\n') - start));
    assert_contains(with->err, totals);
}
