#include "../process_table.h"
#include "../trial.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(processes, .timeout = 60);

Test(processes, stat_is_parsed_whatever_the_name)
{
    struct process process;
    cr_assert(process_parse("42 (a) b (c) Z 7 42 42 0 -1 4 1 2 3 4 5 6 7 8 20 0 1 0 1250 99\n",
                            &process));
    cr_assert(process.pid == 42 && process.parent == 7 && process.ended);
    cr_assert_str_eq(process.name, "a) b (c");
    cr_assert_eq(process.started, 12500 * NANOSECONDS_PER_MILLISECOND);
    cr_assert_not(process_parse("42 (cut short) S 7 42", &process));
    cr_assert_not(process_parse("", &process));
}

Test(processes, a_child_is_listed_from_its_start_until_it_is_reaped)
{
    const int64_t before = process_table_uptime();
    const pid_t child = start_child();
    if (child == 0)
        _exit(3);
    const int64_t after = process_table_uptime();
    siginfo_t ending;
    cr_assert_eq(waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT), 0);

    struct process_list children = process_table_children(getpid());
    cr_assert_eq(children.count, 1);
    cr_assert(children.items[0].pid == child && children.items[0].ended);
    cr_assert(before <= children.items[0].started && children.items[0].started <= after);
    free(children.items);

    cr_assert_eq(await_child(child), 3);
    children = process_table_children(getpid());
    cr_assert_eq(children.count, 0);
    free(children.items);
    struct process gone;
    cr_assert_not(process_table_find(child, &gone));
}

Test(processes, an_overlap_or_a_missing_command_fails_the_trial)
{
    cr_assert_null(trial_fault("+-+-"));
    cr_assert_str_eq(trial_fault("++--"), "two commands ran at the same time");
    cr_assert_str_eq(trial_fault("+-"), "a command did not run to its end");
}

Test(processes, the_fixed_gate_orders_real_waiters)
{
    cr_assert_null(trial_run(VARIANT_FIXED, 100));
}
