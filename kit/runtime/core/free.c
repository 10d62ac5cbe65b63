#include "free.h"

#include "choice.h"
#include "clock.h"
#include "ending.h"
#include "protocol/arch/kernel.h"
#include "protocol/task.h"
#include "turn.h"
#include "wait.h"

#include <errno.h>
#include <linux/futex.h>

enum {
    HOLD_TIME = 2 * MILLISECOND,
    MOMENT = 50 * MICROSECOND,
    OWNER_CHECK_TIME = 10 * MILLISECOND,
    CAPTURE_TRIES = 200
};

#define LOCK_WANTED 0x80000000U

static bool capturing;

static bool has_gone(uint32_t index)
{
    const struct thread_record *record = &shared->threads[index];
    const struct task task = task_read(shared->processes[record->process].pid, record->tid);
    return record->tid && !shared->control.execing && task_is_dead(task);
}

static void take_lock(struct thread *self)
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

static void leave(struct thread *self)
{
    (void)self;
    free_unlock();
}

/* The kernel chooses the thread that takes a signal. */
static void unmask(struct thread *self)
{
    (void)self;
}

static uint32_t *bequeath(struct thread *self)
{
    (void)self;
    return &shared->control.lock;
}

/* Other threads run anyway. */
static void spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    (void)self, (void)cost, (void)turns;
}

static void nap(struct thread *self, uint64_t time)
{
    struct timespec left = to_timespec(time);
    while (runtime_call(self, SYS_nanosleep, (const long[6]){(long)&left, (long)&left}) == -EINTR)
        continue;
}

static struct visit *point(struct thread *self, const struct step *step, enum aspect aspect)
{
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, aspect);
    record->operation = step->operation;
    record->object = step->object;
    struct visit *visit = visit_count(self, record->site, step->operation);
    struct fired choice;
    if (world->live.length > 1 && choice_is_searching()) {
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

/* Only the runtime's own waits come here: sleeps until the deadline, or for a moment. */
static enum wait_outcome block(struct thread *self, struct wait *wait)
{
    nap(self, wait->deadline == TIME_NEVER ? MOMENT : time_until(wait->deadline));
    return wait->deadline == TIME_NEVER ? WAIT_WOKEN : WAIT_TIMED_OUT;
}

bool free_all_are_asleep(void)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
        const struct thread_record *record = record_of(thread);
        if (record->state != THREAD_BLOCKED ||
            (thread != this_thread &&
             task_read(shared->processes[thread->process].pid, record->tid).state != 'S'))
            return false;
    }
    /* One that has been woken may be asleep on the lock. */
    return !world->outsiders &&
           !(__atomic_load_n(&shared->control.lock, __ATOMIC_SEQ_CST) & LOCK_WANTED);
}

bool free_is_capturing(void)
{
    return __atomic_load_n(&capturing, __ATOMIC_ACQUIRE);
}

static void capture_others(struct thread *self, bool run_is_over)
{
    if (!run_is_over) /* a thread never comes back from recording its stack */
        return;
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

const struct mode free_mode = {
    .await_turn = take_lock,
    .rejoin = take_lock,
    .unmasking = unmask,
    .leaving = leave,
    .bequeath = bequeath,
    .point = point,
    .spin = spin,
    .block = block,
    .capture_others = capture_others,
};
