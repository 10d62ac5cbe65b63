#include "support/support.h"

static const char *catalog(const char *name)
{
    return built_path(formatted("repros/catalog/%s", name));
}

Test(free_mode, injectors_find_a_bug_and_pass_its_fix)
{
    assert_found("signal", "--mode", "free", "--runs", "300", "--",
                 catalog("barrier_trusts_one_wakeup"));
    assert_passes("--mode", "free", "--runs", "60", "--",
                  catalog("barrier_trusts_one_wakeup-fixed"));
}

Test(free_mode, a_deadlock_is_seen_with_its_stacks)
{
    const char *program = target_path("forgets_to_post");
    assert_contains(assert_found("deadlock", "--mode", "free", "--runs", "1", "--", program)->err,
                    "forgets_to_post.c");
    assert_passes("--mode", "free", "--runs", "2", "--", program, "fixed");
    assert_passes("--mode", "free", "--runs", "60", "--", catalog("cond_stop_flag_unlocked-fixed"));
}

Test(free_mode, processes_run_on_the_real_clock)
{
    const char *script =
        formatted("test $(date +%%s) -lt %" G_GINT64_FORMAT "; echo a | cat | grep -q a",
                  g_get_real_time() / G_USEC_PER_SEC + 1000);
    assert_passes("--mode", "free", "--runs", "5", "--", "sh", "-ec", script);
    assert_found("timeout", "--mode", "free", "--timeout", "200ms", "--", "sleep", "100");
}

static const struct outcome *preloaded(const char *options, const char *const *argv)
{
    return INVOKE(.argv = argv, .input = "in\n",
                  .env = WORDS(formatted("LD_PRELOAD=%s", built_path("lib/libjostle.so")),
                               formatted("JOSTLE_OPTIONS=%s", options)));
}

Test(free_mode, a_bare_preload_makes_one_real_run)
{
    const struct outcome *outcome = preloaded(
        "seed=7 inject=stall", WORDS("sh", "-c", "cat; echo x >>log; sleep 1000; echo err >&2"));
    assert_status(outcome, 0);
    cr_assert_str_eq(outcome->out, "in\n");
    assert_contains(outcome->err, "err\n");
    cr_assert_str_eq(read_text("log"), "x\n");
    assert_refused(preloaded("sede=7", WORDS("true")), "sede");
}

Test(free_mode, a_bare_preload_leaves_a_finding_that_replays)
{
    int status = 0;
    for (int seed = 1; seed < 40 && status == 0; seed++)
        status = preloaded(formatted("seed=%d", seed), WORDS(catalog("barrier_trusts_one_wakeup")))
                     ->status;
    cr_assert_eq(status, 128 + SIGABRT);
    assert_replays(g_strchomp((char *)SHELL("echo \"$PWD\"/jostle-out/*")->out), 10);
}
