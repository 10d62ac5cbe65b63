#include "../../common/each_variant.h"
#include "model.h"

#include <stdlib.h>

#define HAIR NANOSECONDS_PER_MILLISECOND

enum { HIGHER, LOWER };

TestSuite(window, .timeout = 60);

/* The pair that waits on neither: the lower pid starts later, and both re-check at 25 s. */
static void arrange_pair(struct model_waiter pair[2])
{
    pair[HIGHER] = (struct model_waiter){.pid = 30000, .first_jitter = SECONDS(25)};
    pair[LOWER] =
        (struct model_waiter){.pid = 300, .arrival = SECONDS(5), .first_jitter = SECONDS(20)};
}

static bool stall_breaks(enum variant variant, size_t who, int64_t stall)
{
    struct model_waiter pair[2];
    arrange_pair(pair);
    pair[who].stall = stall;
    return model_overlaps(variant, pair, 2);
}

TEST_EACH_VARIANT(window, without_a_stall_the_higher_pid_stands_back)
{
    struct model_waiter pair[2];
    arrange_pair(pair);
    cr_assert_not(model_overlaps(variant, pair, 2));
    cr_assert_eq(pair[LOWER].command_started, SECONDS(27));
    cr_assert(pair[LOWER].marks == 1 && pair[HIGHER].marks == 2);
}

/* The bound is not the tolerance alone, because stopping its mark resets the rival's age. */
TEST_EACH_VARIANT(window, the_higher_pid_may_stall_for_four_seconds)
{
    for (int64_t stall = 0; stall <= SECONDS(4); stall += SECONDS(0.25))
        cr_assert_not(stall_breaks(variant, HIGHER, stall));
    cr_assert_eq(stall_breaks(variant, HIGHER, SECONDS(4) + HAIR), variant == VARIANT_BUGGY);
    cr_assert_eq(stall_breaks(variant, HIGHER, SECONDS(30)), variant == VARIANT_BUGGY);
}

TEST_EACH_VARIANT(window, the_lower_pid_may_stall_for_two_seconds)
{
    for (int64_t stall = 0; stall < SECONDS(2); stall += SECONDS(0.25))
        cr_assert_not(stall_breaks(variant, LOWER, stall));
    cr_assert_not(stall_breaks(variant, LOWER, SECONDS(2) - HAIR));
    cr_assert_eq(stall_breaks(variant, LOWER, SECONDS(2) + HAIR), variant != VARIANT_FIXED);
    cr_assert_eq(stall_breaks(variant, LOWER, SECONDS(30)), variant != VARIANT_FIXED);
}

/* Returns whether the higher pid, whose jitter ends first, still ran second. */
static bool higher_pid_queues(enum variant variant, int64_t lower_arrival)
{
    struct model_waiter pair[2];
    arrange_pair(pair);
    pair[LOWER].arrival = lower_arrival;
    pair[LOWER].first_jitter = GATE_MOST_JITTER;
    cr_assert_not(model_overlaps(variant, pair, 2));
    return pair[HIGHER].command_started > pair[LOWER].command_started;
}

TEST_EACH_VARIANT(window, a_waiter_queues_behind_a_lower_pid_within_the_tolerance)
{
    cr_assert(higher_pid_queues(variant, 0));
    cr_assert(higher_pid_queues(variant, SECONDS(2)));
    cr_assert_not(higher_pid_queues(variant, SECONDS(2) + HAIR));
}

TEST_EACH_VARIANT(window, only_the_fix_survives_random_stalls_among_four_waiters)
{
    unsigned overlaps = 0;
    for (unsigned seed = 1, state = 1; seed <= 300; seed++) {
        struct model_waiter waiters[MODEL_MOST_WAITERS];
        for (uint32_t index = 0; index < MODEL_MOST_WAITERS; index++) {
            waiters[index] = (struct model_waiter){
                .pid = (uint32_t)rand_r(&state) % 1000 * MODEL_MOST_WAITERS + index,
                .arrival = SECONDS(rand_r(&state) % 20),
                .first_jitter = SECONDS(15 + rand_r(&state) % 10),
                .stall_seed = seed,
            };
        }
        overlaps += model_overlaps(variant, waiters, MODEL_MOST_WAITERS);
    }
    cr_assert_eq(overlaps == 0, variant == VARIANT_FIXED, "%u runs overlapped", overlaps);
}

/* A world in which a lower pid opens together with each of this waiter's first ten marks. */
struct contest {
    struct gate_world world;
    unsigned marks;
    bool marked;
};

static int64_t no_time(struct gate_world *world)
{
    (void)world;
    return 0;
}

static void no_sleep(struct gate_world *world, int64_t duration)
{
    (void)world, (void)duration;
}

static struct view see_rival(struct gate_world *world)
{
    const struct contest *contest = (struct contest *)world;
    const struct view view = {.self = {.pid = 2},
                              .rivals = allocate(1, sizeof *view.rivals),
                              .rival_count = contest->marked && contest->marks <= 10};
    view.rivals[0] = (struct waiter){.pid = 1, .marked = true};
    return view;
}

static void toggle_mark(struct gate_world *world)
{
    struct contest *contest = (struct contest *)world;
    contest->marked = !contest->marked;
    contest->marks += contest->marked;
}

static void require_mark(struct gate_world *world)
{
    cr_assert(((struct contest *)world)->marked, "the command starts before the mark stops");
}

static int count_stand_backs(struct gate_world *world)
{
    return (int)((struct contest *)world)->marks - 1;
}

TEST_EACH_VARIANT(window, only_the_fix_stands_back_more_than_three_times)
{
    struct contest contest = {.world = {no_time, no_sleep, no_time, see_rival, toggle_mark,
                                        toggle_mark, require_mark, count_stand_backs}};
    cr_assert_eq(gate_run(&contest.world, variant), variant == VARIANT_FIXED ? 10 : 3);
}
