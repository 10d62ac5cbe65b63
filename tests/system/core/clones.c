/* What a program makes with clone itself is scheduled like any thread or process. */
#include "system/calls_cases.h"

#define CLONES target_path("core/clones")

Test(clones, correct_ones_pass)
{
    assert_real_cases_pass("core/clones");
}

Test(clones, their_bugs_are_found)
{
    assert_case_fails("core/clones", "a_sharer_races", "signal");
    assert_case_fails("core/clones", "a_thread_with_its_own_storage_races", "signal");
    assert_found("deadlock", "--runs", "1", "--no-shrink", "--", CLONES, "a_sharer_is_never_woken");
}

Test(clones, one_that_leaves_jostle_no_register_is_refused)
{
    assert_refused(SEARCH("--runs", "1", "--", CLONES, "uses_both_registers"),
                   "thread-local storage of its own");
}
