/* Threads that spin for a while and then go to sleep, as idle workers do. A spin usually shows that
 * a held thread is waited for. One that has run out by itself before does not, and the races of
 * going to sleep come only after it. */
#include "internal.h"

enum {
    /* Fewer turns than this may be a wait that has only just been ended. */
    LEAST_TURNS = 8,
    /* A hold outlasts twice the turns that the spin took before, up to this many. */
    MOST_PATIENCE = 2000,
    /* Between the spin and the sleep, a worker takes a lock and counts itself as idle. */
    MOST_STEPS_TO_SLEEP = 64
};

/* Sets of sites are Bloom filters. */
struct habit {
    /* Of the present spin, since any thread that does not spin last ran. */
    uint32_t turns;
    uint32_t sites;
    uint32_t busy_picks;
    uint32_t step;
    /* Of the latest that ran out. */
    uint32_t patience;
    uint32_t known_sites;
};

THREAD_STATE(struct habit, habit_of);

bool schedule_spin_runs_out(const struct thread *self)
{
    const struct habit *habit = habit_of(self);
    return habit->turns <= habit->patience && (habit->sites & habit->known_sites) &&
           habit->busy_picks == scheduler->busy_picks;
}

void habits_count_turn(struct thread *self)
{
    struct habit *habit = habit_of(self);
    const struct thread_record *record = record_of(self);
    if (!record->spinning || habit->busy_picks != scheduler->busy_picks)
        habit->turns = habit->sites = 0;
    habit->turns += habit->turns != UINT32_MAX;
    habit->sites |= 1U << hash_mix(0, site_address(record->site)) % 32;
    habit->busy_picks = scheduler->busy_picks;
    habit->step = (uint32_t)shared->totals.steps;
}

void habits_note_block(struct thread *self, const struct step *step)
{
    struct habit *habit = habit_of(self);
    if (habit->turns >= LEAST_TURNS && edition_has(SINCE_MORE_THINNING) &&
        step->operation != OP_SLEEP && habit->busy_picks == scheduler->busy_picks &&
        (uint32_t)shared->totals.steps - habit->step <= MOST_STEPS_TO_SLEEP) {
        habit->patience = (uint32_t)least(2 * (uint64_t)habit->turns, MOST_PATIENCE);
        habit->known_sites = habit->sites;
    }
    habit->turns = habit->sites = 0;
}
