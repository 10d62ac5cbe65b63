#include "leap.h"

#include "runtime/core/clock.h"
#include "runtime/core/scheduler.h"

enum {
    /* A wait of this many rounds is remembered, and the thread's next leaps to the same length. */
    LONG_ROUNDS = 32,
    LEAP_ROUND = 2,
    /* A wait's length is noted before its last read moves the clock, by at most this much. */
    LAST_STEP = 25 * MICROSECOND,
    /* Workers spin for no longer before they park. It also bounds the harm of a wrong leap. */
    LONGEST_LEAP = 10 * MILLISECOND,
    /* A loop that goes on for this many rounds after a leap was counting them, or waiting for
     * something else. After a few such misses the thread leaps no more. */
    ROUNDS_AFTER_LEAP = 4,
    MOST_MISSES = 2,
    /* A thread that has started a thread between each two of this many reads is filling time. Each
     * further round then counts as about five times what it takes plainly. */
    PATIENT_BIRTHS = 256,
    BIRTH_LEAP = 200 * MICROSECOND,
    /* A loop with nothing but the clock to look at does not show as a spin. Reads that have only a
     * few steps between them count as a round for every so many. */
    BARE_READ_STEPS = 12,
    BARE_READS_IN_ROUND = 16
};

struct leaper {
    uint64_t start;  /* of this wait: the time of its first round */
    uint64_t length; /* of the latest long wait, or 0 */
    bool has_leapt;  /* in this wait, and all the way */
    uint32_t misses;
    uint32_t rounds;   /* at the latest read */
    uint32_t children; /* likewise */
    uint32_t births;   /* reads in a row that came after starting a thread */
    uint32_t bare_reads;
    uint32_t step; /* of the latest read */
};

THREAD_STATE(struct leaper, leaper_of);

static bool others_only_spin(const struct thread *self)
{
    LIST_FOR_EACH (thread, &world->runnable, LINK_QUEUE)
        if (!record_of(thread)->spinning)
            return false;
    return world->held.length == 0 || schedule_spin_runs_out(self);
}

static uint64_t leap_to_known_end(const struct thread *self, uint32_t rounds)
{
    struct leaper *leaper = leaper_of(self);
    if (rounds == 1) {
        leaper->start = now();
        leaper->has_leapt = false;
    }
    const uint64_t waited = now() - leaper->start;
    if (leaper->has_leapt && rounds == LEAP_ROUND + ROUNDS_AFTER_LEAP)
        leaper->misses++;
    if (rounds >= LONG_ROUNDS)
        leaper->length = waited <= LONGEST_LEAP ? waited : 0;
    if (rounds != LEAP_ROUND || leaper->length <= waited || leaper->misses >= MOST_MISSES ||
        !others_only_spin(self))
        return 0;
    const uint64_t leap = leaper->length - waited + LAST_STEP;
    leaper->has_leapt = leap <= time_until(clock_next_deadline());
    return leap;
}

static uint32_t count_bare_rounds(const struct thread *self)
{
    struct leaper *leaper = leaper_of(self);
    const uint32_t step = (uint32_t)work_done();
    const bool is_bare = self->clock_reads > 1 && step - leaper->step <= BARE_READ_STEPS;
    leaper->bare_reads = is_bare ? leaper->bare_reads + 1 : 0;
    leaper->step = step;
    return leaper->bare_reads / BARE_READS_IN_ROUND;
}

uint64_t leap_for_read(struct thread *self, uint32_t rounds)
{
    struct leaper *leaper = leaper_of(self);
    const uint32_t bare_rounds = count_bare_rounds(self);
    if (rounds)
        leaper->bare_reads = 0;
    else if (edition_has(SINCE_MORE_THINNING))
        rounds = bare_rounds;
    const bool is_new_round = rounds > 0 && rounds != leaper->rounds;
    leaper->rounds = rounds;
    leaper->births = self->children == leaper->children ? 0 : leaper->births + 1;
    leaper->children = self->children;
    const uint64_t leap = leaper->births > PATIENT_BIRTHS ? BIRTH_LEAP
                          : is_new_round                  ? leap_to_known_end(self, rounds)
                                                          : 0;
    return leap ? least(leap, time_until(clock_next_deadline())) : 0;
}
