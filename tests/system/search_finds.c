/* Each known bug is found within a budget of runs and shrinks to a few interventions, and its fix
 * passes. Each budget is well above what these seeds need. */
#include "support/support.h"

enum { SEEDS = 3, MOST_INTERVENTIONS = 6 };

#define FINALIZER "finalizer:hook=fiber_scheduler_block,call=fiber_run_finalizers"

static void assert_short(const struct outcome *outcome, int64_t most)
{
    cr_assert_leq(result_integer(outcome, "interventions"), most, "%s", outcome->description);
}

static void check_case(const char *name, const char *kind, const char *injector, const char *runs)
{
    const char *program = built_path(formatted("repros/catalog/%s", name));
    for (int seed = 1; seed <= SEEDS; seed++)
        assert_short(assert_found(kind, "--seed", formatted("%d", seed), "--inject", injector,
                                  "--runs", runs, "--", program),
                     MOST_INTERVENTIONS);
    assert_passes("--inject", injector, "--runs", runs, "--", formatted("%s-fixed", program));
}

/* `delay` is on by default, so naming it adds nothing. */
#define CASE(name, kind, injector, runs)          \
    Test(search_finds, name)                      \
    {                                             \
        check_case(#name, kind, injector, #runs); \
    }

CASE(async_handle_freed_mid_send, "signal", "delay", 300)
CASE(barrier_trusts_one_wakeup, "signal", "delay", 50)
CASE(cond_stop_flag_unlocked, "deadlock", "delay", 500)
CASE(finalizer_reenters_queue, "deadlock", "all", 200)
CASE(freelist_aba, "signal", "delay", 300)
CASE(futex_epoch_sampled_late, "deadlock", "delay", 300)
CASE(idle_timeout_strands_job, "deadlock", "all", 1500)
CASE(lazy_table_plain_flag, "signal", "delay", 50)
CASE(lockfile_unlinked_under_waiter, "exit", "delay", 600)
CASE(pipe_byte_swallowed_flag_stuck, "deadlock", "delay", 150)
CASE(sem_wait_eintr_taken_as_done, "signal", "all", 100)
CASE(three_lock_cycle, "deadlock", "delay", 100)

Test(search_finds, the_fiber_pool_hangs_within_fifty_runs)
{
    const char *pool = built_path("repros/fiber-pool");
    for (int seed = 1; seed <= 10; seed++) {
        const bool shrinks = seed <= SEEDS;
        const struct outcome *found =
            assert_found("deadlock", "--seed", formatted("%d", seed), "--inject", FINALIZER,
                         "--runs", "50", shrinks ? "--shrink-time=20s" : "--no-shrink", "--", pool,
                         "--variant", seed % 2 ? "buggy" : "half-fixed");
        if (shrinks)
            assert_short(found, 2);
    }
    assert_passes("--inject", FINALIZER, "--runs", "500", "--", pool, "--variant", "fixed");
}

Test(search_finds, a_stall_breaks_the_load_gate)
{
    const char *gate = built_path("repros/load-gate");
    assert_short(assert_found("exit", "--inject", "stall", "--runs", "3000", "--", gate,
                              "--variant", "buggy"),
                 2);
    assert_passes("--inject", "stall", "--runs", "300", "--", gate, "--variant", "fixed");
}

Test(search_finds, the_task_ring_fails_within_a_few_hundred_runs)
{
    const char *ring = built_path("repros/task-ring");
    for (int seed = 1; seed <= SEEDS; seed++)
        assert_found(NULL, "--seed", formatted("%d", seed), "--no-shrink", "--runs", "300", "--",
                     ring, "--variant", "buggy");
    assert_passes("--runs", "300", "--", ring, "--variant", "fixed");
}
