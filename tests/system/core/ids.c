/* Process and thread ids agree with one another, and are the same in every run. */
#include "system/calls_cases.h"

Test(ids, agree_wherever_they_come_from)
{
    g_auto(GStrv) names = cases_of("core/ids", "real");
    for (char **name = names; *name; name++) {
        assert_status(RUN(target_path("core/ids"), *name), 0);
        const char *summary =
            assert_passes("--runs", "12", "--", target_path("core/ids"), *name)->err;
        const bool is_translated = !strstr(*name, "proc_") && !strstr(*name, "rare");
        cr_assert_eq(!strstr(summary, "ids were real"), is_translated, "%s: %s", *name, summary);
    }
}

Test(ids, are_the_same_in_every_run)
{
    const char *check = formatted("cat >> %s", scratch_path("printed"));
    assert_passes("--runs", "6", "--no-isolate", "--check", check, "--", target_path("core/ids"),
                  "ids");
    g_auto(GStrv) lines = g_strsplit(read_text("printed"), "\n", -1);
    cr_assert_eq(g_strv_length(lines), 7);
    for (int i = 1; i < 6; i++)
        cr_assert_str_eq(lines[i], lines[0]);
}

Test(ids, a_program_that_runs_freely_is_given_real_ones)
{
    assert_passes("--runs", "2", "--", "sh", "-c",
                  formatted("%s $$ && echo same", target_path("core/probes_pid")));
}
