#include "stage.h"

#include "runtime/core/visits.h"

TestSuite(scheduler, .init = stage_start, .timeout = 60);

enum { FIRST = 0x10, SECOND_SITE = 0x20 };

static void pass_two_points(struct thread *self)
{
    stage_point(self, FIRST);
    stage_point(self, SECOND_SITE);
}

Test(scheduler, threads_run_to_their_ends_in_the_order_queued)
{
    stage_spawn(pass_two_points);
    stage_spawn(pass_two_points);
    pass_two_points(this_thread);
    cr_assert_str_eq(stage_finish(), "aabbcc");
    cr_assert_eq(shared->totals.fired, 0);
}

Test(scheduler, a_switch_puts_the_named_thread_first_and_this_one_last)
{
    const struct thread *b = stage_spawn(pass_two_points);
    stage_spawn(pass_two_points);
    const struct thread *d = stage_spawn(pass_two_points);
    stage_plan((struct intervention){
        stage_place(b, SECOND_SITE, 1), {.site = SITE_NONE}, ACTION_SWITCH, record_of(d)->id});
    cr_assert_str_eq(stage_finish(), "bddccb");
    cr_assert_eq(shared->totals.fired, 1);
}

Test(scheduler, a_held_thread_runs_as_soon_as_its_place_has_been_passed)
{
    const struct thread *b = stage_spawn(pass_two_points), *c = stage_spawn(pass_two_points);
    stage_spawn(pass_two_points);
    stage_plan(
        (struct intervention){stage_place(b, FIRST, 1), stage_place(c, FIRST, 1), ACTION_HOLD, 0});
    cr_assert_str_eq(stage_finish(), "cbbddc");
}

Test(scheduler, a_hold_ends_when_all_others_wait_and_takes_no_time)
{
    stage_spawn(pass_two_points);
    stage_plan((struct intervention){
        stage_place(this_thread, FIRST, 1), {.site = SITE_NONE}, ACTION_HOLD, 0});
    pass_two_points(this_thread);
    cr_assert_lt(now(), MICROSECOND);
    cr_assert_str_eq(stage_finish(), "bbaa");
}

static bool done;

static void finish(struct thread *self)
{
    stage_mark(self);
    done = true;
}

Test(scheduler, a_busy_thread_loses_the_turn_after_a_quantum)
{
    stage_spawn(finish);
    unsigned points = 0;
    for (; !done; points++)
        stage_point(this_thread, FIRST);
    /* Saved schedules depend on it. */
    cr_assert_eq(points, 10001);
}

Test(scheduler, a_spinning_thread_gives_way_at_once)
{
    stage_spawn(finish);
    schedule_give_way(this_thread, 1);
    cr_assert(done);
}

Test(scheduler, endless_work_with_no_point_lets_others_run)
{
    stage_spawn(finish);
    for (unsigned calls = 0; calls < 1000000 && !done; calls++)
        schedule_unlogged_work(this_thread);
    cr_assert(done);
}

static void pass_one_point(struct thread *self)
{
    stage_point(self, FIRST);
}

Test(scheduler, a_thread_that_ended_long_ago_gives_up_its_record)
{
    const struct thread *old = stage_spawn(pass_one_point);
    const uint32_t id = record_of(old)->id;
    stage_finish();
    shared->totals.steps += MAX_EVENTS;
    shared->totals.threads = MAX_THREADS;
    visits_make_room_for_thread();
    struct thread *young = thread_new(this_thread, 0);
    cr_assert(young == old && record_of(young)->id != id);
    cr_assert_eq(visit_count(young, site_make(1, ASPECT_BEFORE, FIRST), OP_NONE)->count, 1);
}
