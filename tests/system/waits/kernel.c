/* Each case passes on the real kernel, and so must pass under jostle. */
#include "../calls_cases.h"

Test(waits, futexes_are_the_kernels)
{
    assert_real_cases_pass("waits/futexes");
}

Test(waits, descriptors_are_the_kernels)
{
    assert_real_cases_pass("waits/descriptors");
}

Test(waits, a_terminal_keeps_its_timing)
{
    const char *target = target_path("waits/descriptors");
    assert_status(RUN(target, "a_terminal_keeps_its_timing"), 0);
    assert_passes("--runs", "3", "--", target, "a_terminal_keeps_its_timing");
}

Test(waits, only_the_kernel_wakes_a_futex_that_the_outside_shares)
{
    const char *target = target_path("waits/futexes");
    assert_status(
        SHELL(formatted("truncate -s 4096 words; %s wakes_in_file words & trap \"kill $!\" EXIT;"
                        "jostle once -- %s sleeps_in_file words",
                        target, target)),
        0);
}

Test(waits, an_inherited_pipe_leads_outside_whatever_its_number)
{
    assert_status(RUN("bash", "-c", "jostle run --runs 1 -- cat <(sleep 0.2; echo)"), 0);
}
