/* Every run starts from the same world, and leaves the user's alone. */
#include "support/support.h"

#include <fcntl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <unistd.h>

#define PASSES(script) assert_passes("--runs", "6", "--jobs", "2", "--", "sh", "-ec", script)

static const char *listen_on_loopback(int *fd)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(*fd, (struct sockaddr *)&address, size) == 0 && listen(*fd, 64) == 0 &&
              getsockname(*fd, (struct sockaddr *)&address, &size) == 0);
    return formatted("%u", ntohs(address.sin_port));
}

Test(worlds, the_temporary_folder_is_empty_and_needs_no_isolation)
{
    const char *script =
        "test -z \"$(ls -A \"$TMPDIR\")\"; mkdir -p \"$TMPDIR/a/b\"; echo >\"$TMPDIR/a/b/c\"; "
        "chmod 0 \"$TMPDIR/a\"; echo >/dev/null; rm -f absent";
    const struct outcome *outcome = PASSES(script);
    assert_lacks(outcome->err, "world of its own");
}

Test(worlds, no_kind_of_change_lasts)
{
    require_namespaces();
    static const char *const scripts[] = {
        "echo lost >kept",
        "echo more >>kept",
        "rm kept",
        "mv kept moved",
        "mv kept \"$TMPDIR\"",
        "chmod 0 kept",
        "truncate -s 0 kept",
        "mkdir made",
        "ln -s kept made",
        "ln -s \"$PWD/kept\" \"$TMPDIR/link\"; echo lost >\"$TMPDIR/link\"",
        "ln -s \"$PWD/made\" \"$TMPDIR/link\"; echo >\"$TMPDIR/link\"",
        "ln kept \"$TMPDIR/link\"; echo lost >\"$TMPDIR/link\"",
        "here=$PWD; cd \"$TMPDIR\"; echo lost >\"../../../../../../../..$here/kept\"",
        "sed -i s/old/new/ kept",
    };
    write_text("kept", "old\n");
    const char *listing = SHELL("ls -l --full-time kept")->out;
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        PASSES(formatted("grep -qx old kept; test ! -e made; %s", scripts[i]));
        cr_assert_str_eq(SHELL("ls -l --full-time kept")->out, listing, "%s", scripts[i]);
        cr_assert(!file_exists("made") && !file_exists("moved"), "%s", scripts[i]);
    }
}

Test(worlds, a_target_with_no_descriptor_left_is_isolated_too)
{
    require_namespaces();
    assert_passes("--runs", "3", "--", target_path("worldly"), "remove", write_text("kept", ""));
    cr_assert(file_exists("kept"));
}

Test(worlds, a_static_program_started_by_descriptor_is_isolated_too)
{
    require_namespaces();
    write_text("kept", "");
    write_text("remove.c", "#include <unistd.h>\nint main(void) { return unlink(\"kept\"); }");
    assert_status(RUN("cc", "-static", "remove.c", "-o", "remove"), 0);
    PASSES(formatted("'%s' exec remove; true", target_path("worldly")));
    cr_assert(file_exists("kept"));
}

Test(worlds, a_lock_on_a_real_file_is_private)
{
    require_namespaces();
    const int fd = open(write_text("kept", ""), O_RDONLY | O_CLOEXEC);
    cr_assert_eq(flock(fd, LOCK_EX), 0);
    assert_passes("--runs", "3", "--", target_path("worldly"), "lock", "kept");
}

Test(worlds, ipc_objects_go_with_their_run)
{
    const key_t key = g_random_int_range(1, INT32_MAX);
    const char *name = formatted("/%d", key);
    const struct outcome *outcome =
        assert_passes("--runs", "40", "--jobs", "2", "--", target_path("worldly"), "ipc", name);
    assert_contains(outcome->err, "using one job");
    cr_assert(shmget(key, 0, 0) < 0 && mq_open(name, O_RDONLY) < 0);
}

Test(worlds, a_failure_that_comes_of_forking_is_no_finding)
{
    const char *const cases[][2] = {
        {"clock", ""}, {"flags", ""}, {"flags", "-"}, {"flags", write_text("kept", "")}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct outcome *outcome = assert_passes(
            "--runs", "12", "--jobs", "2", "--", target_path("worldly"), cases[i][0], cases[i][1]);
        cr_assert_eq(result_integer(outcome, "runs"), 12);
    }
    cr_assert(!file_exists("jostle-out"));
}

Test(worlds, memory_that_is_held_back_is_no_leak)
{
    assert_passes("--runs", "20", "--", target_path("worldly"), "leaks");
}

Test(worlds, an_unprivileged_user_is_isolated_too)
{
    require_namespaces();
    require_pass(
        INVOKE(.argv = WORDS("jostle", "run", "--json", "--runs", "4", "--", "mkdir", "made"),
               .unprivileged = true));
    cr_assert(!file_exists("made"));
}

Test(worlds, no_isolate_changes_real_files)
{
    assert_passes("--runs", "3", "--no-isolate", "--", "sh", "-c", "echo x >>log");
    cr_assert_str_eq(read_text("log"), "x\nx\nx\n");
}

Test(worlds, setup_and_check_share_their_runs_world)
{
    require_namespaces();
    assert_passes("--runs", "4", "--setup", "echo a >in", "--check", "cmp in out && grep -qx said",
                  "--", "sh", "-ec", "test ! -e out; cp in out; echo said");
    cr_assert(!file_exists("out"));
    assert_found("check", "--runs", "2", "--check", "test -e out", "--", "true");
    assert_refused(SEARCH("--check", "no-such-checker", "--", "true"), "no-such-checker");
    assert_refused(SEARCH("--setup", "echo no good; false", "--", "true"), "no good");
}

Test(worlds, setup_and_check_of_parallel_runs_do_not_meet_in_the_real_files)
{
    assert_passes("--runs", "30", "--jobs", "3", "--setup", "mkdir turn", "--check", "rmdir turn",
                  "--", "true");
}

Test(worlds, a_fixed_port_is_private)
{
    require_namespaces();
    int fd = -1;
    const char *taken = listen_on_loopback(&fd);
    assert_passes("--runs", "10", "--jobs", "2", "--", target_path("fixed_port"), taken);
    assert_found("exit", "--runs", "1", "--no-isolate", "--", target_path("fixed_port"), taken);
}

Test(worlds, a_server_outside_stays_in_reach)
{
    int server = -1, spare = -1;
    const char *outside = listen_on_loopback(&server), *own = listen_on_loopback(&spare);
    close(spare);
    const struct outcome *outcome =
        assert_passes("--runs", "8", "--jobs", "2", "--", target_path("fixed_port"), own, outside);
    assert_contains(outcome->err, "using one job");
}

Test(worlds, exit_statuses_and_output_can_be_judged)
{
    assert_passes("--runs", "2", "--ok-exit", "3", "--", "sh", "-c", "exit 3");
    assert_found("exit", "--runs", "2", "--ok-exit", "3", "--", "sh", "-c", "exit 4");
    assert_passes("--runs", "2", "--fail-on-output", "^bad", "--", "echo", "not bad");
    assert_found("check", "--runs", "2", "--fail-on-output", "^bad", "--", "printf",
                 "ok\\377\\nbad\\n");
}
