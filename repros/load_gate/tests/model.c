#include "model.h"

#include "../../fiber_pool/runtime/fiber.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define NEVER INT64_MAX
#define STARVATION SECONDS(24 * 3600)

struct actor {
    struct gate_world world;
    struct model_waiter *waiter;
    enum variant variant;
    struct fiber *fiber;
    unsigned seed, jitters;
    int64_t due, mark_started, command_started;
};

static struct actor actors[MODEL_MOST_WAITERS];
static size_t actor_count;
static int64_t clock_now;

static void pass_time(struct gate_world *world, int64_t duration)
{
    ((struct actor *)world)->due = clock_now + duration;
    fiber_yield(NULL);
}

/* Every step lets the others act first. */
static struct actor *begin_step(struct gate_world *world)
{
    struct actor *actor = (struct actor *)world;
    const bool stalls = actor->waiter->stall_seed && rand_r(&actor->seed) % 4 == 0;
    pass_time(world, stalls ? SECONDS(rand_r(&actor->seed) % 20) : 0);
    return actor;
}

static int64_t now(struct gate_world *world)
{
    begin_step(world);
    return clock_now;
}

static int64_t draw_jitter(struct gate_world *world)
{
    struct actor *actor = (struct actor *)world;
    if (actor->jitters++ == 0)
        return actor->waiter->first_jitter;
    return GATE_LEAST_JITTER + SECONDS(rand_r(&actor->seed) % 45);
}

static struct waiter describe(const struct actor *actor)
{
    const int64_t opened =
        actor->mark_started < actor->command_started ? actor->mark_started : actor->command_started;
    return (struct waiter){actor->waiter->pid, actor->waiter->arrival, opened != NEVER, opened};
}

/* Like a walk through /proc, this reads one rival at a time. */
static struct view look(struct gate_world *world)
{
    const struct actor *self = (struct actor *)world;
    struct view view = {describe(self), allocate(actor_count, sizeof *view.rivals), 0};
    for (const struct actor *rival = actors; rival < actors + actor_count; rival++) {
        begin_step(world);
        if (rival != self && rival->waiter->arrival <= clock_now && !fiber_finished(rival->fiber))
            view.rivals[view.rival_count++] = describe(rival);
    }
    return view;
}

static void start_mark(struct gate_world *world)
{
    struct actor *actor = begin_step(world);
    if (actor->waiter->marks++ == 0)
        pass_time(world, actor->waiter->stall);
    actor->mark_started = clock_now;
}

static void stop_mark(struct gate_world *world)
{
    begin_step(world)->mark_started = NEVER;
}

static void start_command(struct gate_world *world)
{
    struct actor *actor = begin_step(world);
    actor->waiter->command_started = actor->command_started = clock_now;
}

static int await_command(struct gate_world *world)
{
    const int64_t left = begin_step(world)->command_started + MODEL_COMMAND_DURATION - clock_now;
    pass_time(world, left > 0 ? left : 0);
    return 0;
}

static void *run_actor(void *argument)
{
    struct actor *actor = argument;
    gate_run(&actor->world, actor->variant);
    actor->due = NEVER;
    return NULL;
}

/* Gives one step to each actor that is due. Returns when the next is due. */
static int64_t take_round(void)
{
    int64_t next = NEVER;
    for (struct actor *actor = actors; actor < actors + actor_count; actor++) {
        if (actor->due <= clock_now)
            fiber_resume(actor->fiber, actor);
        if (actor->due < next)
            next = actor->due;
    }
    return next;
}

bool model_overlaps(enum variant variant, struct model_waiter *waiters, size_t count)
{
    actor_count = count;
    for (size_t index = 0; index < count; index++) {
        actors[index] = (struct actor){
            .world = {now, pass_time, draw_jitter, look, start_mark, stop_mark, start_command,
                      await_command},
            .waiter = &waiters[index],
            .variant = variant,
            .fiber = fiber_create(run_actor, NULL),
            .seed = waiters[index].stall_seed + waiters[index].pid,
            .due = waiters[index].arrival,
            .mark_started = NEVER,
            .command_started = NEVER,
        };
    }
    for (clock_now = 0; clock_now < STARVATION;)
        clock_now = take_round();
    cr_assert_eq(clock_now, NEVER, "a waiter never got its turn");

    bool overlaps = false;
    for (size_t index = 0; index < count; index++) {
        fiber_destroy(actors[index].fiber);
        for (size_t other = 0; other < index; other++)
            overlaps |= llabs(waiters[index].command_started - waiters[other].command_started) <
                        MODEL_COMMAND_DURATION;
    }
    return overlaps;
}
