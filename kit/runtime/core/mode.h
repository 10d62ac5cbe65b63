/* What differs between the two ways to run a target. In controlled mode (controlled.c) one thread
 * at a time has the turn. In free mode (free.h) threads run in parallel, and a lock stands in for
 * the turn while one is inside the runtime. The rest of the core is the same in both. */
#ifndef JOSTLE_MODE_H
#define JOSTLE_MODE_H

#include "state.h"

struct mode {
    /* Whether jostle decides which thread runs, and keeps the clock. */
    bool schedules;

    /* Returns when the thread has the turn: after it has passed the turn on or been created, and
     * after it has run without it. */
    void (*await_turn)(struct thread *self);
    void (*rejoin)(struct thread *self);
    /* The thread is about to unblock its signals, and about to go back to the target's code. */
    void (*unmasking)(struct thread *self);
    void (*leaving)(struct thread *self);
    /* See turn_bequeath. */
    uint32_t *(*bequeath)(struct thread *self);

    /* See schedule_point, schedule_spin and wait_block. The run has begun. */
    struct visit *(*point)(struct thread *self, const struct step *step, enum aspect aspect);
    void (*spin)(struct thread *self, uint64_t cost, uint32_t turns);
    enum wait_outcome (*block)(struct thread *self, struct wait *wait);

    /* Has the other threads of this process, or of all, record their stacks. */
    void (*capture_others)(struct thread *self, bool everywhere);
};

extern HIDDEN const struct mode controlled_mode, free_mode;

/* A copy of one of those, made when the program starts. */
extern HIDDEN struct mode mode;

#endif
