#include "free.h"

#include "choice.h"
#include "clock.h"
#include "ending.h"
#include "injection.h"
#include "lifetime.h"
#include "runtime/base/text.h"
#include "signals.h"
#include "turn.h"

#include <linux/futex.h>

enum {
    HOLD_TIME = 2 * MILLISECOND,
    MOMENT = 50 * MICROSECOND,
    OWNER_CHECK_TIME = 10 * MILLISECOND,
    /* For this long every thread must have been asleep on a futex for it to be a deadlock. */
    STILL_TIME = 100 * MILLISECOND,
    CAPTURE_TRIES = 200
};

#define LOCK_WANTED 0x80000000U

static bool capturing;

static bool has_gone(uint32_t index)
{
    const struct thread_record *record = &shared->threads[index];
    const char state = lifetime_task_state(shared->processes[record->process].pid, record->tid);
    return record->tid && !shared->control.execing && (state == 'X' || state == 'Z');
}

void free_lock(const struct thread *self)
{
    uint32_t *lock = &shared->control.lock, mine = self->index + 1;
    for (uint32_t seen = 0; !__atomic_compare_exchange_n(lock, &seen, mine, false, __ATOMIC_ACQUIRE,
                                                         __ATOMIC_RELAXED);) {
        mine |= LOCK_WANTED;
        if (seen && __atomic_compare_exchange_n(lock, &seen, seen | LOCK_WANTED, false,
                                                __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            seen |= LOCK_WANTED;
            const struct timespec patience = to_timespec(OWNER_CHECK_TIME);
            if (KERNEL(SYS_futex, lock, FUTEX_WAIT, seen, &patience) == -ETIMEDOUT &&
                has_gone((seen & ~LOCK_WANTED) - 1))
                continue; /* take it from a thread that was killed */
        }
        seen = 0;
    }
    shared->totals.time = clock_real() - shared->control.started;
}

void free_unlock(void)
{
    if (__atomic_exchange_n(&shared->control.lock, 0, __ATOMIC_RELEASE) & LOCK_WANTED)
        KERNEL(SYS_futex, &shared->control.lock, FUTEX_WAKE, 1);
}

static void nap(struct thread *self, uint64_t time)
{
    struct timespec left = to_timespec(time);
    while (runtime_call(self, SYS_nanosleep, (const long[6]){(long)&left, (long)&left}) == -EINTR)
        continue;
}

struct visit *free_point(struct thread *self, const struct step *step, enum aspect aspect)
{
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, aspect);
    record->operation = step->operation;
    record->object = step->object;
    struct visit *visit = visit_count(self, record->site, step->operation);
    struct fired choice;
    if (world->live.length > 1 && world->searching) {
        visit->contested++;
        if (choose(visit, &choice) && choice.intervention.action != ACTION_VALUE) {
            const uint32_t index = choice_record(&choice);
            nap(self, HOLD_TIME);
            shared->fired[index].end_step = shared->totals.steps;
        }
    }
    event_log(self, visit, step->object, step->extent);
    return visit;
}

enum wait_outcome free_wait(struct thread *self, const struct wait *wait)
{
    nap(self, wait->deadline == TIME_NEVER ? MOMENT : time_until(wait->deadline));
    return wait->deadline == TIME_NEVER ? WAIT_WOKEN : WAIT_TIMED_OUT;
}

static bool all_are_asleep(void)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
        const struct thread_record *record = record_of(thread);
        if (record->state != THREAD_BLOCKED ||
            (thread != this_thread &&
             lifetime_task_state(shared->processes[thread->process].pid, record->tid) != 'S'))
            return false;
    }
    /* One that has been woken may be asleep on the lock. */
    return !world->outsiders &&
           !(__atomic_load_n(&shared->control.lock, __ATOMIC_SEQ_CST) & LOCK_WANTED);
}

/* A wait that only another thread can end is made in slices, and after each it sees whether any
 * thread has stirred. */
static long sleep_on_futex(struct call *call)
{
    struct thread *self = call->self;
    if (call->args[3] || (process_of(self)->handled & ASYNCHRONOUS_SIGNALS))
        return call_make(call);
    struct timespec limit;
    long args[6];
    memcpy(args, call->args, sizeof args);
    args[1] &= ~FUTEX_CLOCK_REALTIME;
    args[3] = (long)&limit;
    const bool absolute = (args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    record_of(self)->state = THREAD_BLOCKED;
    long result = -ETIMEDOUT;
    while (result == -ETIMEDOUT) {
        const uint64_t steps = shared->totals.steps;
        const uint32_t threads = world->live.length;
        limit = to_timespec(STILL_TIME + (absolute ? clock_real() : 0));
        result = runtime_call(self, SYS_futex, args);
        if (result == -ETIMEDOUT && steps == shared->totals.steps &&
            threads == world->live.length && all_are_asleep() &&
            *(const volatile uint32_t *)args[0] == (uint32_t)args[2])
            run_end(self, ENDING_DEADLOCK);
    }
    record_of(self)->state = THREAD_RUNNABLE;
    return result;
}

static long futex_call(struct call *call)
{
    struct thread *self = call->self;
    const long command = call->args[1] & FUTEX_CMD_MASK;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return call_make(call);
    const bool raw = call_is_raw(call), own = raw || self->sync_call.operation == OP_NONE;
    call->step =
        own ? (struct step){.site = SITE_NONE, .object = (uint64_t)call->args[0]} : self->sync_call;
    call_locate(call, own ? OP_FUTEX_WAIT : call->step.operation);
    const bool condition = call->step.operation == OP_COND_WAIT && command == FUTEX_WAIT_BITSET;
    const struct wait wait = {.step = call->step,
                              .may_be_spurious = raw || condition,
                              .hidden = !raw && call->step.operation != OP_SEM_WAIT};
    runtime_mask(self);
    const enum wait_outcome outcome = injection_wait(self, &wait, self->mask);
    if (outcome == WAIT_INTERRUPTED)
        return -EINTR;
    if (outcome == WAIT_SPURIOUS) {
        self->woken_spuriously = condition;
        return condition ? -ETIMEDOUT : 0;
    }
    free_point(self, &call->step, ASPECT_BLOCK);
    const long result = sleep_on_futex(call);
    if (result == 0)
        injection_woken(self, &call->step);
    free_point(self, &call->step, ASPECT_WOKEN);
    return result;
}

bool free_call(struct call *call, long *result)
{
    switch (call->number) {
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
    case SYS_execve:
    case SYS_execveat:
    case SYS_exit_group:
    case SYS_rt_sigaction:
    case SYS_getrandom:
        return false;
    case SYS_exit:
        thread_retire(call->self);
        free_unlock();
        *result = KERNEL(SYS_exit, call->args[0]);
        return true;
    case SYS_futex:
        *result = futex_call(call);
        return true;
    default:
        *result = call_make(call);
        return true;
    }
}

bool free_is_capturing(void)
{
    return __atomic_load_n(&capturing, __ATOMIC_ACQUIRE);
}

void free_capture_others(struct thread *self)
{
    __atomic_store_n(&capturing, true, __ATOMIC_RELEASE);
    LIST_FOR_EACH (thread, &process_of(self)->threads, LINK_PROCESS) {
        const volatile struct thread_record *record = record_of(thread);
        if (thread == self ||
            KERNEL(SYS_tgkill, KERNEL(SYS_getpid), record->tid, STACKS_SIGNAL) != 0)
            continue;
        for (int try = 0; try < CAPTURE_TRIES && record->stack == INDEX_NONE; try++)
            KERNEL(SYS_nanosleep, &(struct timespec){.tv_nsec = MOMENT}, NULL);
    }
}
