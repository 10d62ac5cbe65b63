/* Threads that spin: when they give way, and how fast the clock runs meanwhile. */
#include "internal.h"

#include "runtime/base/upcalls.h"
#include "runtime/core/clock.h"
#include "runtime/core/guests.h"

enum {
    /* Rounds in which every thread only spins before a held one counts as being waited for. */
    SPIN_ROUNDS = 4,
    /* A loop that hands over the same work again and again can look like a spin for that long, but
     * blocks or changes something before this many. */
    PATIENT_SPIN_ROUNDS = 32,
    /* After this many idle turns a spin is taken to wait for the clock, which then runs
     * SPIN_SPEEDUP times too fast, and after LONG_SPIN 1 ms a turn. A bounded back-off stays below
     * the first, and no plausible delay loop reaches the second. */
    SHORT_SPIN = 2000,
    LONG_SPIN = 1000000,
    SPIN_SPEEDUP = 30,
    /* When all threads have spun for long, a switch at every turn would only cost real time. */
    LONG_SPIN_SWITCH_TURNS = 64,
    /* Well before that, idle workers need not take turns at every look. */
    BRIEF_SPIN = 64,
    BRIEF_SPIN_SWITCH_TURNS = 32,
    /* Looking at the outside takes system calls, so spinners do it only this often. */
    LOOK_AROUND_TURNS = 256
};

THREAD_STATE(bool, has_spun);

void schedule_note_write(void)
{
    scheduler->still_turns = 0;
}

bool schedule_take_spin(struct thread *self)
{
    const bool spun = *has_spun(self);
    *has_spun(self) = false;
    return spun;
}

uint64_t schedule_still_turns(void)
{
    return scheduler->still_turns;
}

static bool is_hold_waited_for(uint32_t rounds)
{
    return rounds >= SPIN_ROUNDS && world->held.length &&
           (rounds >= PATIENT_SPIN_ROUNDS ||
            shared->fired[holds_least()->hold].intervention.value < RANK_PATIENT);
}

static bool goes_on_spinning(uint32_t rounds)
{
    const struct thread *next = list_entry(world->runnable.first);
    return rounds > BRIEF_SPIN && scheduler->still_turns > BRIEF_SPIN &&
           scheduler->still_turns <= SHORT_SPIN &&
           scheduler->idle_turns % BRIEF_SPIN_SWITCH_TURNS != 0 && world->runnable.length == 1 &&
           record_of(next)->spinning && !world->held.length && !world->has_carriers &&
           edition_has(SINCE_MORE_THINNING);
}

bool schedule_count_spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    habits_count_turn(self);
    record_of(self)->spinning = true;
    *has_spun(self) = true;
    const uint64_t still = scheduler->still_turns += turns;
    if (still > LONG_SPIN || (still > SHORT_SPIN && scheduler->stalled))
        cost = MILLISECOND;
    else if (still > SHORT_SPIN)
        cost *= SPIN_SPEEDUP;
    /* Many turns at once must not leap over one deadline to the next. */
    const uint64_t until_deadline = time_until(clock_next_deadline());
    clock_advance(self, cost + least(cost * (turns - 1), until_deadline));
    const uint32_t rounds = ++scheduler->idle_turns / (world->runnable.length + 1);
    if (is_hold_waited_for(rounds) && !schedule_spin_runs_out(self))
        holds_release_least();
    else if (still > SHORT_SPIN && rounds > SHORT_SPIN && still % LONG_SPIN_SWITCH_TURNS != 0)
        return false;
    if (still % LOOK_AROUND_TURNS == 0)
        upcalls.all_spinning(carrier_of(self));
    if (world->has_carriers && !world->runnable.length)
        guests_admit_carriers(false);
    if (goes_on_spinning(rounds))
        return false;
    return world->runnable.length || (world->stranded.length && self->leave_carrier);
}

void schedule_controlled_spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    if (schedule_count_spin(self, cost, turns))
        schedule_go_last(self);
}
