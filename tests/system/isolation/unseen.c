/* What the runtime cannot see, or no run can have a copy of, does no harm and misleads nobody. */
#include "machines.h"

#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <unistd.h>

Test(unseen, calls_that_nothing_could_stop_are_never_made)
{
    const struct machine machine = {"listener landlock", false};
    const char *script = "sleep 60 & victim=$!; search %s || echo status $?\n"
                         "kill -9 $victim; wait $victim || echo ended $?";
    for (const char *const *search =
             WORDS("-- sh -c \"echo >log; reaching_static kill $victim\"",
                   "--setup \"kill $victim\" -- true", "--check \"kill $victim\" -- touch log");
         *search; search++)
        assert_contains(on_machine(machine, formatted(script, *search))->out,
                        "status 125\nended 137");
    assert_refused(on_machine(machine, "search -- false"), "no seccomp listener");
}

Test(unseen, a_view_does_not_show_in_an_earlier_mapping_or_a_fifo_that_is_read)
{
    const struct machine machine = {"", false};
    require_pass(on_machine(
        machine,
        "echo old >file; search --setup 'habits sees_a_write_in_an_earlier_mapping' -- true"));
    require_pass(on_machine(machine,
                            "mkfifo pipe; exec 3<>pipe; seq 9 >&3\n"
                            "search --timeout 5s --setup 'echo >log; read n <pipe' -- true 3<&-"));
}

/* The name is that of a namespace which the test has made. */
Test(unseen, a_setting_of_the_kernel_is_not_changed)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    const char *script = "unshare -u sh -ec 'hostname before\n"
                         "lacking \"%s\" jostle run -- sh -c \"%s echo after >$0\" || cat $0"
                         "' /proc/sys/kernel/hostname";
    const char *const cases[][2] = {{"", ""}, {"", "echo >log;"}, {"namespaces", "echo >log;"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct outcome *outcome =
            on_machine((struct machine){"", false}, formatted(script, cases[i][0], cases[i][1]));
        assert_contains(outcome->err, "a setting of the kernel");
        cr_assert_str_eq(outcome->out, "before\n");
    }
}

Test(unseen, files_keep_their_owners_for_an_unprivileged_user)
{
    const struct machine machine = {"", true};
    require_pass(on_machine(machine, "search -- sh -ec 'echo >log; test $(stat -c %u /etc) = 0'"));
    assert_status(on_machine(machine, "search -- sh -ec 'echo >log; test $(stat -c %u /etc) = 1'"),
                  1);
}

Test(unseen, they_do_beside_a_loopback_of_its_own_too)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    const struct machine machine = {"", true};
    assert_status(SHELL("touch other; chown 64998:64997 other"), 0);
    require_pass(
        on_machine(machine, "search -- reaching see_owner_beside_a_port ../other 64998 64997"));
    /* A hard link calls for copies, and then /tmp has one. */
    require_pass(on_machine(
        machine, "touch a; ln a b; search -- sh -ec 'echo >a; test -s b; mktemp -p /tmp\n"
                 "reaching see_owner_beside_a_port /tmp 0 0\n"
                 "reaching see_owner_beside_a_port ../other 64998 64997'"));
}

Test(unseen, the_plain_run_that_checks_a_hang_leaves_no_ipc_object)
{
    const key_t key = g_random_int_range(1 << 24, 1 << 28);
    const struct outcome *outcome =
        on_machine((struct machine){"", false},
                   formatted("search --no-shrink -- reaching hang_with_ipc_objects %d", key));
    assert_contains(outcome->out, "\"kind\": \"deadlock\"");
    cr_assert(semget(key, 0, 0) < 0 && msgget(key, 0) < 0);
    cr_assert(mq_open(formatted("/%d", key), O_RDONLY) < 0);
    assert_lacks(read_text("/proc/sysvipc/shm"), formatted(" %d ", key));
}

Test(unseen, closed_connections_of_earlier_runs_do_not_keep_a_real_port)
{
    /* Below the ports that the kernel gives out by itself. */
    const int port = g_random_int_range(20000, 30000);
    require_pass(on_machine((struct machine){"namespaces", false},
                            formatted("search -- reaching hang_up_first %d", port)));
}

Test(unseen, a_target_is_not_blamed_for_a_privilege_that_was_withheld)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    /* This user is nobody else's. */
    assert_status(SHELL("cp /usr/bin/id other_id; chown 64999 other_id; chmod 4755 other_id"), 0);
    const char *script = formatted("test $(%s -u) = 64999", scratch_path("other_id"));
    assert_refused(
        INVOKE(.argv = WORDS("jostle", "run", "--", "sh", "-c", script), .unprivileged = true),
        "setuid program");
}
