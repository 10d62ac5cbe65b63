#include "free.h"

#include "runtime/base/text.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/free.h"
#include "runtime/core/injection.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "runtime/glibc/conditions.h"

#include <linux/futex.h>

/* For this long every thread must have been asleep on a futex for it to be a deadlock. */
enum { STILL_TIME = 100 * MILLISECOND };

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
            threads == world->live.length && free_all_are_asleep() &&
            *(const volatile uint32_t *)args[0] == (uint32_t)args[2])
            run_end(self, ENDING_DEADLOCK);
    }
    record_of(self)->state = THREAD_RUNNABLE;
    return result;
}

long futex_free_call(struct call *call)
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
        return condition ? -ETIMEDOUT : conditions_wake_spuriously(call->caller, call->args);
    }
    mode.point(self, &call->step, ASPECT_BLOCK);
    const long result = sleep_on_futex(call);
    if (result == 0)
        injection_woken(self, &call->step);
    mode.point(self, &call->step, ASPECT_WOKEN);
    return result;
}
