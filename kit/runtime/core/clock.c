#include "clock.h"

#include "guests.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/upcalls.h"

/* About 146 years. Anything later is for ever, as programs that pass a type's maximum intend. */
#define FAR_FUTURE (UINT64_C(1) << 62)

enum {
    CLOCK_OF_THREAD = 4,
    /* Steps are charged far less than they take, so that no timeout fires early. After about a
     * twentieth of a second of unbroken computing, a quantum is charged nearer its plain cost. */
    UNHURRIED_QUANTA = 100,
    QUANTUM_NANOSECONDS = 200 * MICROSECOND,
    /* The same for calls and hand-overs: this much of their plain cost is free. */
    UNHURRIED_NANOSECONDS = 100 * MILLISECOND,
    /* A run that only measures how long it has taken reads the clock less often. */
    WATCHING_READS = 100
};

struct clock {
    uint64_t inverted_deadline; /* so that 0 is TIME_NEVER */
    uint64_t idle_time;
    uint64_t busy_quanta; /* used up since every thread last waited */
    uint64_t busy_time;   /* given to clock_charge since then */
    uint64_t caught_up;   /* the real clock at the latest clock_catch_up, or 0 */
    /* Reads of the clock since the run became overdue, and both clocks at the latest. */
    uint64_t overdue_reads;
    uint64_t real_at_read;
    uint64_t time_at_read;
};

static RUN_STATE(struct clock, state);

uint64_t clock_next_deadline(void)
{
    return ~state->inverted_deadline;
}

void clock_set_next_deadline(uint64_t deadline)
{
    state->inverted_deadline = ~deadline;
}

static void pass(struct thread *self, uint64_t nanoseconds)
{
    shared->totals.time += nanoseconds;
    if (now() >= clock_next_deadline())
        upcalls.deadline_reached(carrier_of(self));
}

void clock_advance(struct thread *self, uint64_t nanoseconds)
{
    self->cpu_time += nanoseconds;
    process_of(self)->cpu_time += nanoseconds;
    pass(self, nanoseconds);
}

void clock_pass_idle(struct thread *self, uint64_t nanoseconds)
{
    state->idle_time += nanoseconds;
    state->busy_quanta = state->busy_time = state->caught_up = 0;
    pass(self, nanoseconds);
}

uint64_t clock_idle_time(void)
{
    return state->idle_time;
}

/* Not past the next deadline, so that whoever it wakes sees it pass. */
static void hurry(struct thread *self, uint64_t nanoseconds)
{
    clock_advance(self, least(nanoseconds, time_until(clock_next_deadline())));
}

void clock_keep_up(struct thread *self)
{
    if (++state->busy_quanta > UNHURRIED_QUANTA)
        hurry(self, QUANTUM_NANOSECONDS);
    if (clock_next_deadline() != TIME_NEVER)
        clock_catch_up(self);
}

void clock_charge(struct thread *self, uint64_t nanoseconds)
{
    if (clock_next_deadline() == TIME_NEVER || !edition_has(SINCE_SKIPPED_WAITS))
        return;
    if ((state->busy_time += nanoseconds) > UNHURRIED_NANOSECONDS) {
        const uint64_t before = self->cpu_time;
        hurry(self, nanoseconds);
        process_of(self)->system_time += self->cpu_time - before;
    }
    clock_catch_up(self);
}

void clock_catch_up(struct thread *self)
{
    if (!shared->control.overdue)
        return;
    const uint64_t before = state->caught_up;
    state->caught_up = clock_real();
    shared->totals.real_waits++;
    if (before)
        hurry(self, state->caught_up - before);
}

void clock_catch_up_at_read(struct thread *self)
{
    const uint64_t real = clock_real();
    const uint64_t taken = real - state->real_at_read, counted = now() - state->time_at_read;
    if (++state->overdue_reads > WATCHING_READS && taken > counted &&
        clock_next_deadline() == TIME_NEVER) {
        shared->totals.real_waits++;
        clock_advance(self, taken - counted);
    }
    state->real_at_read = real;
    state->time_at_read = now();
}

uint64_t clock_real(void)
{
    struct timespec time = {0};
    KERNEL(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return from_timespec(&time);
}

bool clock_is_known(clockid_t clock)
{
    return (clock >= 0 && clock <= CLOCK_BOOTTIME) || KERNEL(SYS_clock_getres, clock, NULL) == 0;
}

bool clock_counts_cpu(clockid_t clock)
{
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

/* A negative id holds a thread's or a process's id, inverted, above three bits. */
const uint64_t *clock_cpu_counter(clockid_t clock)
{
    const long id = clock < 0 ? ~(clock >> 3) : 0;
    if (clock < 0 ? clock & CLOCK_OF_THREAD : clock == CLOCK_THREAD_CPUTIME_ID) {
        const struct thread *thread = id ? thread_by_tid(id) : this_thread;
        return thread ? &thread->cpu_time : NULL;
    }
    const uint32_t process = id ? process_by_pid(id) : this_process;
    return process == INDEX_NONE ? NULL : &all_processes[process].cpu_time;
}

uint64_t clock_read(clockid_t clock)
{
    if (clock_counts_cpu(clock)) {
        const uint64_t *counter = clock_cpu_counter(clock);
        return counter ? *counter : 0;
    }
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
        clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI)
        return (uint64_t)shared->settings.realtime + now();
    return MONOTONIC_START + now();
}

uint64_t clock_deadline(clockid_t clock, bool absolute, uint64_t nanoseconds)
{
    if (absolute)
        nanoseconds -= least(nanoseconds, clock_read(clock));
    return nanoseconds >= FAR_FUTURE || now() >= FAR_FUTURE ? TIME_NEVER : now() + nanoseconds;
}

bool timespec_is_valid(const struct timespec *time)
{
    return time->tv_sec >= 0 && (uint64_t)time->tv_nsec < SECOND;
}

uint64_t from_timespec(const struct timespec *time)
{
    const uint64_t seconds = least((uint64_t)time->tv_sec, UINT64_MAX / SECOND - 1);
    return add_saturating(seconds * SECOND, (uint64_t)time->tv_nsec);
}

struct timespec to_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

uint64_t from_timeval(const struct timeval *time)
{
    return from_timespec(&(struct timespec){time->tv_sec, time->tv_usec * 1000});
}

struct timeval to_timeval(uint64_t nanoseconds)
{
    return (struct timeval){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND / 1000)};
}
