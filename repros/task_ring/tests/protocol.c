/* One thread plays the dispatcher and a late worker, so each interleaving is exact. */
#include "../ring.h"

#include <criterion/criterion.h>

static struct ring ring;
static unsigned runs[RING_SIZE];

static void count_run(void *context, size_t start, size_t end)
{
    (void)context, (void)end;
    runs[start]++;
}

static void fill(uint64_t first, uint32_t count)
{
    for (size_t task = 0; task < count; task++) {
        runs[task] = 0;
        *ring_slot(&ring, first + task) = (struct task){count_run, NULL, task, task + 1};
    }
}

static void publish_buggy(uint32_t count)
{
    fill(0, count);
    ring_reset_tickets(&ring, count);
    ring_set_pending(&ring, count);
}

static void drain_buggy(void)
{
    for (uint32_t ticket; ring_ticket_is_valid(&ring, ticket = ring_draw_ticket(&ring));)
        ring_run(&ring, ticket);
}

static void publish_fixed(uint32_t count)
{
    fill(ring_window_start(&ring), count);
    ring_publish_window(&ring, count);
}

static void drain_fixed(void)
{
    for (uint64_t ticket = ring_next_ticket(&ring); ring_claim(&ring, &ticket); ticket++)
        ring_run(&ring, ticket);
}

static void assert_each_ran_once(uint32_t count)
{
    for (size_t task = 0; task < count; task++)
        cr_assert_eq(runs[task], 1, "task %zu ran %u times", task, runs[task]);
    cr_assert(ring_is_finished(&ring));
}

/* A worker draws ticket 2 past the end of a dispatch of one, and runs it in a dispatch of four. */
static void run_a_stale_ticket(void)
{
    publish_buggy(1);
    drain_buggy();
    assert_each_ran_once(1);
    const uint32_t stale = ring_draw_ticket(&ring);
    cr_assert_not(ring_ticket_is_valid(&ring, stale));
    publish_buggy(4);
    cr_assert(ring_ticket_is_valid(&ring, stale));
    ring_run(&ring, stale);
}

Test(protocol, buggy_runs_a_task_twice_and_opens_the_barrier_early)
{
    run_a_stale_ticket();
    const uint32_t held_by_another_worker = ring_draw_ticket(&ring);
    drain_buggy();
    cr_assert_eq(runs[2], 2);
    cr_assert_eq(runs[held_by_another_worker], 0);
    cr_assert(ring_is_finished(&ring));
}

Test(protocol, buggy_counts_past_zero_and_never_opens_the_barrier)
{
    run_a_stale_ticket();
    drain_buggy();
    cr_assert_eq(ring.pending, UINT32_MAX);
}

Test(protocol, buggy_loses_decrements_made_before_pending_is_stored)
{
    fill(0, 4);
    ring_reset_tickets(&ring, 4);
    ring_run(&ring, ring_draw_ticket(&ring));
    ring_set_pending(&ring, 4);
    drain_buggy();
    cr_assert(runs[0] == 1 && runs[1] == 1 && runs[2] == 1 && runs[3] == 1);
    cr_assert_eq(ring.pending, 1);
}

Test(protocol, fixed_gives_a_late_worker_a_task_of_its_own)
{
    publish_fixed(1);
    uint64_t stale = ring_next_ticket(&ring);
    drain_fixed();
    publish_fixed(4);
    cr_assert(ring_claim(&ring, &stale));
    cr_assert_eq(stale, 1);
    drain_fixed();
    cr_assert_not(ring_is_finished(&ring));
    ring_run(&ring, stale);
    assert_each_ran_once(4);
}

Test(protocol, fixed_offers_nothing_until_the_limit_moves)
{
    publish_fixed(1);
    drain_fixed();
    fill(ring_window_start(&ring), 4);
    ring_set_pending(&ring, 4);
    uint64_t ticket = ring_next_ticket(&ring);
    cr_assert_not(ring_claim(&ring, &ticket));
    cr_assert_eq(ring.task_claim, ring.task_limit);
}

Test(protocol, fixed_wraps_around_the_ring_and_past_32_bits)
{
    ring.task_claim = ring.task_limit = UINT32_MAX - 100;
    for (uint32_t count = 1; count <= RING_SIZE; count++) {
        publish_fixed(count);
        drain_fixed();
        assert_each_ran_once(count);
    }
    cr_assert_gt(ring.task_limit, UINT32_MAX);
}
