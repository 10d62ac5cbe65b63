#include "futex.h"

#include "free.h"
#include "owners.h"
#include "runtime/base/text.h"
#include "runtime/calls/table.h"
#include "runtime/core/access.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/conditions.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/unwind.h"

/* Newer than some systems' headers. */
#ifndef SYS_futex_wake
#define SYS_futex_wake 454
#define SYS_futex_wait 455
#define SYS_futex_requeue 456
#endif

enum { MAX_WAITER_CHOICES = 8, EXPECTED_LOOK_NANOSECONDS = 200 };

/* A bit for each group of words on which a task without the turn has made a call: one that a
 * sanitizer started, or a signal handler that interrupted the runtime. Any task may set one. */
static RUN_STATE(uint32_t, unseen_calls);

/* A call, in whichever form it was made. */
struct request {
    struct call *call;
    struct futex_word word;
    bool raw;
    argument timeout; /* where the call has one, if it is given */
    clockid_t clock;
    bool absolute;
    uint64_t deadline;
};

void futex_note_unseen_call(const long args[6])
{
    __atomic_fetch_or(unseen_calls, 1U << futex_group((uintptr_t)args[0]), __ATOMIC_SEQ_CST);
}

static bool has_changed(struct wait *wait)
{
    const struct futex_wait *futex = (const struct futex_wait *)wait;
    return *(const volatile uint32_t *)futex->word.address != futex->expected;
}

/* Asked only when something has happened that the model did not see. */
static bool was_woken_unseen(struct wait *wait)
{
    struct futex_wait *futex = (struct futex_wait *)wait;
    struct waiter *waiter = waiter_of(futex->thread);
    if (waiter->kind == WAITER_VECTOR || !futex_keys_equal(waiter->key, futex->word.key))
        return false;
    if (futex_word_is_outside(&futex->word))
        return waiter->unwoken = true;
    /* Only the kernel clears the id of a thread that has ended unseen, and it wakes as it does. */
    if (wait->step.operation == OP_JOIN && has_changed(wait))
        return true;
    return futex_owner_has_died(futex) ||
           ((*unseen_calls >> futex_group((uintptr_t)futex->word.address) & 1) &&
            has_changed(wait));
}

enum wait_outcome futex_await(struct thread *self, const struct step *step, const void *word,
                              uint32_t expected)
{
    struct futex_wait futex = {
        .wait = {.step = *step, .deadline = TIME_NEVER, .ready = has_changed, .hidden = true},
        .thread = self,
        .word = futex_word_at(word, true),
        .expected = expected};
    *waiter_of(self) = (struct waiter){.bits = FUTEX_BITSET_MATCH_ANY};
    return has_changed(&futex.wait) ? WAIT_WOKEN : futex_sleep_on(&futex);
}

void futex_wake_all(struct thread *self, const void *word)
{
    if (world->unscheduled.length)
        KERNEL(SYS_futex, word, FUTEX_WAKE, INT_MAX);
    futex_wake(self, futex_word_at(word, true).key, INT_MAX, FUTEX_BITSET_MATCH_ANY, 0);
}

/* Whether only the kernel can say when a waiter of the word wakes. */
static bool is_for_kernel(const struct call *call, const struct futex_word *word)
{
    return call->self->has_free_sharer || futex_word_is_outside(word);
}

/* The thread sleeps in the kernel, and the keeper passes the turn on. */
static long make_in_kernel(const struct request *request)
{
    struct call *call = request->call;
    struct timespec limit = {0};
    long args[6];
    memcpy(args, call->args, sizeof args);
    if (request->timeout) {
        if (request->absolute)
            KERNEL(SYS_clock_gettime, request->clock, &limit);
        limit = to_timespec(add_saturating(from_timespec(&limit), time_until(request->deadline)));
        args[request->timeout - 1] =
            request->deadline == TIME_NEVER ? args[request->timeout - 1] : (long)&limit;
    }
    run_begin(call->self);
    shared->totals.real_waits++;
    const long result = runtime_call(call->self, call->number, args);
    if (result == -ETIMEDOUT)
        clock_pass_idle(call->self, time_until(request->deadline));
    return result;
}

static long read_deadline(struct request *request, argument at, clockid_t clock, bool absolute)
{
    const struct timespec *time = (const void *)argument_value(request->call->args, at, 0);
    if (!time)
        return 0;
    if (is_wild(time))
        return -EFAULT;
    if (!timespec_is_valid(time))
        return -EINVAL;
    request->timeout = at;
    request->clock = clock;
    request->absolute = absolute;
    request->deadline = clock_deadline(clock, absolute, from_timespec(time));
    return 0;
}

static struct futex_wait prepare(const struct request *request, uint32_t expected)
{
    struct call *call = request->call;
    call_locate(call, call->step.operation);
    return (struct futex_wait){
        .wait =
            {.step = call->step,
             .deadline = request->deadline,
             /* A sanitizer's own threads may wake it at any time, through calls that pass by. */
             .ready = patch_is_sanitizer(call->caller->pc) ? has_changed : was_woken_unseen},
        .thread = call->self,
        .word = request->word,
        .expected = expected};
}

static long wait_on(const struct request *request, uint32_t expected, uint32_t bits, bool condition)
{
    struct call *call = request->call;
    struct thread *self = call->self;
    struct futex_wait futex = prepare(request, expected);
    struct wait *wait = &futex.wait;
    wait->interruption = request->timeout ? INTERRUPT_ALWAYS : INTERRUPT_RESTARTS;
    wait->hidden = !request->raw && call->step.operation != OP_SEM_WAIT;
    wait->may_be_spurious = request->raw || condition;
    for (;;) {
        if (has_changed(wait)) {
            spin_look(self, (uintptr_t)futex.word.address, EXPECTED_LOOK_NANOSECONDS);
            return -EAGAIN;
        }
        if (is_for_kernel(call, &futex.word))
            return make_in_kernel(request);
        *waiter_of(self) = (struct waiter){.bits = bits};
        futex_watch_owner(&futex);
        const enum wait_outcome outcome = futex_sleep_on(&futex);
        if (outcome == WAIT_SPURIOUS) {
            /* glibc absorbs an early return of 0, but leaves a condition wait on a timeout. */
            self->woken_spuriously = condition;
            return condition ? -ETIMEDOUT : conditions_wake_spuriously(call->caller, call->args);
        }
        if (outcome == WAIT_TIMED_OUT || outcome == WAIT_INTERRUPTED)
            return outcome == WAIT_TIMED_OUT ? -ETIMEDOUT : -EINTR;
        if (outcome == WAIT_WOKEN && !waiter_of(self)->unwoken)
            return 0;
    }
}

/* How many of the waiters to pass over, when only one is to wake. */
static uint32_t choose_waiter(struct call *call, struct futex_key key, uint32_t bits)
{
    struct futex_search search = futex_search(key);
    uint32_t waiters = 0;
    for (struct thread *thread; waiters < MAX_WAITER_CHOICES && (thread = futex_next(&search));)
        waiters += (waiter_of(thread)->bits & bits) != 0;
    if (waiters < 2)
        return 0;
    call_locate(call, call->step.operation);
    return choose_value(call->self, site_with_aspect(call->step.site, ASPECT_WAITER),
                        call->step.operation, waiters);
}

/* Whether anyone may be asleep on the word in the kernel. */
static bool may_have_real_waiters(const struct request *request)
{
    return world->unscheduled.length || is_for_kernel(request->call, &request->word) ||
           patch_is_sanitizer(request->call->caller->pc) || *unseen_calls;
}

/* `woken` of them have been woken in the kernel already. */
static long wake_on(const struct request *request, long woken, long count, uint32_t bits)
{
    if (woken < 0 || woken >= count)
        return woken;
    struct call *call = request->call;
    const struct futex_key key = request->word.key;
    const long more = futex_wake(call->self, key, count - woken, bits,
                                 count == 1 ? choose_waiter(call, key, bits) : 0);
    return more < 0 ? more : woken + more;
}

/* The older calls wake one waiter even if they are asked for none. */
static long at_least_one(long count)
{
    return (int)count > 0 ? (int)count : 1;
}

static long requeue(const struct request *request, struct futex_key to, long done, long to_wake,
                    long to_move)
{
    struct futex_search search = futex_search(request->word.key);
    for (struct thread *thread;
         done >= 0 && done < to_wake + to_move && (thread = futex_next(&search)); done++) {
        if (waiter_of(thread)->kind == WAITER_LOCK || waiter_of(thread)->kind == WAITER_REQUEUE)
            return -EINVAL;
        if (done < to_wake)
            futex_wake_waiter(thread, request->word.key, request->call->self);
        else
            futex_move_waiter(thread, request->word.key, to);
    }
    return done;
}

static bool comparison_holds(uint32_t encoded, int old)
{
    const int argument = (int)(encoded << 20) >> 20;
    const bool results[] = {
        [FUTEX_OP_CMP_EQ] = old == argument,  [FUTEX_OP_CMP_NE] = old != argument,
        [FUTEX_OP_CMP_LT] = (old < argument), [FUTEX_OP_CMP_LE] = old <= argument,
        [FUTEX_OP_CMP_GT] = (old > argument), [FUTEX_OP_CMP_GE] = old >= argument};
    return results[(encoded >> 24 & 15) % COUNT_OF(results)];
}

/* The kernel checks the operation, and does its arithmetic. */
static long wake_with_operation(const struct request *request, const struct futex_word *second)
{
    struct call *call = request->call;
    const long *args = call->args;
    const int old = (int)*second->address;
    const long real = KERNEL(SYS_futex, args[0], args[1], args[2], args[3], args[4], args[5]);
    if (real < 0)
        return real;
    const long first =
        futex_wake(call->self, request->word.key, at_least_one(args[2]), FUTEX_BITSET_MATCH_ANY, 0);
    const long more =
        first >= 0 && comparison_holds((uint32_t)args[5], old)
            ? futex_wake(call->self, second->key, at_least_one(args[3]), FUTEX_BITSET_MATCH_ANY, 0)
            : 0;
    return first < 0 || more < 0 ? -EINVAL : real + first + more;
}

/* Threads that hand work back and forth wait on one word again and again. */
static bool can_read(const struct request *request, long address)
{
    /* Another process could shorten the file behind a shared word. */
    return request->word.is_shared
               ? !is_wild((const void *)address)
               : is_still_readable((const void *)((uintptr_t)address & -sizeof(uint64_t)));
}

/* libc's own words are sound, so only the target's cost a system call. */
static long check_word(const struct request *request, long address, bool is_read)
{
    if (address % (long)sizeof(uint32_t) != 0)
        return -EINVAL;
    return is_read && request->raw && !can_read(request, address) ? -EFAULT : 0;
}

static long perform_on_two(struct request *request, int command)
{
    struct call *call = request->call;
    const long *args = call->args;
    const struct futex_word second = futex_word_at((const void *)args[4], request->word.is_shared);
    const bool requeues = command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE;
    const long error = check_word(request, args[4], !requeues || second.is_shared);
    if (error)
        return error;
    if (command == FUTEX_WAKE_OP)
        return wake_with_operation(request, &second);
    if (!requeues && is_for_kernel(call, &second))
        return make_in_kernel(request);
    if (command == FUTEX_WAIT_REQUEUE_PI) {
        struct futex_wait futex = prepare(request, (uint32_t)args[2]);
        futex.target = second;
        return futex_await_requeue(&futex);
    }
    if ((int)args[2] < 0 || (int)args[3] < 0 ||
        (!requeues && ((int)args[2] != 1 || futex_keys_equal(request->word.key, second.key))))
        return -EINVAL;
    if (command != FUTEX_REQUEUE && *request->word.address != (uint32_t)args[5])
        return -EAGAIN;
    if (!requeues)
        return futex_requeue_to_lock(call->self, &request->word, &second, (int)args[3]);
    return requeue(request, second.key, may_have_real_waiters(request) ? call_make(call) : 0,
                   (int)args[2], (int)args[3]);
}

static bool has_timeout(int command)
{
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* In the kernel's order. */
static long check(struct request *request, int command)
{
    const long *args = request->call->args;
    const bool realtime = args[1] & FUTEX_CLOCK_REALTIME;
    const bool only_wakes = command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET ||
                            command == FUTEX_REQUEUE || command == FUTEX_WAKE_OP;
    const long error =
        has_timeout(command)
            ? read_deadline(request, ARG(3),
                            realtime || command == FUTEX_LOCK_PI ? CLOCK_REALTIME : CLOCK_MONOTONIC,
                            command != FUTEX_WAIT)
            : 0;
    if (error)
        return error;
    if (command == FUTEX_FD || command < 0 || command > FUTEX_LOCK_PI2 ||
        (realtime && command != FUTEX_WAIT_BITSET && command != FUTEX_WAIT_REQUEUE_PI &&
         command != FUTEX_LOCK_PI2))
        return -ENOSYS;
    if ((command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET) && !(uint32_t)args[5])
        return -EINVAL;
    return check_word(request, args[0], !only_wakes || request->word.is_shared);
}

static long perform(struct request *request, int command)
{
    struct call *call = request->call;
    const long *args = call->args, error = check(request, command);
    const bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    const uint32_t bits = has_bits ? (uint32_t)args[5] : FUTEX_BITSET_MATCH_ANY;
    if (error)
        return error;
    switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(request, (uint32_t)args[2], bits,
                       (has_bits || libc_kind == LIBC_MUSL) &&
                           call->step.operation == OP_COND_WAIT);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake_on(request, may_have_real_waiters(request) ? call_make(call) : 0,
                       at_least_one(args[2]), bits);
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_TRYLOCK_PI: {
        struct futex_wait futex = prepare(request, 0);
        return is_for_kernel(call, &request->word)
                   ? make_in_kernel(request)
                   : futex_lock(&futex, command != FUTEX_TRYLOCK_PI);
    }
    case FUTEX_UNLOCK_PI:
        return is_for_kernel(call, &request->word) ? call_make(call)
                                                   : futex_unlock(call->self, &request->word);
    default:
        return perform_on_two(request, command);
    }
}

static struct request request_for(struct call *call, long address, long flags, bool raw)
{
    call->step.object = (uint64_t)address;
    return (struct request){.call = call,
                            .word =
                                futex_word_at((const void *)address, !(flags & FUTEX_PRIVATE_FLAG)),
                            .raw = raw,
                            .deadline = TIME_NEVER};
}

static long futex_call(struct call *call)
{
    struct thread *self = call->self;
    const int command = (int)call->args[1] & FUTEX_CMD_MASK;
    const bool raw = call_is_raw(call);
    const struct step outer = self->sync_call;
    struct request request = request_for(call, call->args[0], call->args[1], raw);
    call->step.operation = has_timeout(command) ? OP_FUTEX_WAIT : OP_FUTEX_WAKE;
    if (raw) {
        call_locate(call, call->step.operation);
        schedule_call_point(self, &call->step, ASPECT_BEFORE);
    } else if (outer.operation == OP_COND_WAIT &&
               call->step.object - outer.extent <= sizeof(int)) { /* musl's word is the second */
        call->step = (struct step){outer.site, OP_MUTEX_LOCK, outer.extent, 0};
    } else if (outer.operation != OP_NONE) {
        call->step = outer;
    }
    long result = CALL_RESTART;
    while (result == CALL_RESTART)
        result = perform(&request, command);
    self->sync_call = outer; /* a signal handler may have made calls of its own */
    if (raw)
        schedule_call_point(self, &call->step, ASPECT_AFTER);
    return result;
}

/* The newer calls, which only some kernels have. So the kernel checks each: a wait is first made
 * with a deadline that has passed, and -ETIMEDOUT means that it would sleep. */
static long try_waiting(struct request *request, argument timeout)
{
    static const struct timespec past;
    struct call *call = request->call;
    long args[6];
    memcpy(args, call->args, sizeof args);
    const clockid_t clock = args[timeout - 1] ? (clockid_t)args[timeout] : CLOCK_MONOTONIC;
    args[timeout - 1] = (long)&past;
    args[timeout] = clock;
    runtime_mask(call->self);
    const long result =
        kernel_call(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
    const long error = result == -ETIMEDOUT || result == -EAGAIN
                           ? read_deadline(request, timeout, clock, true)
                           : 0;
    return error ? error : result;
}

static long wait_call(struct call *call)
{
    struct request request = request_for(call, call->args[0], call->args[3], true);
    const long result = try_waiting(&request, ARG(4));
    return result == -ETIMEDOUT
               ? wait_on(&request, (uint32_t)call->args[1], (uint32_t)call->args[2], false)
               : result;
}

static long wait_on_any_call(struct call *call)
{
    const struct futex_waitv *words = (const struct futex_waitv *)call->args[0];
    const size_t count = (uint32_t)call->args[1];
    struct request request = request_for(call, 0, 0, true);
    long result = try_waiting(&request, ARG(3));
    if (result != -ETIMEDOUT)
        return result;
    for (size_t i = 0; i < count; i++) {
        const struct futex_word word =
            futex_word_at((const void *)words[i].uaddr, !(words[i].flags & FUTEX_PRIVATE_FLAG));
        if (is_for_kernel(call, &word))
            return make_in_kernel(&request);
    }
    call->step.object = words[0].uaddr;
    struct futex_wait futex = prepare(&request, 0);
    futex.wait.ready = was_woken_unseen;
    const enum wait_outcome outcome = futex_sleep_on_any(&futex, words, count, &result);
    if (outcome == WAIT_WOKEN)
        return result;
    return outcome == WAIT_TIMED_OUT     ? -ETIMEDOUT
           : outcome == WAIT_INTERRUPTED ? -EINTR
                                         : CALL_RESTART;
}

static long wake_call(struct call *call)
{
    const struct request request = request_for(call, call->args[0], call->args[3], true);
    return wake_on(&request, call_make(call), (int)call->args[2] ? at_least_one(call->args[2]) : 0,
                   (uint32_t)call->args[1]);
}

static long requeue_call(struct call *call)
{
    const struct futex_waitv *words = (const struct futex_waitv *)call->args[0];
    const long real = call_make(call);
    if (real < 0)
        return real;
    const struct request request = request_for(call, (long)words[0].uaddr, words[0].flags, true);
    const struct futex_word to =
        futex_word_at((const void *)words[1].uaddr, !(words[1].flags & FUTEX_PRIVATE_FLAG));
    return requeue(&request, to.key, real, (int)call->args[2], (int)call->args[3]);
}

SYSCALLS(futex_calls) = {
    SYSCALL(futex, futex_call, OP_NONE, CALL_SHAREABLE | CALL_WAITS | CALL_FROM_SANITIZER,
            .free_handler = futex_free_call, UNDO(NOTHING)),
    SYSCALL(futex_wait, wait_call, OP_FUTEX_WAIT, CALL_POINTS | CALL_WAITS, UNDO(NOTHING)),
    SYSCALL(futex_waitv, wait_on_any_call, OP_FUTEX_WAIT, CALL_POINTS | CALL_WAITS, UNDO(NOTHING)),
    SYSCALL(futex_wake, wake_call, OP_FUTEX_WAKE, CALL_POINTS, UNDO(NOTHING)),
    SYSCALL(futex_requeue, requeue_call, OP_FUTEX_WAKE, CALL_POINTS, UNDO(NOTHING)),
};
