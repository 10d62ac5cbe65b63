#include "futex.h"

#include "futex_free.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "table.h"

#include <linux/futex.h>

/* A waiter's key is the address, with this bit if other processes may wake it. */
#define KEY_SHARED (UINT64_C(1) << 63)

enum { PAGE_MASK = 4095, MAX_WAITER_CHOICES = 8, EXPECTED_LOOK_NANOSECONDS = 200 };

struct futex_wait {
    struct wait wait;
    uint32_t expected;
    uint32_t bits;
};

/* By offset in the page, which is the same wherever another process has mapped the word. */
static struct list *bucket_of(uint64_t key)
{
    return &world->futexes[((key & PAGE_MASK) >> 2) * 2654435761U % 65537 % FUTEX_BUCKETS];
}

static bool has_changed(struct wait *wait)
{
    const struct futex_wait *futex = (const struct futex_wait *)wait;
    return *(const volatile uint32_t *)(wait->key & ~KEY_SHARED) != futex->expected;
}

static struct futex_wait prepare(const struct step *step, uint64_t key, uint32_t expected)
{
    return (struct futex_wait){
        .wait = {.step = *step,
                 .deadline = TIME_NEVER,
                 .queue = bucket_of(key),
                 .key = key,
                 .ready = has_changed,
                 .hidden = true},
        .expected = expected,
        .bits = FUTEX_BITSET_MATCH_ANY,
    };
}

enum wait_outcome futex_await(struct thread *self, const struct step *step, const void *word,
                              uint32_t expected)
{
    struct futex_wait futex = prepare(step, (uintptr_t)word | KEY_SHARED, expected);
    return has_changed(&futex.wait) ? WAIT_WOKEN : wait_block(self, &futex.wait);
}

static bool waits_here(const struct thread *thread, uint64_t key, uint32_t bits)
{
    return thread->process == this_process && (thread->key ^ key) << 1 == 0 &&
           (((const struct futex_wait *)thread->wait)->bits & bits);
}

/* Which mapping a word is in cannot be known cheaply, so this wakes every waiter in another
 * process that may mean the same word. A futex wait may always end for no reason. */
static long wake_elsewhere(struct thread *self, uint64_t key)
{
    long woken = 0;
    if (!(key & KEY_SHARED) || shared->totals.processes == 1)
        return 0;
    LIST_FOR_EACH (thread, bucket_of(key), LINK_QUEUE) {
        if (thread->process != this_process && (thread->key & KEY_SHARED) &&
            !((thread->key ^ key) & PAGE_MASK) && record_of(thread)->operation != OP_JOIN) {
            wait_wake(thread, self, WAIT_WOKEN);
            woken++;
        }
    }
    return woken;
}

/* How many of the waiters to pass over, when only one is to wake. */
static uint32_t choose_waiter(struct call *call, uint64_t key, uint32_t bits)
{
    uint32_t waiters = 0;
    LIST_FOR_EACH (thread, bucket_of(key), LINK_QUEUE)
        if (waits_here(thread, key, bits) && ++waiters == MAX_WAITER_CHOICES)
            break;
    if (waiters < 2)
        return 0;
    call_locate(call, call->step.operation);
    return choose_value(call->self, site_with_aspect(call->step.site, ASPECT_WAITER),
                        call->step.operation, waiters);
}

static long wake(struct thread *self, uint64_t key, long count, uint32_t bits, uint32_t skip)
{
    long woken = 0;
    LIST_FOR_EACH (thread, bucket_of(key), LINK_QUEUE) {
        if (!waits_here(thread, key, bits))
            continue;
        if (skip > 0) {
            skip--;
            continue;
        }
        wait_wake(thread, self, WAIT_WOKEN);
        if (++woken >= count)
            break;
    }
    const long elsewhere = wake_elsewhere(self, key);
    return woken ? woken : (long)least((uint64_t)elsewhere, count > 0 ? (uint64_t)count : 1);
}

void futex_wake_all(struct thread *self, const void *word)
{
    wake(self, (uintptr_t)word | KEY_SHARED, INT_MAX, FUTEX_BITSET_MATCH_ANY, 0);
}

void futex_wake_robust(void)
{
    for (size_t i = 0; world->any_robust && i < FUTEX_BUCKETS; i++)
        LIST_FOR_EACH (thread, &world->futexes[i], LINK_QUEUE)
            if (record_of(thread)->operation == OP_MUTEX_LOCK)
                wait_wake(thread, NULL, WAIT_WOKEN);
}

static uint64_t key_of(const struct call *call, long address)
{
    return (uint64_t)address | (call->args[1] & FUTEX_PRIVATE_FLAG ? 0 : KEY_SHARED);
}

/* False for an invalid time. */
static bool read_deadline(const struct call *call, int command, uint64_t *deadline)
{
    const struct timespec *time = (const struct timespec *)call->args[3];
    if (!time)
        return true;
    const bool realtime = (call->args[1] & FUTEX_CLOCK_REALTIME) || command == FUTEX_LOCK_PI;
    *deadline = clock_deadline(realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC, command != FUTEX_WAIT,
                               from_timespec(time));
    return timespec_is_valid(time);
}

static long wait_call(struct call *call, int command, bool raw)
{
    struct thread *self = call->self;
    call_locate(call, call->step.operation);
    struct futex_wait futex =
        prepare(&call->step, key_of(call, call->args[0]), (uint32_t)call->args[2]);
    struct wait *wait = &futex.wait;
    if (command == FUTEX_WAIT_BITSET)
        futex.bits = (uint32_t)call->args[5];
    if (!futex.bits || !read_deadline(call, command, &wait->deadline))
        return -EINVAL;
    wait->interruption = call->args[3] ? INTERRUPT_ALWAYS : INTERRUPT_RESTARTS;
    wait->hidden = !raw && call->step.operation != OP_SEM_WAIT;
    /* glibc absorbs an early return of 0, but leaves a condition wait cleanly on a timeout. */
    const bool condition =
        call->step.operation == OP_COND_WAIT && (call->args[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
    wait->may_be_spurious = raw || condition;
    for (;;) {
        if (has_changed(wait)) {
            spin_look(self, wait->key, EXPECTED_LOOK_NANOSECONDS);
            return -EAGAIN;
        }
        switch (wait_block(self, wait)) {
        case WAIT_TIMED_OUT:
            return -ETIMEDOUT;
        case WAIT_INTERRUPTED:
            return -EINTR;
        case WAIT_SPURIOUS:
            self->woken_spuriously = condition;
            return condition ? -ETIMEDOUT : 0;
        case WAIT_WOKEN:
            return 0;
        case WAIT_SIGNALLED:
            break;
        }
    }
}

static long wake_call(struct call *call, int command)
{
    const uint64_t key = key_of(call, call->args[0]);
    const uint32_t bits =
        command == FUTEX_WAKE_BITSET ? (uint32_t)call->args[5] : FUTEX_BITSET_MATCH_ANY;
    const int count = (int)call->args[2];
    if (!bits)
        return -EINVAL;
    if (world->unscheduled.length || world->outsiders || call->self->shares_storage ||
        patch_is_sanitizer(call->caller->pc))
        call_make(call);
    return wake(call->self, key, count, bits, count == 1 ? choose_waiter(call, key, bits) : 0);
}

static long requeue_call(struct call *call, int command)
{
    const uint64_t from = key_of(call, call->args[0]), to = key_of(call, call->args[4]);
    if (command == FUTEX_CMP_REQUEUE && *(uint32_t *)call->args[0] != (uint32_t)call->args[5])
        return -EAGAIN;
    const int count = (int)call->args[2];
    long total = count > 0 ? wake(call->self, from, count, FUTEX_BITSET_MATCH_ANY, 0) : 0;
    int left = from == to ? 0 : (int)call->args[3];
    LIST_FOR_EACH (thread, bucket_of(from), LINK_QUEUE) {
        if (left > 0 && waits_here(thread, from, FUTEX_BITSET_MATCH_ANY)) {
            thread->key = thread->wait->key = to;
            thread->wait->queue = bucket_of(to);
            ((struct futex_wait *)thread->wait)->expected = *(uint32_t *)call->args[4];
            thread_move(thread, THREAD_BLOCKED, bucket_of(to));
            left--;
            total++;
        }
    }
    return total;
}

/* The kernel does the arithmetic; whether the second word's waiters wake too is left to them. */
static long wake_with_operation(struct call *call)
{
    const long result = call_make(call);
    if (result < 0)
        return result;
    return wake(call->self, key_of(call, call->args[0]), (int)call->args[2], UINT32_MAX, 0) +
           wake(call->self, key_of(call, call->args[4]), (int)call->args[3], UINT32_MAX, 0);
}

/* With one thread running at a time priorities mean nothing, so this is an ordinary lock. */
static long lock_inheriting(struct call *call, int command)
{
    uint32_t *word = (uint32_t *)call->args[0];
    const uint32_t tid = (uint32_t)record_of(call->self)->tid;
    call_locate(call, call->step.operation);
    struct futex_wait futex = prepare(&call->step, key_of(call, call->args[0]), 0);
    if (command != FUTEX_TRYLOCK_PI && !read_deadline(call, command, &futex.wait.deadline))
        return -EINVAL;
    while (*word & FUTEX_TID_MASK) {
        if ((*word & FUTEX_TID_MASK) == tid)
            return -EDEADLK;
        if (command == FUTEX_TRYLOCK_PI)
            return -EAGAIN;
        futex.expected = *word |= FUTEX_WAITERS;
        if (wait_block(call->self, &futex.wait) == WAIT_TIMED_OUT)
            return -ETIMEDOUT;
    }
    *word = (*word & FUTEX_OWNER_DIED) | tid;
    return 0;
}

static long unlock_inheriting(struct call *call)
{
    uint32_t *word = (uint32_t *)call->args[0];
    if ((*word & FUTEX_TID_MASK) != (uint32_t)record_of(call->self)->tid)
        return -EPERM;
    *word = 0;
    futex_wake_all(call->self, word);
    return 0;
}

static long perform(struct call *call, int command, bool raw)
{
    switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_call(call, command, raw);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake_call(call, command);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return requeue_call(call, command);
    case FUTEX_WAKE_OP:
        return wake_with_operation(call);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI:
        return lock_inheriting(call, command);
    case FUTEX_UNLOCK_PI:
        return unlock_inheriting(call);
    default:
        return call_make(call);
    }
}

static long futex_call(struct call *call)
{
    struct thread *self = call->self;
    const uintptr_t address = (uintptr_t)call->args[0];
    if (address < PAGE_MASK || address % sizeof(uint32_t) != 0)
        return call_make(call);
    const int command = (int)call->args[1] & FUTEX_CMD_MASK;
    const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    const bool raw = call_is_raw(call);
    const struct step outer = self->sync_call;
    call->step.operation = waits ? OP_FUTEX_WAIT : OP_FUTEX_WAKE;
    call->step.object = address;
    if (raw) {
        call_locate(call, call->step.operation);
        schedule_call_point(self, &call->step, ASPECT_BEFORE);
    } else if (outer.operation == OP_COND_WAIT && address == outer.extent) {
        call->step = (struct step){outer.site, OP_MUTEX_LOCK, address, 0};
    } else if (outer.operation != OP_NONE) {
        call->step = outer;
    }
    const long result = perform(call, command, raw);
    self->sync_call = outer; /* a signal handler may have made calls of its own */
    if (raw)
        schedule_call_point(self, &call->step, ASPECT_AFTER);
    return result;
}

static long not_supported(struct call *call)
{
    (void)call;
    return -ENOSYS;
}

SYSCALLS(futex_calls) = {
    SYSCALL(futex, futex_call, OP_NONE, CALL_SHAREABLE | CALL_WAITS | CALL_FROM_SANITIZER,
            .free_handler = futex_free_call, UNDO(NOTHING)),
    /* As on kernels before 5.16, which its users must allow for. */
    SYSCALL(futex_waitv, not_supported, OP_NONE, CALL_SHAREABLE),
    PLAIN(set_robust_list, UNDO(NOTHING)),
};
