/* Each case passes on the real kernel, and so must pass under jostle. */
#include "../calls_cases.h"

Test(waits, futexes_are_the_kernels)
{
    assert_real_cases_pass("waits/futexes");
}

Test(waits, streams_are_the_kernels)
{
    assert_real_cases_pass("waits/streams");
}

Test(waits, terminals_are_the_kernels)
{
    assert_real_cases_pass("waits/terminals");
}

Test(waits, signals_are_the_kernels)
{
    assert_real_cases_pass("waits/signals");
}

Test(waits, timers_are_the_kernels)
{
    assert_real_cases_pass("waits/timers");
}

Test(waits, ipc_objects_are_the_kernels)
{
    assert_real_cases_pass("waits/ipc");
}

Test(waits, files_are_the_kernels)
{
    assert_real_cases_pass("waits/files");
}

Test(waits, polls_are_the_kernels)
{
    assert_real_cases_pass("waits/polling");
}

static void assert_loose_case_passes(const char *target, const char *name, const char *runs)
{
    assert_status(RUN(target_path(target), name), 0);
    assert_passes("--runs", runs, "--", target_path(target), name);
}

Test(waits, a_terminal_keeps_its_timing)
{
    assert_loose_case_passes("waits/terminals", "a_terminal_keeps_its_timing", "3");
}

Test(waits, a_silent_client_is_accepted_in_the_end)
{
    assert_loose_case_passes("waits/streams", "a_silent_client_is_accepted_in_the_end", "1");
}

Test(waits, a_failure_of_eintr_must_hold_with_the_handler)
{
    assert_passes("--runs", "30", "--inject", "eintr", "--", target_path("waits/signals"),
                  "an_interruption_comes_with_its_handler");
}

Test(waits, what_linux_leaves_asleep_is_a_deadlock)
{
    static const char *const targets[] = {"waits/files", "waits/polling", "waits/streams"};
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_auto(GStrv) names = cases_of(targets[i], "broken");
        for (char **name = names; *name; name++) {
            /* posix_spawn blocks every other signal. */
            assert_status(SHELL(formatted("timeout -s KILL 0.3 '%s' %s || exit $?",
                                          target_path(targets[i]), *name)),
                          137);
            assert_found("deadlock", "--runs", "1", "--no-shrink", "--", target_path(targets[i]),
                         *name);
        }
    }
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
