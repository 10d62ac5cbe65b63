#include "turn.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/arch/residue.h"

#include <signal.h>

/* What a hand-over costs, in steps. */
enum { SWITCH_EFFORT = 60 };

/* A closed gate whose thread has not gone to sleep, and so needs no waking. Free mode's lock is
 * opened as a gate too, and never has this value. */
enum { GATE_WATCHED = 1 << 30 };

/* A yield may give the core to another program, for a whole time slice. It has if the thread wakes
 * this many ticks after its gate was opened. Each time, twice as many switches then do without. */
enum { LATE_TICKS = 300000, FIRST_RESPITE = 16, LONGEST_RESPITE = 1 << 15 };

struct turn_taker {
    uint32_t giver;    /* index plus 1 of the thread that last switched to it */
    uint32_t returned; /* it ran without the turn, and now wants it; set without the turn */
};

THREAD_STATE(struct turn_taker, taker_of);

/* A futex that is raised whenever `returned` is set. */
static RUN_STATE(uint32_t, returns);

struct mode mode;

void gate_open(uint32_t *gate)
{
    if (__atomic_exchange_n(gate, 0, __ATOMIC_SEQ_CST) != GATE_WATCHED)
        KERNEL(SYS_futex, gate, FUTEX_WAKE, 1);
    else
        shared->yields.opened = cpu_ticks();
}

void runtime_mask(struct thread *self)
{
    static const uint64_t all = UINT64_MAX;
    if (!self->masked)
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &self->mask, sizeof all);
    self->masked = true;
}

uint32_t *turn_address(struct thread *next, enum turn_purpose purpose)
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
    gate_open(turn_address(next, purpose));
}

enum turn_purpose turn_park(struct thread *self)
{
    struct thread_record *record = record_of(self);
    while (__atomic_load_n(&record->gate, __ATOMIC_ACQUIRE))
        KERNEL(SYS_futex, &record->gate, FUTEX_WAIT, 1, NULL);
    this_thread = self; /* a thread that was made without libc shares this with its creator */
    this_process = self->process; /* and the child of a vfork this with its parent */
    return record->purpose;
}

void turn_pass(struct thread *self, struct thread *next)
{
    pass(self, next, TURN_TO_RUN);
}

/* When two threads take turns, one yield does the work of a wait and a wake. */
static void watch_gate(const struct thread *self)
{
    struct yields *yields = &shared->yields;
    if (yields->to_skip) {
        yields->to_skip--;
        return;
    }
    uint32_t *gate = &record_of(self)->gate, closed = 1, watched = GATE_WATCHED;
    if (!__atomic_compare_exchange_n(gate, &closed, GATE_WATCHED, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return;
    KERNEL(SYS_sched_yield);
    if (__atomic_compare_exchange_n(gate, &watched, 1, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return;
    if (cpu_ticks() - yields->opened > LATE_TICKS)
        yields->to_skip = yields->respite =
            (uint32_t)least(2 * yields->respite + FIRST_RESPITE, LONGEST_RESPITE);
    else
        yields->respite -= yields->respite > 0;
}

void turn_switch(struct thread *self, struct thread *next)
{
    if (next == self)
        return;
    const bool alternating =
        taker_of(self)->giver == next->index + 1 && taker_of(next)->giver == self->index + 1;
    taker_of(next)->giver = self->index + 1;
    pass(self, next, TURN_TO_RUN);
    if (alternating && shared->control.one_core)
        watch_gate(self);
    mode.await_turn(self);
}

bool turn_lend(struct thread *self, struct thread *other, enum turn_purpose purpose)
{
    shared->control.lender = self->index;
    pass(self, other, purpose);
    const bool rescued = turn_park(self) == TURN_TO_RESCUE;
    shared->control.lender = INDEX_NONE;
    return !rescued;
}

uint32_t *turn_find_heir(struct thread *self)
{
    struct thread *heir = list_entry(world->runnable.first);
    if (!heir || heir->role == ROLE_GUEST || process_of(heir)->stopped) {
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
    return turn_address(heir, TURN_TO_INHERIT);
}

void turn_ask_back(struct thread *self)
{
    runtime_mask(self);
    record_of(self)->gate = 1;
    __atomic_store_n(&taker_of(self)->returned, 1, __ATOMIC_SEQ_CST);
    futex_raise(returns);
    mode.await_turn(self);
}

bool turn_take_request(struct thread *thread)
{
    return __atomic_exchange_n(&taker_of(thread)->returned, 0, __ATOMIC_SEQ_CST);
}

uint32_t turn_requests(void)
{
    return __atomic_load_n(returns, __ATOMIC_SEQ_CST);
}

void turn_nap(uint32_t requests, uint64_t nanoseconds)
{
    futex_sleep(returns, requests, nanoseconds);
    shared->totals.real_waits++;
}

void turn_mark_outside(struct thread *self)
{
    __atomic_store_n(&shared->control.turn, self->index + 1, __ATOMIC_RELEASE);
}

/* Only the keeper competes for the turn. On one core it cannot come in the middle of an
 * instruction, so the costly lock prefix is not needed. */
static bool mark_inside(uint32_t mine)
{
    uint32_t *turn = &shared->control.turn;
    if (!shared->control.one_core)
        return __atomic_compare_exchange_n(turn, &mine, mine | TURN_INSIDE, false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED);
    return swap_on_one_core(turn, mine, mine | TURN_INSIDE);
}

struct thread *runtime_enter(void)
{
    struct thread *self = this_thread;
    if (!self || self->inside ||
        (self->shares_storage && KERNEL(SYS_gettid) != record_of(self)->tid))
        return NULL;
    self->inside = true;
    if (edition_has(SINCE_PORTABLE_SPINS))
        RESIDUE_NOTE_FRAME(); /* for an adapter, which cannot say where the target's part ends */
    else
        residue_note_roughly((uintptr_t)__builtin_dwarf_cfa());
    if (!mark_inside(self->index + 1))
        mode.rejoin(self);
    return self;
}

void runtime_leave(struct thread *self)
{
    const bool masked = self->masked;
    if (masked) {
        mode.unmasking(self);
        self->masked = self->signalled = false;
    }
    shared->control.progress++;
    shared->control.eager =
        world->runnable.length + world->held.length + world->timed.length + world->armed_timers;
    mode.leaving(self);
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
