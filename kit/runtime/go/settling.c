#include "settling.h"

#include "runtime/base/text.h"
#include "runtime/calls/table.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/modes/housekeeping.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* How long nothing must happen, with no timer set, for a program to have settled. It is real
     * time only if something outside could wake a goroutine. */
    QUIET_NANOSECONDS = MILLISECOND,
    /* A program with a ticker never settles. It gets this many rounds at their own pace, and then
     * rounds that each take twice as long as the last, from a millisecond to two years. */
    PACED_ROUNDS = 200,
    HURRIED_ROUNDS = 36,
    /* What each of a child's rounds takes of the run's time: enough to let its threads run. */
    CHILD_NAP_NANOSECONDS = 2000,
    /* A monitor that naps more often in one round is waiting for a goroutine that is held. */
    SHORT_NAPS = 4,
    /* A program in which a goroutine computes for ever does not settle either. */
    MOST_SETTLING_STEPS = 1000000
};

static struct {
    struct thread *monitor;
    bool is_settling;
    uint64_t first_step;
    uint64_t first_work;
    uint64_t quiet_since; /* or 0 */
    uint64_t lead;
    uint32_t rounds;
    uint32_t naps; /* in this round */
    struct timespec nap;
} state;

void settling_note_activity(void)
{
    state.quiet_since = 0;
}

bool settling_has_begun(void)
{
    return state.is_settling;
}

uint64_t settling_lead(void)
{
    return state.lead;
}

static bool is_left_behind(struct thread *thread)
{
    const struct goroutine *goroutine = goroutine_of(thread);
    const struct thread *carrier = carrier_of(thread);
    const bool waits =
        carrier ? record_of(carrier)->state == THREAD_BLOCKED && carrier->deadline == TIME_NEVER
                : goroutine->is_parked && record_of(thread)->state == THREAD_BLOCKED;
    return waits && record_of(thread)->operation != OP_SLEEP && goroutine_runs_own_code(goroutine);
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
    LIST_FOR_EACH (thread, &world->guests, LINK_LIVE) {
        const bool is_leaked = thread->process == this_process && is_left_behind(thread) &&
                               (has_settled || thread->last_step <= state.first_step);
        record_of(thread)->role = is_leaked ? ROLE_GUEST : ROLE_BYSTANDER;
        has_leaked |= is_leaked;
    }
    if (has_leaked)
        run_end(self, ENDING_LEAK);
    exit_process(self);
}

void settling_finish(struct thread *self)
{
    judge(self, true);
}

/* `trouble` completes "a goroutine". */
static __attribute__((noreturn)) void give_up(struct thread *self, const char *trouble)
{
    char text[320];
    text_format(text, sizeof text,
                "'%s' could not be checked for leaks, since after its end a goroutine %s; stop its "
                "goroutines before the end, or leave out --leaks",
                shared->processes[this_process].program, trouble);
    note_once(NOTE_DOUBT, 0, text);
    exit_process(self);
}

void settling_note_monitor(struct thread *self)
{
    state.monitor = self;
    housekeeping_set_duty(self, JOSTLE_HOUSEKEEPING);
}

static bool has_blocked_goroutine(void)
{
    FOR_EACH_GOROUTINE(thread)
    {
        if (is_left_behind(thread))
            return true;
    }
    return false;
}

static void mention_leftovers(void)
{
    if (!world->runnable.length && !world->held.length && has_blocked_goroutine())
        note_once(NOTE_SUMMARY, 0,
                  "some goroutines were still blocked at the exit; with --leaks, one that is "
                  "blocked for good is a failure");
}

bool settling_begin(struct thread *self, bool can_wait)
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

/* Of anything but a monitor. */
struct deadlines {
    uint64_t timer;  /* for which this process's runtime waits, by the clocks that it reads */
    uint64_t call;   /* for which one of its goroutines waits in the kernel */
    uint64_t others; /* in any other process */
};

static struct deadlines find_deadlines(void)
{
    struct deadlines first = {TIME_NEVER, TIME_NEVER, TIME_NEVER};
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED) {
        uint64_t *kind = thread->process != this_process ? &first.others
                         : is_runtimes_own(thread)       ? &first.timer
                                                         : &first.call;
        if (!is_runtimes_own(thread) || record_of(thread)->operation != OP_FUTEX_WAIT)
            *kind = least(*kind, thread->deadline);
    }
    return first;
}

static bool has_live_child(void)
{
    for (uint32_t i = this_process + 1; i < shared->totals.processes; i++)
        if (shared->processes[i].parent == this_process && !all_processes[i].ended)
            return true;
    return false;
}

/* Whoever waits for a child's end would take its settling for slowness, so a child's time passes on
 * its own clocks alone. Go's runtime reads them again whenever one of its waits is interrupted. */
static uint64_t leap(struct thread *self, uint64_t nanoseconds)
{
    state.lead += nanoseconds;
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        if (thread->process == this_process && is_runtimes_own(thread))
            wait_wake(thread, self, WAIT_INTERRUPTED);
    return CHILD_NAP_NANOSECONDS;
}

/* The monitor waits on a futex only while no goroutine can run. Returns for how long it is to. */
static uint64_t watch_idle_program(struct thread *self)
{
    const struct deadlines first = find_deadlines();
    const bool is_child = this_process != 0;
    const uint64_t deadline =
        least(first.timer, is_child ? TIME_NEVER : least(first.call, first.others));
    const bool is_quiet = deadline == TIME_NEVER && !world->runnable.length &&
                          !world->background.length && !world->held.length;
    if (is_child && is_quiet &&
        (first.call != TIME_NEVER ||
         (first.others != TIME_NEVER && has_live_child() && has_blocked_goroutine())))
        give_up(self, "may have been waiting for time to pass in a system call or another process");
    if (is_quiet && state.quiet_since && now() - state.quiet_since >= QUIET_NANOSECONDS)
        judge(self, true);
    if (!is_quiet || !state.quiet_since)
        state.quiet_since = is_quiet ? now() : 0;
    if (deadline == TIME_NEVER)
        return QUIET_NANOSECONDS;
    if (++state.rounds > PACED_ROUNDS + HURRIED_ROUNDS) {
        if (is_child && first.call != TIME_NEVER)
            give_up(self, "was waiting for time to pass in a system call");
        judge(self, false);
    }
    const bool is_paced = state.rounds <= PACED_ROUNDS;
    const uint64_t pause = is_paced ? time_until(deadline) + MILLISECOND
                                    : MILLISECOND << (state.rounds - PACED_ROUNDS);
    if (is_child)
        return leap(self, pause);
    if (!is_paced)
        clock_pass_idle(self, pause);
    return is_paced ? pause : MILLISECOND;
}

static void steer_monitor(struct thread *self, struct syscall_frame *call)
{
    if (work_done() - state.first_work > MOST_SETTLING_STEPS)
        give_up(self, "kept computing");
    if (call->rax == SYS_futex && (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && call->args[3]) {
        state.naps = 0;
        state.nap = to_timespec(watch_idle_program(self));
        call->args[3] = (long)&state.nap;
    } else if (call->rax == SYS_nanosleep && this_process != 0 && state.naps++ < SHORT_NAPS) {
        state.nap = to_timespec(CHILD_NAP_NANOSECONDS);
        call->args[0] = (long)&state.nap;
    }
}

/* Pipes and sockets are how its own goroutines wake each other. */
static bool changes_the_outside(const struct syscall_frame *call)
{
    const struct syscall_row *row = syscall_row(call->rax);
    struct stat status = {0};
    if (row->sink)
        KERNEL(SYS_fstat, argument_value(call->args, row->sink, -1), &status);
    return S_ISREG(status.st_mode) || row->operation == OP_SIGNAL_SEND ||
           row->operation == OP_FORK || row->operation == OP_EXEC ||
           (row->operation == OP_FILE_CHANGE && !syscall_only_reads(call->rax, call->args));
}

/* The program had ended, so nothing that it does now is output, or a failure. */
bool settling_takes_call(struct syscall_frame *call)
{
    struct thread *self = state.is_settling ? runtime_enter() : NULL;
    if (!self)
        return false;
    const bool is_output = call->rax == SYS_write &&
                           (call->args[0] == STDOUT_FILENO || call->args[0] == STDERR_FILENO);
    if (is_output)
        call->rax = call->args[2];
    else if (call->rax == SYS_exit_group)
        give_up(self, "ended the process");
    else if (self == state.monitor)
        steer_monitor(self, call);
    else if (this_process != 0 && !is_runtimes_own(self) && changes_the_outside(call))
        give_up(self, "was about to do what another process could notice");
    runtime_leave(self);
    return is_output;
}
