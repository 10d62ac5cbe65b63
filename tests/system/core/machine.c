/* glibc's newer ways and the processor's own instructions work, and give the same in every run. */
#include "system/calls_cases.h"

Test(machine, behaves_as_without_jostle)
{
    assert_real_cases_pass("core/machine");
}

Test(machine, every_clock_is_virtual)
{
    assert_virtual_cases_pass("core/machine");
}

static const char *printed(const char *seed, const char *name)
{
    const char *check = formatted("cat > %s", scratch_path("printed"));
    assert_passes("--seed", seed, "--runs", "1", "--no-isolate", "--check", check, "--",
                  target_path("core/machine"), name);
    return read_text("printed");
}

Test(machine, readings_follow_from_the_seed)
{
    const char *first = printed("1", "readings");
    cr_assert_str_eq(first, printed("1", "readings"));
    cr_assert_str_neq(first, printed("2", "readings"));
}

Test(machine, a_search_says_where_two_runs_of_one_schedule_part)
{
    const char *program = target_path("core/machine");
    const char *summary =
        assert_passes("--runs", "8", "--", program, "depends_on_a_real_file")->err;
    assert_contains(summary, "the two parted at step");
    assert_contains(summary, "machine.c:");
    assert_lacks(assert_passes("--runs", "8", "--", program, "has_a_guard_region")->err,
                 "repeated");
}
