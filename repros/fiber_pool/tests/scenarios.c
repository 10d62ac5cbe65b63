/*
 * The pool, one step at a time. Each job holds its worker until the test releases it, and no fiber
 * suspends until the workers have come to rest, so every scenario has one outcome. A hang is a
 * fiber that still waits when all work is complete.
 */
#include "../../common/each_variant.h"
#include "../runtime/event_loop.h"
#include "../runtime/finalizer.h"
#include "../worker_pool.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

enum job_name { OUTER, INNER, INNERMOST, BYSTANDER, JOB_COUNT };
enum fate { SKIPPED, INTERRUPTED, DONE };

struct job {
    sem_t gate;
    atomic_bool started;
    bool released, interrupted;
    bool returned; /* its call came back without an error */
    const struct fiber_error *error;
};

static const struct fiber_error stop = {"stop"};

static struct event_loop *loop;
static struct scheduler *scheduler;
static bool (*plain_block)(struct scheduler *, int64_t);
static struct worker_pool *pool;
static size_t worker_count;
static struct job jobs[JOB_COUNT];
static struct job *job_for_the_hook;
static struct fiber *fiber;

static void run_job(void *argument)
{
    struct job *job = argument;
    job->started = true;
    TEMP_FAILURE_RETRY(sem_wait(&job->gate));
}

static void open_gate(struct job *job)
{
    job->released = true;
    sem_post(&job->gate);
}

static void interrupt_job(void *argument)
{
    struct job *job = argument;
    job->interrupted = true;
    open_gate(job);
}

static void call_job(void *job)
{
    worker_pool_call(pool, (struct blocking_operation){run_job, interrupt_job, job});
}

static void call(void *argument)
{
    struct job *job = argument;
    job->error = fiber_protect(call_job, job);
    if (job->error)
        fiber_throw(job->error);
    job->returned = true;
}

static bool workers_are_at_rest(void)
{
    size_t held = 0;
    for (size_t name = 0; name < JOB_COUNT; name++)
        held += jobs[name].started && !jobs[name].released;
    const struct worker_pool_statistics now = worker_pool_statistics(pool);
    return now.calls - now.queue_length - now.completions == held &&
           (now.queue_length == 0 || held == worker_count);
}

static void await_rest(void)
{
    while (!workers_are_at_rest())
        sched_yield();
}

static bool block_at_rest(struct scheduler *own, int64_t timeout)
{
    struct job *job = job_for_the_hook;
    job_for_the_hook = NULL;
    if (job)
        call(job);
    await_rest();
    return plain_block(own, timeout);
}

static void set_up(enum variant variant, size_t workers)
{
    loop = event_loop_create();
    scheduler = event_loop_scheduler(loop);
    plain_block = scheduler->block;
    scheduler->block = block_at_rest;
    worker_count = workers;
    pool = worker_pool_create(scheduler, workers, variant);
    fiber_set_garbage_limit(1);
    for (size_t name = 0; name < JOB_COUNT; name++) {
        jobs[name] = (struct job){.started = false};
        sem_init(&jobs[name].gate, 0, 0);
    }
}

/* Gives a hung fiber the wakeups that it lost, so that it can end. */
static void tear_down(void)
{
    while (fiber && !fiber_finished(fiber)) {
        fiber_scheduler_unblock(scheduler, fiber);
        event_loop_run_ready(loop);
    }
    fiber = NULL;
    worker_pool_destroy(pool);
    event_loop_destroy(loop);
}

TestSuite(pool, .timeout = 60);

/* Starts the outer call, with a finalizer for each further level. */
static void start(size_t levels)
{
    for (size_t name = INNER; name < levels; name++)
        fiber_defer_finalizer(call, &jobs[name]);
    fiber = fiber_scheduler_fiber(scheduler, call, &jobs[OUTER]);
}

static void finish(enum job_name name)
{
    open_gate(&jobs[name]);
    await_rest();
    event_loop_run_ready(loop);
}

static void raise_stop(void)
{
    cr_assert_null(fiber_raise(fiber, &stop).error);
    event_loop_run_ready(loop);
}

static enum fate fate_of(enum job_name name)
{
    if (!jobs[name].started)
        return SKIPPED;
    return jobs[name].interrupted ? INTERRUPTED : DONE;
}

/* Also checks that the pool is drained, and that a fiber which ended left no wakeup over. */
static void conclude(bool hangs, size_t calls, size_t cancellations)
{
    const struct worker_pool_statistics statistics = worker_pool_statistics(pool);
    cr_assert_eq(statistics.calls, calls);
    cr_assert_eq(statistics.completions, calls);
    cr_assert_eq(statistics.cancellations, cancellations);
    cr_assert_eq(statistics.queue_length, 0);
    cr_assert_eq(!fiber_finished(fiber), hangs);
    cr_assert_eq(event_loop_pending_wakeups(fiber), 0);
    tear_down();
}

/* How a scenario ends in which the outer wakeup reached the wait for VICTIM. */
static void conclude_misdelivery(enum variant variant, enum job_name victim, enum fate when_buggy,
                                 size_t calls)
{
    cr_assert_eq(fate_of(OUTER), DONE);
    cr_assert_eq(fate_of(victim), variant == VARIANT_BUGGY ? when_buggy : DONE);
    cr_assert(jobs[victim].returned, "the call reports success either way");
    cr_assert_eq(jobs[OUTER].returned, variant == VARIANT_FIXED);
    conclude(variant != VARIANT_FIXED, calls, variant == VARIANT_BUGGY);
}

static void call_behind_a_bystander(void *job)
{
    fiber_scheduler_fiber(scheduler, call, &jobs[BYSTANDER]);
    call(job);
}

static void call_once_the_outer_is_complete(void *job)
{
    open_gate(&jobs[OUTER]);
    await_rest();
    cr_assert_eq(worker_pool_statistics(pool).completions, 1);
    call_behind_a_bystander(job);
}

TEST_EACH_VARIANT(pool, outer_completes_before_the_nested_call)
{
    set_up(variant, 1);
    fiber_defer_finalizer(call_once_the_outer_is_complete, &jobs[INNER]);
    start(1);
    event_loop_run_ready(loop);
    finish(BYSTANDER);
    finish(INNER);
    conclude_misdelivery(variant, INNER, SKIPPED, 3);
}

TEST_EACH_VARIANT(pool, outer_completes_while_the_nested_work_is_queued)
{
    set_up(variant, 1);
    fiber_defer_finalizer(call_behind_a_bystander, &jobs[INNER]);
    start(1);
    finish(OUTER);
    finish(BYSTANDER);
    finish(INNER);
    conclude_misdelivery(variant, INNER, SKIPPED, 3);
}

TEST_EACH_VARIANT(pool, outer_completes_and_the_nested_work_starts)
{
    set_up(variant, 1);
    start(2);
    finish(OUTER);
    finish(INNER);
    conclude_misdelivery(variant, INNER, INTERRUPTED, 2);
}

TEST_EACH_VARIANT(pool, nested_work_finishes_first)
{
    set_up(variant, 2);
    start(2);
    finish(INNER);
    cr_assert(jobs[INNER].returned && !jobs[OUTER].returned);
    finish(OUTER);
    cr_assert(fate_of(OUTER) == DONE && fate_of(INNER) == DONE);
    conclude(false, 2, 0);
}

static void nest_twice(enum variant variant, size_t workers, enum fate when_buggy)
{
    set_up(variant, workers);
    start(3);
    finish(OUTER);
    finish(INNER);
    finish(INNERMOST);
    cr_assert_eq(fate_of(INNER), DONE);
    conclude_misdelivery(variant, INNERMOST, when_buggy, 3);
}

TEST_EACH_VARIANT(pool, two_levels_on_one_worker)
{
    nest_twice(variant, 1, SKIPPED);
}

TEST_EACH_VARIANT(pool, two_levels_on_three_workers)
{
    nest_twice(variant, 3, INTERRUPTED);
}

/* The hook makes this nested call itself: a finalizer would swallow the error. */
TEST_EACH_VARIANT(pool, error_while_nested_cancels_and_drains_both)
{
    set_up(variant, 2);
    job_for_the_hook = &jobs[INNER];
    start(1);
    raise_stop();
    cr_assert(fate_of(OUTER) == INTERRUPTED && fate_of(INNER) == INTERRUPTED);
    cr_assert(jobs[OUTER].error == &stop && jobs[INNER].error == &stop);
    conclude(false, 2, 2);
}

TEST_EACH_VARIANT(pool, error_in_a_finalizer_is_discarded)
{
    set_up(variant, 2);
    start(2);
    raise_stop();
    cr_assert_eq(jobs[INNER].error, &stop);
    finish(OUTER);
    cr_assert(jobs[OUTER].returned && fate_of(OUTER) == DONE);
    conclude(false, 2, 1);
}

TEST_EACH_VARIANT(pool, stale_unblock)
{
    set_up(variant, 1);
    fiber = fiber_scheduler_fiber(scheduler, call_behind_a_bystander, &jobs[OUTER]);
    fiber_scheduler_unblock(scheduler, fiber);
    event_loop_run_ready(loop);
    finish(BYSTANDER);
    finish(OUTER);
    cr_assert(jobs[OUTER].returned);
    cr_assert_eq(fate_of(OUTER), variant == VARIANT_BUGGY ? SKIPPED : DONE);
    conclude(false, 2, variant == VARIANT_BUGGY);
}

TEST_EACH_VARIANT(pool, error_waits_for_queued_work_to_drain)
{
    set_up(variant, 1);
    fiber = fiber_scheduler_fiber(scheduler, call_behind_a_bystander, &jobs[OUTER]);
    raise_stop();
    raise_stop();
    cr_assert_not(fiber_finished(fiber));
    cr_assert_eq(worker_pool_statistics(pool).queue_length, 1);
    finish(BYSTANDER);
    cr_assert(fate_of(OUTER) == SKIPPED && jobs[OUTER].error == &stop);
    conclude(false, 2, 1);
}

TEST_EACH_VARIANT(pool, close_finishes_queued_work_and_refuses_more)
{
    set_up(variant, 1);
    fiber = fiber_scheduler_fiber(scheduler, call_behind_a_bystander, &jobs[OUTER]);
    open_gate(&jobs[BYSTANDER]);
    open_gate(&jobs[OUTER]);
    worker_pool_close(pool);
    fiber_scheduler_fiber(scheduler, call, &jobs[INNER]);
    cr_assert_eq(event_loop_run(loop), &worker_pool_error_closed);
    cr_assert(fate_of(OUTER) == DONE && fate_of(INNER) == SKIPPED);
    conclude(false, 2, 0);
}

Test(pool, call_needs_a_fiber)
{
    set_up(VARIANT_FIXED, 1);
    cr_assert_eq(fiber_protect(call, &jobs[OUTER]), &fiber_error_no_fiber);
    tear_down();
}

Test(pool, fixed_returns_a_borrowed_wakeup_when_it_leaves_by_an_error)
{
    set_up(VARIANT_FIXED, 2);
    start(2);
    finish(OUTER);
    raise_stop();
    cr_assert(jobs[INNER].error == &stop && jobs[OUTER].returned);
    conclude(false, 2, 1);
}

Test(pool, fixed_keeps_each_fibers_accounts_apart)
{
    set_up(VARIANT_FIXED, 3);
    struct fiber *other = fiber_scheduler_fiber(scheduler, call, &jobs[BYSTANDER]);
    start(2);
    open_gate(&jobs[BYSTANDER]);
    finish(OUTER);
    finish(INNER);
    cr_assert(fiber_finished(other));
    cr_assert_eq(event_loop_pending_wakeups(other), 0);
    conclude(false, 3, 0);
}

static void finish_in_order(const enum job_name order[3], size_t stale_step)
{
    set_up(VARIANT_FIXED, 3);
    start(3);
    for (size_t step = 0; step < 3; step++) {
        if (step == stale_step) {
            fiber_scheduler_unblock(scheduler, fiber);
            event_loop_run_ready(loop);
        }
        cr_assert_not(jobs[order[step]].returned);
        finish(order[step]);
    }
    conclude(false, 3, 0);
}

Test(pool, fixed_survives_every_order_with_a_stale_wake_anywhere)
{
    static const enum job_name orders[][3] = {{OUTER, INNER, INNERMOST}, {OUTER, INNERMOST, INNER},
                                              {INNER, OUTER, INNERMOST}, {INNER, INNERMOST, OUTER},
                                              {INNERMOST, OUTER, INNER}, {INNERMOST, INNER, OUTER}};
    for (size_t order = 0; order < sizeof orders / sizeof *orders; order++) {
        for (size_t stale_step = 0; stale_step <= 3; stale_step++)
            finish_in_order(orders[order], stale_step);
    }
}
