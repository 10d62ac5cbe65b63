/* One scheduler and one clock serve the whole process tree. */
#include "calls_cases.h"

#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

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

#define OUTSIDE(...) \
    assert_passes("--runs", "5", "--", target_path("processes_outside"), __VA_ARGS__)

Test(processes, a_static_child_runs_freely_and_is_named)
{
    assert_contains(OUTSIDE("reads_from_program", target_path("processes_static"))->err,
                    "processes_static");
}

static void *answer_slowly(void *listener)
{
    for (int client; (client = accept(GPOINTER_TO_INT(listener), NULL, NULL)) >= 0; close(client)) {
        g_usleep(20000);
        send(client, "x", 1, MSG_NOSIGNAL);
    }
    return NULL;
}

Test(processes, a_server_outside_is_awaited_in_real_time)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 8) == 0);
    cr_assert(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    GThread *server = g_thread_new("server", answer_slowly, GINT_TO_POINTER(listener));
    assert_contains(OUTSIDE("asks_server", formatted("%d", ntohs(address.sin_port)))->err,
                    "real time");
    shutdown(listener, SHUT_RDWR);
    g_thread_join(server);
}

Test(processes, an_unseen_wait_does_not_hang_the_run)
{
    assert_contains(OUTSIDE("blocks_unseen")->err, "outside jostle's control");
}

Test(processes, a_timer_reaches_a_lone_thread_in_an_unseen_wait)
{
    const struct outcome *outcome =
        assert_found("exit", "--runs", "1", "--no-shrink", "--", target_path("processes_outside"),
                     "alarm_ends_an_unseen_wait");
    assert_contains(outcome->err, formatted("status %d", SIGALRM));
}

Test(processes, an_unseen_death_does_not_hang_the_run)
{
    OUTSIDE("dies_with_the_turn");
}

Test(processes, tracing_is_refused)
{
    assert_refused(
        SEARCH("--runs", "1", "--", target_path("processes_outside"), "asks_to_be_traced"),
        "ptrace");
}

Test(processes, io_uring_is_unavailable_and_the_summary_says_so)
{
    assert_contains(OUTSIDE("asks_for_io_uring")->err, "io_uring");
}
