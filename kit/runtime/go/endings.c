#include "endings.h"

#include "runtime/base/text.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/modes/housekeeping.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "runtime/modules/unwind.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define FOR_EVER (SECOND * 60 * 60 * 24 * 365)

enum {
    /* How long nothing must happen, with no timer set, for a program to have settled. It is real
     * time only if something outside could wake a goroutine. */
    QUIET_NANOSECONDS = MILLISECOND,
    /* A program with a ticker never settles. It gets this many rounds at their own pace, and then
     * rounds that each take twice as long as the last, from a millisecond to two years. */
    PACED_ROUNDS = 200,
    HURRIED_ROUNDS = 36,
    /* Once this many ticks in a row have woken nobody, each skips this fraction of the time since
     * the first. So another timer is late by no more than that. */
    PACED_TICKS = 256,
    /* A program in which a goroutine computes for ever does not settle either. */
    MOST_SETTLING_STEPS = 1000000,
    /* Enough to get from a wait out to the program's own code. */
    MOST_FRAMES = 256
};

static struct {
    struct thread *monitor;
    uint64_t activity; /* when a goroutine last ran */
    bool is_settling;
    uint64_t first_step;
    uint64_t first_work;
    uint64_t quiet_since; /* or 0 */
    uint32_t rounds;
    uint64_t futile_ticks;
    uint64_t tick_step; /* plus 1, and the time, at the first of those */
    uint64_t tick_time;
    struct timespec nap;
} state;

void endings_note_activity(void)
{
    state.activity = now();
    state.quiet_since = 0;
}

#define FOR_EACH_GOROUTINE(thread)                    \
    LIST_FOR_EACH (thread, &world->guests, LINK_LIVE) \
        if (thread->process == this_process)

/* None can run, and none knows when it will. */
static bool do_all_wait(void)
{
    FOR_EACH_GOROUTINE(thread)
    {
        const struct goroutine *goroutine = goroutine_of(thread);
        const struct thread *carrier = carrier_of(thread);
        if (carrier ? carrier->deadline != TIME_NEVER || record_of(carrier)->state != THREAD_BLOCKED
                    : !goroutine->has_exited &&
                          (!goroutine->is_parked || record_of(thread)->state != THREAD_BLOCKED ||
                           record_of(thread)->operation == OP_SLEEP))
            return false;
    }
    return true;
}

/* Go's own check for a deadlock takes the alarm of `go test` for something that could end it. */
void endings_note_start(struct thread *self, uintptr_t function)
{
    if (function == go_bias + go_program->test_alarm && this_process == 0 &&
        now() - state.activity >= least(SECOND, now() / 2) && do_all_wait())
        run_end(self, ENDING_DEADLOCK);
}

static void look_for_own_frame(void *is_found)
{
    struct cursor cursor = unwind_here();
    for (int depth = 0; depth < MOST_FRAMES && !*(bool *)is_found && unwind_step_safely(&cursor);
         depth++)
        *(bool *)is_found = go_code_at(cursor.pc - !cursor.exact) == GO_OWN;
}

/* One that has no code of the program's on its stack is the standard library's own. */
static bool runs_own_code(const struct goroutine *goroutine)
{
    bool is_found = false;
    goroutine_visit(goroutine, look_for_own_frame, &is_found);
    return is_found;
}

static bool is_left_behind(struct thread *thread)
{
    const struct goroutine *goroutine = goroutine_of(thread);
    const struct thread *carrier = carrier_of(thread);
    const bool waits =
        carrier ? record_of(carrier)->state == THREAD_BLOCKED && carrier->deadline == TIME_NEVER
                : goroutine->is_parked && record_of(thread)->state == THREAD_BLOCKED;
    return waits && record_of(thread)->operation != OP_SLEEP && runs_own_code(goroutine);
}

static __attribute__((noreturn)) void exit_process(struct thread *self)
{
    runtime_leave(self);
    for (;;)
        on_syscall(&(struct syscall_frame){.rax = SYS_exit_group, .caller = CALLER()});
}

/* If the program has not settled, only those count that have not run since it began to. */
static __attribute__((noreturn)) void judge(struct thread *self, bool has_settled)
{
    bool has_leaked = false;
    FOR_EACH_GOROUTINE(thread)
    {
        const bool is_leaked =
            is_left_behind(thread) && (has_settled || thread->last_step <= state.first_step);
        record_of(thread)->role = is_leaked ? ROLE_GUEST : ROLE_BYSTANDER;
        has_leaked |= is_leaked;
    }
    if (has_leaked)
        run_end(self, ENDING_LEAK);
    exit_process(self);
}

static bool is_alone(void)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (thread->process != this_process ||
            (record_of(thread)->state == THREAD_BLOCKED && thread->outside))
            return false;
    return !world->outsiders && !world->unscheduled.length && !world->held.length &&
           !world->stranded.length;
}

/* A ticker that nobody listens to would keep a deadlocked program going for ever. */
void endings_note_tick(struct thread *self)
{
    if (state.tick_step != shared->totals.steps + 1) {
        state.tick_step = shared->totals.steps + 1;
        state.tick_time = now();
        state.futile_ticks = 0;
    }
    if (++state.futile_ticks < PACED_TICKS || !is_alone())
        return;
    const uint64_t idle = now() - state.tick_time;
    if (idle < FOR_EVER) {
        clock_pass_idle(self, idle / PACED_TICKS);
    } else if (do_all_wait()) {
        if (state.is_settling)
            judge(self, true);
        run_end(self, ENDING_DEADLOCK);
    }
}

void endings_fatal(struct thread *self, const char *message, size_t length)
{
    static const char asleep[] = "all goroutines are asleep";
    if (length < sizeof asleep || memcmp(message, asleep, sizeof asleep - 1) != 0)
        return;
    if (state.is_settling)
        judge(self, true);
    if (this_process == 0)
        run_end(self, ENDING_DEADLOCK);
}

void endings_note_monitor(struct thread *self)
{
    state.monitor = self;
    housekeeping_set_duty(self, JOSTLE_HOUSEKEEPING);
}

static void mention_leftovers(void)
{
    if (world->runnable.length || world->held.length)
        return;
    FOR_EACH_GOROUTINE(thread)
    {
        if (is_left_behind(thread)) {
            note_once(NOTE_SUMMARY, 0,
                      "some goroutines were still blocked at the exit; with --leaks, one that is "
                      "blocked for good is a failure");
            return;
        }
    }
}

bool endings_begin_settling(struct thread *self, bool can_wait)
{
    if (!shared->settings.leaks)
        mention_leftovers();
    if (!shared->settings.leaks || state.is_settling || !can_wait || !state.monitor)
        return false;
    shared->processes[this_process].leaks_unchecked = false;
    state.is_settling = true;
    state.first_step = shared->totals.steps;
    state.first_work = work_done();
    housekeeping_set_duty(state.monitor, JOSTLE_APPLICATION);
    carrier_start(state.monitor);
    if (record_of(state.monitor)->state == THREAD_BLOCKED && state.monitor->deadline != TIME_NEVER)
        wait_wake(state.monitor, self, WAIT_TIMED_OUT);
    return true;
}

/* Of anything but a monitor: in this process, or in the others. */
static uint64_t first_deadline(bool is_own)
{
    uint64_t first = TIME_NEVER;
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        if ((thread->process == this_process) == is_own &&
            (!is_runtimes_own(thread) || record_of(thread)->operation != OP_FUTEX_WAIT))
            first = least(first, thread->deadline);
    return first;
}

/* The monitor waits on a futex only while no goroutine can run. Returns for how long it is to. */
static uint64_t watch_idle_program(struct thread *self)
{
    const uint64_t own = first_deadline(true), others = first_deadline(false);
    /* Whoever waits for a child's end would take its settling for slowness. */
    if (this_process != 0 && own != TIME_NEVER && others != TIME_NEVER)
        exit_process(self);
    const uint64_t deadline = this_process == 0 ? least(own, others) : own;
    const bool is_quiet = deadline == TIME_NEVER && !world->runnable.length &&
                          !world->background.length && !world->held.length;
    if (is_quiet && state.quiet_since && now() - state.quiet_since >= QUIET_NANOSECONDS)
        judge(self, true);
    if (!is_quiet || !state.quiet_since)
        state.quiet_since = is_quiet ? now() : 0;
    if (deadline == TIME_NEVER)
        return QUIET_NANOSECONDS;
    if (++state.rounds > PACED_ROUNDS + HURRIED_ROUNDS)
        judge(self, false);
    if (state.rounds <= PACED_ROUNDS)
        return time_until(deadline) + MILLISECOND;
    clock_pass_idle(self, MILLISECOND << (state.rounds - PACED_ROUNDS));
    return MILLISECOND;
}

void endings_before_call(struct syscall_frame *call)
{
    if (!state.is_settling)
        return;
    /* The program had ended, so whatever it does now, such as a watchdog's panic, is no failure. */
    if (call->rax == SYS_exit_group)
        call->args[0] = 0;
    struct thread *self = this_thread == state.monitor ? runtime_enter() : NULL;
    if (!self)
        return;
    if (work_done() - state.first_work > MOST_SETTLING_STEPS) {
        note_once(NOTE_DOUBT, 0,
                  "goroutines kept computing after the program's end, so it could not be checked "
                  "for leaks; stop them before the end, or leave out --leaks");
        exit_process(self);
    }
    if (call->rax == SYS_futex && (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && call->args[3]) {
        state.nap = to_timespec(watch_idle_program(self));
        call->args[3] = (long)&state.nap;
    }
    runtime_leave(self);
}

static void record_stack(void *record)
{
    ((struct thread_record *)record)->stack = stack_record(MAX_STACKS);
}

void endings_capture(struct thread *self)
{
    record_of(guest_of(self))->stack = record_of(self)->stack;
    FOR_EACH_GOROUTINE(thread)
    {
        struct thread_record *record = record_of(thread);
        const struct goroutine *goroutine = goroutine_of(thread);
        if (thread->partner || record->stack != INDEX_NONE)
            continue;
        if (goroutine->has_exited) {
            record->state = THREAD_ENDED;
            continue;
        }
        if (goroutine->is_parked && !runs_own_code(goroutine))
            record->role = ROLE_BYSTANDER;
        goroutine_visit(goroutine, record_stack, record);
    }
}
