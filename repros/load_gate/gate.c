#include "gate.h"

#include <stdlib.h>

/* Queueing orders most waiters. Two whose pid order and start order disagree wait on neither. */
static bool must_queue_behind(const struct waiter *self, const struct waiter *rival)
{
    return rival->marked ||
           (rival->pid < self->pid && rival->started <= self->started + GATE_TOLERANCE);
}

static bool looks_free(struct gate_world *world)
{
    const struct view view = world->look(world);
    bool is_free = true;
    for (size_t index = 0; index < view.rival_count; index++)
        is_free &= !must_queue_behind(&view.self, &view.rivals[index]);
    free(view.rivals);
    return is_free;
}

/* Returns the moment of the re-check that found the gate still free. */
static int64_t await_free_gate(struct gate_world *world)
{
    for (;; world->sleep(world, GATE_POLL)) {
        if (!looks_free(world))
            continue;
        world->sleep(world, world->draw_jitter(world));
        const int64_t rechecked = world->now(world);
        if (looks_free(world))
            return rechecked;
    }
}

/*
 * The timed variants: pause, then give way to a lower pid that opened recently. Both assume that a
 * rival which passed its re-check has its mark up before the pause ends.
 */
static bool wins_by_timing(struct gate_world *world, enum variant variant, int64_t rechecked)
{
    world->sleep(world, GATE_PAUSE);
    const struct view view = world->look(world);
    const int64_t now = world->now(world);
    /* The bug: measuring back from the look assumes that the re-check was just one pause ago. */
    const int64_t window =
        (variant == VARIANT_BUGGY ? GATE_PAUSE : now - rechecked) + GATE_TOLERANCE;
    bool wins = true;
    for (size_t index = 0; index < view.rival_count; index++) {
        const struct waiter *rival = &view.rivals[index];
        if (rival->marked && rival->pid < view.self.pid && now - rival->opened <= window)
            wins = false;
    }
    free(view.rivals);
    return wins;
}

/*
 * The fix, which is Burns's mutual exclusion with a child for a flag. Of two marked waiters, the
 * later to look sees the other, and nobody runs until a look shows no marked rival.
 */
static bool wins_by_marks(struct gate_world *world)
{
    for (;; world->sleep(world, GATE_PAUSE)) {
        const struct view view = world->look(world);
        bool lower_marked = false, higher_marked = false;
        for (size_t index = 0; index < view.rival_count; index++) {
            const struct waiter *rival = &view.rivals[index];
            lower_marked |= rival->marked && rival->pid < view.self.pid;
            higher_marked |= rival->marked && rival->pid > view.self.pid;
        }
        free(view.rivals);
        if (lower_marked || !higher_marked)
            return !lower_marked;
    }
}

static bool may_run(struct gate_world *world, enum variant variant, int64_t rechecked,
                    unsigned stand_backs)
{
    if (variant == VARIANT_FIXED)
        return wins_by_marks(world);
    return wins_by_timing(world, variant, rechecked) || stand_backs == GATE_MOST_STAND_BACKS;
}

int gate_run(struct gate_world *world, enum variant variant)
{
    for (unsigned stand_backs = 0;; stand_backs++) {
        const int64_t rechecked = await_free_gate(world);
        world->start_mark(world);
        if (may_run(world, variant, rechecked, stand_backs))
            break;
        world->stop_mark(world);
    }
    /* In this order, so that the waiter is never without a child. */
    world->start_command(world);
    world->stop_mark(world);
    return world->await_command(world);
}
