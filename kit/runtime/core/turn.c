#include "turn.h"

#include "ending.h"
#include "free.h"
#include "lifetime.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/residue.h"
#include "runtime/reuse/reuse.h"
#include "scheduler.h"
#include "wait.h"

#include <linux/futex.h>
#include <signal.h>
#include <time.h>

/* What a hand-over costs, in steps. */
enum { SWITCH_EFFORT = 60 };

/* A closed gate whose thread has not gone to sleep, and so needs no waking. */
enum { GATE_WATCHED = 2 };

void futex_sleep(uint32_t *word, uint32_t expected, uint64_t timeout)
{
    const struct timespec limit = {(time_t)(timeout / SECOND), (long)(timeout % SECOND)};
    KERNEL(SYS_futex, word, FUTEX_WAIT, expected, timeout ? &limit : NULL);
}

void futex_raise(uint32_t *word)
{
    __atomic_add_fetch(word, 1, __ATOMIC_SEQ_CST);
    KERNEL(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

void gate_open(uint32_t *gate)
{
    if (__atomic_exchange_n(gate, 0, __ATOMIC_SEQ_CST) != GATE_WATCHED || is_free_mode())
        KERNEL(SYS_futex, gate, FUTEX_WAKE, 1);
}

void runtime_mask(struct thread *self)
{
    static const uint64_t all = UINT64_MAX;
    if (!self->masked)
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &self->mask, sizeof all);
    self->masked = true;
}

static uint32_t *address_turn(struct thread *next, enum turn_purpose purpose)
{
    shared->totals.effort += SWITCH_EFFORT;
    shared->control.progress++;
    record_of(next)->purpose = purpose;
    __atomic_store_n(&shared->control.turn, (next->index + 1) | TURN_INSIDE, __ATOMIC_RELEASE);
    return &record_of(next)->gate;
}

static void pass(struct thread *self, struct thread *next, enum turn_purpose purpose)
{
    runtime_mask(self);
    record_of(self)->gate = 1;
    gate_open(address_turn(next, purpose));
}

static enum turn_purpose park(struct thread *self)
{
    struct thread_record *record = record_of(self);
    while (__atomic_load_n(&record->gate, __ATOMIC_ACQUIRE))
        KERNEL(SYS_futex, &record->gate, FUTEX_WAIT, 1, NULL);
    return record->purpose;
}

void turn_await(struct thread *self)
{
    if (is_free_mode()) {
        free_lock(self);
        return;
    }
    for (;;) {
        const enum turn_purpose purpose = park(self);
        if (purpose == TURN_TO_RUN)
            return;
        if (purpose == TURN_TO_REST)
            reuse_exit_thread(self,
                              address_turn(&area->threads[shared->control.lender], TURN_TO_RUN), 0);
        if (purpose == TURN_TO_LOOK || purpose == TURN_TO_CAPTURE) {
            if (purpose == TURN_TO_LOOK)
                wait_look_here(self);
            else
                capture_thread(self);
            pass(self, &area->threads[shared->control.lender], TURN_TO_RUN);
            continue;
        }
        lifetime_settle(self, &area->threads[shared->control.vacated], purpose == TURN_TO_RESCUE);
        struct thread *next = schedule_pick(self);
        if (next == self)
            return;
        pass(self, next, TURN_TO_RUN);
    }
}

/* When two threads take turns, one yield does the work of a wait and a wake. */
static void watch_gate(const struct thread *self)
{
    uint32_t *gate = &record_of(self)->gate, closed = 1, watched = GATE_WATCHED;
    if (!__atomic_compare_exchange_n(gate, &closed, GATE_WATCHED, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return;
    KERNEL(SYS_sched_yield);
    __atomic_compare_exchange_n(gate, &watched, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void turn_switch(struct thread *self, struct thread *next)
{
    if (next == self)
        return;
    const bool alternating = self->giver == next->index + 1 && next->giver == self->index + 1;
    next->giver = self->index + 1;
    pass(self, next, TURN_TO_RUN);
    if (alternating && shared->control.one_core)
        watch_gate(self);
    turn_await(self);
}

void turn_lend(struct thread *self, struct thread *other, enum turn_purpose purpose)
{
    shared->control.lender = self->index;
    pass(self, other, purpose);
    const bool died = park(self) == TURN_TO_RESCUE;
    shared->control.lender = INDEX_NONE;
    if (died)
        lifetime_settle(self, other, true);
}

uint32_t *turn_bequeath(struct thread *self)
{
    if (is_free_mode())
        return &shared->control.lock;
    struct thread *heir = list_entry(world->runnable.first);
    if (!heir || process_of(heir)->stopped) {
        heir = NULL;
        LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
            if (record_of(thread)->gate && !process_of(thread)->stopped) {
                heir = thread;
                break;
            }
        }
    }
    if (!heir) {
        /* Left with an ended thread, the turn is the keeper's to give to the next that parks. */
        shared->control.eager = 1;
        __atomic_store_n(&shared->control.turn, self->index + 1, __ATOMIC_RELEASE);
        return NULL;
    }
    shared->control.vacated = self->index;
    return address_turn(heir, TURN_TO_INHERIT);
}

/* The keeper took the turn while this thread was blocked or busy where no hook could see. */
static __attribute__((noinline)) void rejoin(struct thread *self)
{
    if (is_free_mode()) { /* where nobody ever has the turn */
        free_lock(self);
        return;
    }
    runtime_mask(self);
    record_of(self)->gate = 1;
    __atomic_store_n(&self->returned, 1, __ATOMIC_SEQ_CST);
    futex_raise(&world->returned);
    turn_await(self);
}

/* Only the keeper competes for the turn. On one core it cannot come in the middle of an
 * instruction, so the costly lock prefix is not needed. */
static bool mark_inside(uint32_t mine)
{
    uint32_t *turn = &shared->control.turn;
    if (!shared->control.one_core)
        return __atomic_compare_exchange_n(turn, &mine, mine | TURN_INSIDE, false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED);
    bool marked = false;
    __asm__ volatile("cmpxchg %3, %1"
                     : "=@ccz"(marked), "+m"(*turn), "+a"(mine)
                     : "r"(mine | TURN_INSIDE)
                     : "memory");
    return marked;
}

struct thread *runtime_enter(void)
{
    struct thread *self = this_thread;
    if (!self || self->inside || (self->lent && KERNEL(SYS_gettid) != record_of(self)->tid))
        return NULL;
    self->inside = true;
    residue_note((uintptr_t)__builtin_dwarf_cfa());
    if (!mark_inside(self->index + 1))
        rejoin(self);
    return self;
}

void runtime_leave(struct thread *self)
{
    const bool masked = self->masked;
    if (masked) {
        if (!is_free_mode())
            schedule_admit_taker(self);
        self->masked = self->signalled = false;
    }
    shared->control.progress++;
    shared->control.eager =
        world->runnable.length + world->held.length + world->timed.length + world->armed_timers;
    if (is_free_mode())
        free_unlock();
    else
        __atomic_store_n(&shared->control.turn, self->index + 1, __ATOMIC_RELEASE);
    self->inside = false;
    if (masked)
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &self->mask, NULL, sizeof self->mask);
    residue_clear_registers();
}

long runtime_call(struct thread *self, long number, const long args[6])
{
    runtime_leave(self);
    const long result = kernel_call(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    runtime_enter();
    return result;
}
