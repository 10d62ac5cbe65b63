/* What the files that implement scheduler.h share. For the thread that has the turn, inside the
 * runtime. */
#ifndef JOSTLE_SCHEDULING_INTERNAL_H
#define JOSTLE_SCHEDULING_INTERNAL_H

#include "runtime/core/scheduler.h"

enum {
    /* Long enough that small programs never meet it, and so keep their occurrences. */
    QUANTUM_STEPS = 10000,
    /* Less than a step takes on any machine, so that no timeout fires early for being under us. */
    STEP_NANOSECONDS = 2
};

struct scheduler {
    bool must_switch;
    uint32_t quantum;     /* steps of the running thread since it was picked */
    uint32_t idle_turns;  /* turns given up by spinning since anything else happened */
    uint64_t still_turns; /* the same since memory was last written */
    uint64_t extra_work;  /* in work_done, beyond the logged steps */
    uint64_t stall_work;  /* work_done when the latest stall began */
    uint64_t unlogged;    /* calls of schedule_unlogged_work since the step below */
    uint64_t unlogged_step;
    uint64_t hidden_step;
    uint32_t hidden_calls;    /* since that step */
    uint32_t stalled;         /* threads that an injector has stopped, until their time is up */
    uint32_t holds_run_out;   /* that ended only because they had lasted too long */
    uint32_t named_by_picker; /* index of the thread that its latest switch was to */
    uint32_t busy_picks;      /* how often the turn has gone to a thread that was not spinning */
    uint64_t until_bits;      /* a Bloom filter of the places that end the current holds */
};

extern HIDDEN struct scheduler *scheduler;

void queue_put_first(struct thread *thread);

/* Passes the turn on, and returns when it comes back. The caller has put itself in some queue. */
void queue_run_others(struct thread *self);

/* Puts the thread that a switch names first. False if that changes nothing. */
bool queue_take_switch(const struct fired *choice, bool leaving);

/* Carries out a switch or a hold. False if the thread just goes on. */
bool queue_intervene(struct thread *self, const struct fired *choice);

/* Moves the thread among the held ones, as `choice` asks. */
void holds_begin(struct thread *self, const struct fired *choice);

/* The held thread of the lowest rank. There must be one. */
struct thread *holds_least(void);
void holds_release_least(void);
void holds_release_at(const struct visit *visit);
void holds_release_overdue(void);

/* The thread spins for a turn, and is not yet marked as spinning for it; or it is about to block.
 */
void habits_count_turn(struct thread *self);
void habits_note_block(struct thread *self, const struct step *step);

/* Logs the taking of the locks that the thread holds unlogged. */
void hot_locks_log(struct thread *self);

/* The two halves of a point, between which others may run: counting it, and logging it. */
struct visit *points_arrive(struct thread *self, const struct step *step, enum aspect aspect);
void points_depart(struct thread *self, const struct step *step, const struct visit *visit);

#endif
