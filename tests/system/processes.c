/* One scheduler and one clock serve the whole process tree. */
#include "calls_cases.h"

Test(processes, calls_keep_their_meaning)
{
    assert_real_cases_pass("processes_tree");
}

Test(processes, children_share_the_clock)
{
    assert_virtual_cases_pass("processes_tree");
}

Test(processes, a_race_in_shared_memory_is_found)
{
    assert_case_fails("processes_tree", "shared_memory_race", "signal");
}

Test(processes, a_race_in_the_file_system_is_found)
{
    assert_case_fails("processes_tree", "check_then_create", "signal");
}

Test(processes, a_full_pipe_deadlocks_parent_and_child)
{
    assert_case_fails("processes_tree", "parent_waits_before_draining", "deadlock");
}
