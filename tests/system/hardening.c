/* Whatever the target or the machine does, the verdict is right and nothing is left behind. */
#include "support/support.h"

#include <signal.h>
#include <sys/wait.h>

/* A copy of a program under a path of this test's own, by which its processes can be told. */
static const char *own_copy(const char *program)
{
    assert_status(RUN("cp", program, "own-target"), 0);
    return scratch_path("own-target");
}

static char *find_leftover(void)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *pid; (pid = g_dir_read_name(processes));) {
        g_autofree char *path = g_strdup_printf("/proc/%s/cmdline", pid);
        g_autofree char *words = NULL;
        gsize size = 0;
        const char *own = scratch_path("own-target");
        if (g_file_get_contents(path, &words, &size, NULL) && memmem(words, size, own, strlen(own)))
            return g_steal_pointer(&path);
    }
    g_autoptr(GDir) temporary = g_dir_open(scratch_path("tmp"), 0, NULL);
    return g_strdup(temporary ? g_dir_read_name(temporary) : NULL);
}

/* A keeper clears up after a command that was killed, which takes it a moment. */
static void assert_nothing_left(void)
{
    char *leftover = NULL;
    for (int try = 0; try < 1000 && (g_free(leftover), leftover = find_leftover()); try++)
        g_usleep(10000);
    cr_assert_null(leftover, "%s was left", leftover);
}

Test(hardening, unruly_targets_get_the_right_verdict)
{
    const char *program = own_copy(target_path("unruly"));
    for (const char *const *scenario = WORDS("close", "chdir", "user", "daemon", "group");
         *scenario; scenario++) {
        const struct outcome *found =
            assert_found("exit", "--runs", "100", "--", program, *scenario);
        assert_contains(found->err, "status 1");
        assert_replays(finding_of(found), 3);
        assert_passes("--runs", "30", "--", program, *scenario, "fixed");
        assert_nothing_left();
    }
}

Test(hardening, a_flood_keeps_its_head_and_tail)
{
    const char *script = formatted("%s flood fixed; exit 1", target_path("unruly"));
    const char *finding = finding_of(assert_found("exit", "--runs", "1", "--no-inject", "all",
                                                  "--no-shrink", "--", "sh", "-c", script));
    const char *saved = read_text(formatted("%s/finding.json", finding));
    assert_contains(saved, "first line");
    assert_contains(saved, "last line");
    cr_assert_lt(strlen(saved), 1U << 20);
}

Test(hardening, a_scribble_is_an_error_and_no_verdict)
{
    assert_refused(SEARCH("--", own_copy(target_path("unruly")), "scribble", "fixed"), "overwrote");
    assert_nothing_left();
}

Test(hardening, piped_input_reaches_every_run)
{
    const struct outcome *outcome = INVOKE(.argv = WORDS("jostle", "run", "--json", "--runs", "20",
                                                         "--", "grep", "-qx", "second"),
                                           .input = "first\nsecond\n");
    cr_assert_eq(result_integer(require_pass(outcome), "runs"), 20);
    require_pass(SHELL("(sleep 0.3; echo late) | jostle run --json --runs 3 -- grep -qx late"));
    /* Input that the target does not read is left for whoever comes next. */
    cr_assert_str_eq(SHELL("echo rest | (jostle run --runs 2 -- true; cat)")->out, "rest\n");
}

Test(hardening, low_limits_give_an_error)
{
    static const char *const limits[] = {"-v 200000", "-n 5", "-n 8", "-f 0"};
    const char *program = own_copy(target_path("unruly"));
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        const struct outcome *outcome = SHELL(
            formatted("ulimit %s; exec jostle run --runs 20 -- %s none fixed", limits[i], program));
        cr_assert(outcome->status == 0 || outcome->status == 125, "%s", outcome->description);
        assert_nothing_left();
    }
}

Test(hardening, a_full_disk_leaves_no_half_finding)
{
    const char *script = "mkdir out; mount -t tmpfs -o size=4k none out; echo >out/filler; "
                         "jostle run -- false; echo status $?; ls -A out";
    const struct outcome *outcome =
        RUN("unshare", "-rm", "sh", "-c",
            formatted("jostle() { command jostle \"$1\" --out out -- false; }; %s", script));
    if (!strstr(outcome->out, "status"))
        cr_skip_test("cannot mount a small file system here");
    cr_assert_str_eq(outcome->out, "status 125\nfiller\n", "%s", outcome->description);
    assert_contains(outcome->err, "No space");
}

Test(hardening, closed_streams_do_not_lose_the_finding)
{
    const char *program = own_copy(target_path("unruly"));
    SHELL(formatted("(jostle run --json --out piped -- %s none 2>&1 || echo $? >status) | true",
                    program));
    cr_assert_str_eq(read_text("status"), "1\n");
    assert_status(
        SHELL(formatted("jostle run --json --out closed -- %s none <&- >&- 2>&-", program)), 1);
    assert_status(SHELL("jostle replay piped/* || jostle replay closed/*"), 1);
    assert_nothing_left();
}

Test(hardening, two_searches_share_one_folder)
{
    const char *search =
        formatted("jostle run --seed 1 --jobs 1 -- %s none", target_path("unruly"));
    const struct outcome *outcome = SHELL(formatted(
        "%s & %s & wait; ls jostle-out | wc -l; jostle report jostle-out >&2", search, search));
    assert_status(outcome, 0);
    cr_assert_str_eq(outcome->out, "2\n");
}

static int signal_after(int signal, gulong microseconds, const char *const *argv)
{
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "TMPDIR", scratch_path("tmp"), true);
    environment = g_environ_setenv(environment, "XDG_CACHE_HOME", scratch_path("cache"), true);
    GPid pid = 0;
    int status = 0;
    cr_assert(g_spawn_async(scratch_path("."), (char **)argv, environment,
                            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                            &pid, NULL));
    g_usleep(microseconds);
    kill(pid, signal);
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Test(hardening, a_signal_ends_the_search_and_all_its_processes)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    const char *program = own_copy(target_path("unruly"));
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        const int status = signal_after(signals[i], 200000,
                                        WORDS(built_path("bin/jostle"), "run", "--time", "0", "--",
                                              program, "daemon", "fixed"));
        cr_assert_eq(status, 128 + signals[i]);
        assert_nothing_left();
    }
}

/* How many shared segments nobody has attached, once any that is just being made has had time. */
static long abandoned_segments(void)
{
    return strtol(SHELL("list() { awk '$7 == 0 { print $2 }' /proc/sysvipc/shm; }; "
                        "{ list; sleep 0.5; list; } | sort | uniq -d | wc -l")
                      ->out,
                  NULL, 10);
}

/* KILLS in the environment asks for more. */
Test(hardening, a_kill_at_any_moment_damages_nothing)
{
    const char *program = own_copy(target_path("unruly")), *wanted = g_getenv("KILLS");
    const long abandoned = abandoned_segments();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (long i = 0; i < (wanted ? strtol(wanted, NULL, 10) : 40); i++)
        signal_after(SIGKILL,
                     1UL << g_rand_int_range(random, 9, 17) |
                         (gulong)g_rand_int_range(random, 0, 4096),
                     WORDS(built_path("bin/jostle"), "run", "--", program, "daemon"));
    assert_nothing_left();
    cr_assert_leq(abandoned_segments(), abandoned);
    assert_status(
        SHELL("for finding in jostle-out/*; do test ! -e $finding || jostle report $finding; done"),
        0);
}
