/* A search changes no real file, signals no other process, and sends no run that lacks variables to
 * a server; whatever the machine lacks. */
#include "machines.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Whether a static program had threads is not always known, which makes a search inconclusive. */
static void assert_no_failure(const struct outcome *outcome)
{
    if (outcome->status != 0)
        assert_refused(outcome, "'reaching_static', which jostle cannot control");
}

/* With `may_refuse` an error will do too, but never a failure. */
static void assert_files_stay(struct machine machine, bool may_refuse)
{
    static const char *const searches[] = {
        "-- reaching set_flags file",
        "-- reaching unlink_by_second_libc file",
        "--mode free -- reaching unlink_by_io_uring file",
        "-- sh -ec 'reaching_static append file; grep -q x file'",
        "-- sh -ec 'reaching_static append $HERE/file; grep -q x file'",
        "-- sh -ec 'reaching_static change_mode file; reaching_static set_flags file; :'",
        "-- sh -ec 'test $(wc -l <file) = 1; echo x >&3; grep -q x file' 3>>file",
        "-- sh -ec 'echo x >/dev/fd/3; grep -q x file' 3<file",
        "-- sh -ec 'rm /dev/fd/3/file; test ! -e file' 3<.",
        "--setup 'rm file' -- test ! -e file",
        "--check 'rm file' -- true",
    };
    assert_status(on_machine(machine, "echo old >file"), 0);
    const char *before = state_of_work(machine);
    for (size_t i = 0; i < G_N_ELEMENTS(searches); i++) {
        const struct outcome *outcome = on_machine(machine, formatted("search %s", searches[i]));
        if (may_refuse && strstr(outcome->err, "was stopped"))
            assert_refused(outcome, "--no-isolate");
        else
            assert_no_failure(outcome);
    }
    cr_assert_str_eq(state_of_work(machine), before);
}

Test(harmless, with_namespaces)
{
    assert_files_stay((struct machine){"", true}, false);
}

Test(harmless, without_namespaces)
{
    assert_files_stay((struct machine){"namespaces", false}, false);
}

Test(harmless, without_a_listener)
{
    assert_files_stay((struct machine){"namespaces listener", false}, true);
}

Test(harmless, without_any_help_from_the_kernel)
{
    assert_files_stay((struct machine){"namespaces landlock seccomp", false}, true);
}

Test(harmless, root_leaves_no_file_in_dev)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    const char *path = formatted("/dev/jostle-test-%u", g_random_int());
    const struct outcome *outcome =
        on_machine((struct machine){"", false}, formatted("search -- touch /dev/null %s", path));
    cr_assert_neq(unlink(path), 0);
    require_pass(outcome);
}

Test(harmless, a_change_elsewhere_is_refused_without_namespaces)
{
    g_autofree char *folder = g_mkdtemp(g_strdup("/var/tmp/jostle-test-XXXXXX"));
    if (!folder)
        cr_skip_test("needs /var/tmp");
    const struct outcome *outcome = on_machine((struct machine){"namespaces", false},
                                               formatted("search -- mkdir %s/made", folder));
    cr_assert_eq(rmdir(folder), 0);
    assert_refused(outcome, formatted("about to change %s/made", folder));
}

static const struct outcome *signal_by(const char *program, const char *way, pid_t pid)
{
    return on_machine((struct machine){"namespaces", false},
                      formatted("search -- sh -ec '%s %s %d; :'", program, way, pid));
}

Test(harmless, a_process_outside_is_signalled_only_if_allowed)
{
    const struct machine machine = {"namespaces", false};
    const pid_t bystander = fork();
    if (bystander == 0) {
        setpgid(0, 0);
        signal(SIGTERM, SIG_DFL);
        _exit((int)sleep(60));
    }
    setpgid(bystander, bystander);
    for (const char *const *program = WORDS("reaching", "reaching_static"); *program; program++) {
        for (const char *const *way = WORDS("kill", "kill_group", "kill_by_descriptor"); *way;
             way++)
            assert_refused(signal_by(*program, *way, bystander), "outside its run");
        assert_no_failure(signal_by(*program, "probe", bystander));
    }
    cr_assert_eq(waitpid(bystander, NULL, WNOHANG), 0);
    require_pass(
        on_machine(machine, formatted("search --no-isolate -- reaching kill %d", bystander)));
    int status = 0;
    cr_assert(waitpid(bystander, &status, 0) == bystander && WTERMSIG(status) == SIGTERM);
}

static int serve(int type, const void *address, socklen_t size)
{
    const int fd = socket(((const struct sockaddr *)address)->sa_family,
                          type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    cr_assert(bind(fd, address, size) == 0 && (type == SOCK_DGRAM || listen(fd, 128) == 0));
    return fd;
}

static void assert_only_scratch_is_named(int server, int type, const char *request)
{
    for (const char *const *program = WORDS("reaching", "reaching_static"); *program; program++)
        assert_status(on_machine((struct machine){"namespaces", false},
                                 formatted("export DATABASE=a_scratch_copy\n"
                                           "search -- sh -c '%s %s; exit 1'",
                                           *program, request)),
                      1);
    unsigned requests = 0;
    for (char name[16] = "";; requests++) {
        const int peer = type == SOCK_DGRAM ? dup(server) : accept(server, NULL, NULL);
        const ssize_t size = read(peer, name, sizeof name - 1);
        close(peer);
        if (size < 0)
            break;
        cr_assert_str_eq(name, "scratch", "%s", request);
    }
    cr_assert_geq(requests, 2);
}

Test(harmless, a_run_that_lacks_variables_reaches_no_server)
{
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        const int server = serve(type, &address, size);
        getsockname(server, (struct sockaddr *)&address, &size);
        assert_only_scratch_is_named(
            server, type,
            formatted("%s %u", type == SOCK_DGRAM ? "udp" : "tcp", ntohs(address.sin_port)));
    }
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    g_strlcpy(local.sun_path, scratch_path("server"), sizeof local.sun_path);
    assert_only_scratch_is_named(serve(SOCK_STREAM, &local, sizeof local), SOCK_STREAM,
                                 "local ../server");
}

Test(harmless, a_variable_is_not_needed_for_its_size)
{
    set_variable("PADDING", formatted("%050000d", 0));
    set_variable("MODE", "broken");
    const char *report = assert_found("signal", "--", target_path("isolation/reaching"),
                                      "fail_in_a_large_environment", "50000")
                             ->err;
    assert_contains(report, "MODE=\"$MODE\" jostle replay");
    assert_lacks(report, "PADDING");
}
