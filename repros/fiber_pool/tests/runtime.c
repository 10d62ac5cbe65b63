#include "../../common/system.h"
#include "../runtime/event_loop.h"
#include "../runtime/finalizer.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static const struct fiber_error stop = {"stop"};

static struct event_loop *loop;
static struct scheduler *scheduler;
static char trace[32];
static int channel[2];

static void note(void *text)
{
    strncat(trace, text, sizeof trace - strlen(trace) - 1);
}

static void throw_stop(void *unused)
{
    (void)unused;
    fiber_throw(&stop);
}

TestSuite(fiber, .timeout = 60);

static void *echo_twice(void *value)
{
    note(value);
    note(fiber_yield("yielded"));
    return "returned";
}

Test(fiber, values_pass_both_ways_and_a_finished_fiber_cannot_resume)
{
    struct fiber *fiber = fiber_create(echo_twice, NULL);
    cr_assert_str_eq(fiber_resume(fiber, "a").value, "yielded");
    cr_assert_not(fiber_finished(fiber));
    cr_assert_str_eq(fiber_resume(fiber, "b").value, "returned");
    cr_assert_str_eq(trace, "ab");
    cr_assert_eq(fiber_resume(fiber, NULL).error, &fiber_error_finished);
    fiber_destroy(fiber);
}

static void yield(void *value)
{
    fiber_yield(value);
    note("!");
}

static void yield_with_clean_up(void *unused)
{
    (void)unused;
    fiber_ensure(yield, note, "inner ");
}

static void *yield_with_two_clean_ups(void *value)
{
    fiber_ensure(yield_with_clean_up, note, "outer");
    return value;
}

Test(fiber, a_raised_error_unwinds_through_the_clean_up_handlers)
{
    struct fiber *fiber = fiber_create(yield_with_two_clean_ups, NULL);
    fiber_resume(fiber, NULL);
    cr_assert_eq(fiber_raise(fiber, &stop).error, &stop);
    cr_assert_str_eq(trace, "inner outer");
    cr_assert(fiber_finished(fiber));
    fiber_destroy(fiber);
}

Test(fiber, an_error_raised_before_the_start_skips_the_body)
{
    struct fiber *fiber = fiber_create(echo_twice, NULL);
    cr_assert_eq(fiber_raise(fiber, &stop).error, &stop);
    cr_assert_str_empty(trace);
    fiber_destroy(fiber);
}

static void *resume_self(void *value)
{
    cr_assert_eq(fiber_resume(fiber_current(), NULL).error, &fiber_error_running);
    return value;
}

Test(fiber, a_running_fiber_cannot_resume_and_a_thread_cannot_yield)
{
    struct fiber *fiber = fiber_create(resume_self, NULL);
    cr_assert_str_eq(fiber_resume(fiber, "ended").value, "ended");
    cr_assert_eq(fiber_protect(yield, NULL), &fiber_error_no_fiber);
    fiber_destroy(fiber);
}

static void create_loop(void)
{
    loop = event_loop_create();
    scheduler = event_loop_scheduler(loop);
    cr_assert_eq(pipe(channel), 0);
}

static void destroy_loop(void)
{
    event_loop_destroy(loop);
}

TestSuite(scheduler, .init = create_loop, .fini = destroy_loop, .timeout = 60);

static void block_for_ever(void *text)
{
    cr_assert(fiber_scheduler_block(scheduler, NO_TIMEOUT));
    note(text);
}

static void *unblock_from_a_thread(void *fiber)
{
    fiber_scheduler_unblock(scheduler, fiber);
    return NULL;
}

Test(scheduler, any_thread_can_unblock)
{
    pthread_t thread;
    struct fiber *fiber = fiber_scheduler_fiber(scheduler, block_for_ever, "woken");
    event_loop_run_ready(loop);
    cr_assert_str_empty(trace);
    cr_assert_eq(pthread_create(&thread, NULL, unblock_from_a_thread, fiber), 0);
    cr_assert_null(event_loop_run(loop));
    pthread_join(thread, NULL);
    cr_assert_str_eq(trace, "woken");
}

static void sleep_then_block_twice(void *text)
{
    const int64_t duration = 2 * NANOSECONDS_PER_MILLISECOND, start = monotonic_nanoseconds();
    fiber_scheduler_unblock(scheduler, fiber_current());
    fiber_scheduler_kernel_sleep(scheduler, duration);
    cr_assert(fiber_scheduler_block(scheduler, duration), "the sleep left the wakeup alone");
    cr_assert_not(fiber_scheduler_block(scheduler, duration));
    cr_assert_geq(monotonic_nanoseconds() - start, 2 * duration);
    note(text);
}

Test(scheduler, a_wakeup_serves_one_block_and_the_next_times_out)
{
    fiber_scheduler_fiber(scheduler, sleep_then_block_twice, "done");
    cr_assert_null(event_loop_run(loop));
    cr_assert_str_eq(trace, "done");
}

static void await_input(void *text)
{
    cr_assert_eq(fiber_scheduler_io_wait(scheduler, channel[0], EPOLLIN, 0), 0);
    cr_assert_eq(fiber_scheduler_io_wait(scheduler, channel[0], EPOLLIN, NO_TIMEOUT), EPOLLIN);
    note(text);
}

Test(scheduler, io_wait_times_out_and_reports_events_and_lets_go_after_an_error)
{
    fiber_raise(fiber_scheduler_fiber(scheduler, await_input, "stopped"), &stop);
    fiber_scheduler_fiber(scheduler, await_input, "readable");
    event_loop_run_ready(loop);
    cr_assert_str_empty(trace);
    cr_assert(write_fully(channel[1], "x", 1));
    cr_assert_eq(event_loop_run(loop), &stop);
    cr_assert_str_eq(trace, "readable");
}

Test(scheduler, only_its_own_fibers_can_wait)
{
    cr_assert_eq(fiber_protect(block_for_ever, ""), &event_loop_error_foreign_fiber);
}

static void run_finalizers_again(void *text)
{
    fiber_run_finalizers();
    note(text);
}

Test(scheduler, block_runs_due_finalizers_once_and_discards_their_errors)
{
    fiber_set_garbage_limit(3);
    fiber_defer_finalizer(run_finalizers_again, "a");
    fiber_defer_finalizer(throw_stop, NULL);
    struct fiber *first = fiber_scheduler_fiber(scheduler, block_for_ever, "1");
    cr_assert_str_empty(trace);
    fiber_defer_finalizer(note, "b");
    struct fiber *second = fiber_scheduler_fiber(scheduler, block_for_ever, "2");
    cr_assert_str_eq(trace, "ba");
    fiber_scheduler_unblock(scheduler, first);
    fiber_scheduler_unblock(scheduler, second);
    cr_assert_null(event_loop_run(loop));
    cr_assert_str_eq(trace, "ba12");
}
