/* Each test runs as the user who started the suite and, if that is root, again as nobody. */
#include "runner/isolation.h"
#include "support/support.h"

#include <arpa/inet.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, RUNS = 3 };

#define TEST_AS_BOTH(name)               \
    static void name(bool unprivileged); \
    Test(isolation, name)                \
    {                                    \
        name(false);                     \
    }                                    \
    Test(isolation, name##_as_nobody)    \
    {                                    \
        require_root();                  \
        name(true);                      \
    }                                    \
    static void name(bool unprivileged)

static void require_root(void)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
}

/* An isolator for runs in the scratch folder, which lies in one that may be root's. */
static struct isolator *prepare(bool unprivileged)
{
    static struct isolator *isolator;
    if (unprivileged) {
        assert_status(RUN("chown", "-R", "65534:65534", "."), 0);
        cr_assert(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        prctl(PR_SET_DUMPABLE, 1);
    }
    require_namespaces();
    GError *error = NULL;
    isolator = isolator_new(scratch_path("."), NULL, &error);
    cr_assert(isolator, "%s", error ? error->message : "");
    return isolator;
}

static bool run_script(const void *script)
{
    const char *const *argv = WORDS("/bin/sh", "-ec", script);
    int status = -1;
    return g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL, &status,
                        NULL) &&
           status == 0;
}

/* Plays a keeper, which gives each of several runs a fresh view. */
static void assert_runs_succeed(struct isolator *isolator, const char *real_folder, bool network,
                                bool (*run)(const void *), const void *argument)
{
    const pid_t keeper = fork();
    if (keeper == 0) {
        for (int i = 0; i < RUNS; i++) {
            const int number = isolator_enter(isolator, real_folder, network);
            if (number != 0 || !run(argument))
                _exit(number ? number : 200 + i);
        }
        _exit(0);
    }
    int status = -1;
    waitpid(keeper, &status, 0);
    cr_assert_eq(status, 0, "the keeper ended with %d (an errno, or 200 plus the failed run)",
                 WEXITSTATUS(status));
}

TEST_AS_BOTH(discards_changes)
{
    write_text("kept/changed", "before\n");
    write_text("removed/file", "");
    const char *name = formatted("jostle-isolation-%d", getpid());
    const char *everywhere = formatted("/tmp/%s /var/tmp/%s /dev/shm/%s new", name, name, name);
    const char *script = formatted("test \"$(cat kept/changed)\" = before\n"
                                   "echo after >> kept/changed; grep -q after kept/changed\n"
                                   "rm -r removed; mkdir %s",
                                   everywhere);
    assert_runs_succeed(prepare(unprivileged), NULL, false, run_script, script);
    cr_assert_str_eq(read_text("kept/changed"), "before\n");
    cr_assert(file_exists("removed/file"));
    assert_status(SHELL(formatted("for path in %s; do test ! -e $path; done", everywhere)), 0);
}

TEST_AS_BOTH(keeps_identity_and_devices)
{
    struct isolator *isolator = prepare(unprivileged);
    const char *script = formatted("test $(id -u):$(id -g) = %u:%u; test \"$(pwd -P)\" = '%s'\n"
                                   "test -d /proc/%d -a -d /sys/kernel; echo > /dev/null\n"
                                   "test $(stat -c %%a /tmp) = $(echo %s)",
                                   geteuid(), getegid(), scratch_path("."), getpid(),
                                   g_strchomp((char *)SHELL("stat -c %a /tmp")->out));
    assert_runs_succeed(isolator, NULL, false, run_script, script);
}

TEST_AS_BOTH(leaves_one_folder_real)
{
    write_text("real/log", "");
    assert_runs_succeed(prepare(unprivileged), scratch_path("real"), false, run_script,
                        "echo run >> real/log");
    cr_assert_str_eq(read_text("real/log"), "run\nrun\nrun\n");
}

TEST_AS_BOTH(covers_a_folder_with_a_mount_in_it)
{
    const char *mounted = scratch_path("odd, name:/mounted");
    g_mkdir_with_parents(mounted, 0755);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        cr_skip_test("needs the privilege to mount");
    cr_assert_eq(mount("test", mounted, "tmpfs", 0, NULL), 0);
    assert_status(SHELL("cd odd*; echo 1 | tee file mounted/file; ln -s file link; mkdir beside"),
                  0);
    assert_runs_succeed(prepare(unprivileged), NULL, false, run_script,
                        "cd odd*; test $(cat link)$(cat mounted/file) = 11; echo 2 > file\n"
                        "echo 2 > mounted/file; mkdir new beside/new mounted/new");
    cr_assert_str_eq(SHELL("cd odd*; cat file mounted/file; find . -name new")->out, "1\n1\n");
}

Test(isolation, gives_nobody_no_new_rights)
{
    require_root();
    assert_runs_succeed(prepare(true), NULL, false, run_script,
                        "test ! -w /etc -a ! -w / -a ! -w /etc/passwd -a ! -r /etc/shadow");
}

static int listen_on(const void *address, socklen_t size)
{
    const int listener = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return bind(listener, address, size) == 0 && listen(listener, 8) == 0 ? listener : -1;
}

static int connect_to(const void *address, socklen_t size)
{
    const int client = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return connect(client, address, size) == 0 ? client : -1;
}

/* The server closes first, which would leave its port in TIME_WAIT for the next run. */
static bool serve_own_client(const void *address)
{
    const int listener = listen_on(address, sizeof(struct sockaddr_in));
    const int client = listener < 0 ? -1 : connect_to(address, sizeof(struct sockaddr_in));
    return client >= 0 && close(accept(listener, NULL, NULL)) == 0 && close(client) == 0 &&
           close(listener) == 0;
}

static bool reach_port(const void *address)
{
    return connect_to(address, sizeof(struct sockaddr_in)) >= 0;
}

static bool reach_path(const void *address)
{
    return connect_to(address, sizeof(struct sockaddr_un)) >= 0;
}

TEST_AS_BOTH(has_a_private_network_only_on_request)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    cr_assert_eq(getsockname(listen_on(&address, size), (struct sockaddr *)&address, &size), 0);
    struct isolator *isolator = prepare(unprivileged);
    assert_runs_succeed(isolator, NULL, true, serve_own_client, &address);
    assert_runs_succeed(isolator, NULL, false, reach_port, &address);
}

TEST_AS_BOTH(reaches_a_server_on_a_unix_socket)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, scratch_path("server"), sizeof address.sun_path);
    cr_assert_geq(listen_on(&address, sizeof address), 0);
    assert_runs_succeed(prepare(unprivileged), NULL, true, reach_path, &address);
}

Test(isolation, says_why_it_does_not_work)
{
    prepare(false);
    g_autoptr(GError) error = NULL;
    cr_assert_null(isolator_new(scratch_path("missing"), NULL, &error));
    assert_contains(error->message, "missing (No such file or directory)");
}
