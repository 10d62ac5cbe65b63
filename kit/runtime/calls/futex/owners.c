#include "owners.h"

#include "runtime/base/renewed.h"
#include "runtime/calls/table.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/unwind.h"

struct owners {
    bool any_lock_waiter;
    bool any_robust_waiter;
    uint32_t deaths;
};

static RUN_STATE(struct owners, owners);

static uint32_t id_of(const struct thread *thread)
{
    return (uint32_t)renewed_id_before(record_of(thread)->tid);
}

static const struct thread *owner_named(uint32_t id)
{
    return thread_by_tid(renewed_id_now((int32_t)id));
}

static void note_owner(struct futex_key key, uint32_t owner)
{
    struct futex_search search = futex_search(key);
    for (struct thread *thread; (thread = futex_next(&search));)
        waiter_of(thread)->owner = owner;
}

/* The oldest waiter takes over from an owner that has ended. */
static bool inherits_lock(struct wait *wait)
{
    struct futex_wait *futex = (struct futex_wait *)wait;
    struct waiter *waiter = waiter_of(futex->thread);
    if (futex_word_is_outside(&futex->word))
        return waiter->unwoken = true;
    if (waiter->kind != WAITER_LOCK || (waiter->owner && owner_named(waiter->owner)) ||
        futex_first(waiter->key) != futex->thread)
        return false;
    *futex->target.address = id_of(futex->thread) | FUTEX_WAITERS | FUTEX_OWNER_DIED;
    note_owner(waiter->key, id_of(futex->thread));
    return true;
}

/* Whether `owner` waits, perhaps through others, for a lock that `waiter` has. */
static bool closes_cycle(const struct thread *waiter, uint32_t owner)
{
    for (uint32_t steps = 0; steps < world->live.length; steps++) {
        const struct thread *thread = owner_named(owner);
        if (thread == waiter)
            return true;
        if (!thread || !futex_is_asleep(thread) || waiter_of(thread)->kind != WAITER_LOCK)
            return false;
        owner = waiter_of(thread)->owner;
    }
    return false;
}

/* Takes the lock for `thread` if it is free: 1. Otherwise marks it as wanted: 0, or an error. */
static long try_lock(const struct thread *thread, const struct futex_word *lock, uint32_t wanted)
{
    const uint32_t value = *lock->address, owner = value & FUTEX_TID_MASK;
    const struct thread *first = futex_first(lock->key);
    if (owner == id_of(thread))
        return -EDEADLK;
    if (first)
        return waiter_of(first)->kind == WAITER_LOCK ? 0 : -EINVAL;
    if (!owner) {
        *lock->address = (value & FUTEX_OWNER_DIED) | id_of(thread) | wanted;
        return 1;
    }
    *lock->address = value | FUTEX_WAITERS;
    return owner_named(owner) ? 0 : -ESRCH;
}

/* No signal ends these waits with EINTR. */
static enum wait_outcome await_ownership(struct futex_wait *futex, struct waiter *after)
{
    struct waiter *waiter = waiter_of(futex->thread);
    owners->any_lock_waiter = true;
    futex->wait.ready = inherits_lock;
    futex->wait.hidden = true;
    *waiter = *after;
    const enum wait_outcome outcome = futex_sleep_on(futex);
    *after = *waiter;
    waiter->kind = WAITER_PLAIN;
    return after->unwoken ? WAIT_SIGNALLED : outcome;
}

long futex_lock(struct futex_wait *futex, bool waits)
{
    const long taken = try_lock(futex->thread, &futex->word, 0);
    if (taken != 0 || !waits)
        return taken > 0 ? 0 : taken < 0 ? taken : -EAGAIN;
    struct waiter waiter = {.owner = *futex->word.address & FUTEX_TID_MASK, .kind = WAITER_LOCK};
    if (closes_cycle(futex->thread, waiter.owner))
        return -EDEADLK;
    futex->target = futex->word;
    const enum wait_outcome outcome = await_ownership(futex, &waiter);
    return outcome == WAIT_WOKEN ? 0 : outcome == WAIT_TIMED_OUT ? -ETIMEDOUT : CALL_RESTART;
}

long futex_unlock(struct thread *self, const struct futex_word *word)
{
    if ((*word->address & FUTEX_TID_MASK) != id_of(self))
        return -EPERM;
    struct thread *heir = futex_first(word->key);
    if (heir && waiter_of(heir)->kind != WAITER_LOCK)
        return -EINVAL;
    *word->address = heir ? id_of(heir) | FUTEX_WAITERS : 0;
    if (heir) {
        futex_wake_waiter(heir, word->key, self);
        note_owner(word->key, id_of(heir));
    }
    return 0;
}

long futex_await_requeue(struct futex_wait *futex)
{
    if (futex_keys_equal(futex->word.key, futex->target.key))
        return -EINVAL;
    if (*futex->word.address != futex->expected)
        return -EAGAIN;
    struct waiter waiter = {.target = futex->target.key, .kind = WAITER_REQUEUE};
    const enum wait_outcome outcome = await_ownership(futex, &waiter);
    if (outcome == WAIT_WOKEN || outcome == WAIT_TIMED_OUT)
        return outcome == WAIT_WOKEN ? 0 : -ETIMEDOUT;
    return waiter.kind == WAITER_LOCK ? -EAGAIN : CALL_RESTART;
}

long futex_requeue_to_lock(struct thread *self, const struct futex_word *from,
                           const struct futex_word *lock, int count)
{
    struct futex_search search = futex_search(from->key);
    long done = 0;
    for (struct thread *thread; done <= count && (thread = futex_next(&search)); done++) {
        struct waiter *waiter = waiter_of(thread);
        if (waiter->kind != WAITER_REQUEUE || !futex_keys_equal(waiter->target, lock->key))
            return -EINVAL;
        const long taken = try_lock(thread, lock, count ? FUTEX_WAITERS : 0);
        if (taken < 0)
            return taken;
        if (taken) {
            futex_wake_waiter(thread, from->key, self);
            continue;
        }
        waiter->owner = *lock->address & FUTEX_TID_MASK;
        if (closes_cycle(thread, waiter->owner))
            return -EDEADLK;
        waiter->kind = WAITER_LOCK;
        futex_move_waiter(thread, from->key, lock->key);
    }
    return done;
}

static bool awaits_owner(const struct futex_wait *futex)
{
    return world->any_robust && futex->word.is_shared && (futex->expected & FUTEX_WAITERS) &&
           (futex->expected & FUTEX_TID_MASK);
}

void futex_watch_owner(const struct futex_wait *futex)
{
    waiter_of(futex->thread)->deaths = owners->deaths;
    owners->any_robust_waiter |= awaits_owner(futex);
}

/* Each death wakes one waiter of each lock that it leaves without an owner. */
bool futex_owner_has_died(struct futex_wait *futex)
{
    if (waiter_of(futex->thread)->deaths == owners->deaths || !awaits_owner(futex))
        return false;
    struct futex_search search = futex_search(futex->word.key);
    for (struct thread *thread; (thread = futex_next(&search));)
        waiter_of(thread)->deaths = owners->deaths;
    return !(*futex->word.address & FUTEX_TID_MASK);
}

void futex_task_died(struct thread *self)
{
    owners->deaths++;
    if (owners->any_lock_waiter || owners->any_robust_waiter)
        wait_look(self, CHANNEL_OUTSIDE);
}

/* An entry's lowest bit says that its lock inherits priority. */
static void abandon(struct thread *self, const struct robust_list_head *head,
                    const struct robust_list *entry)
{
    const uintptr_t address = ((uintptr_t)entry & ~1UL) + (uintptr_t)head->futex_offset;
    if (address % sizeof(uint32_t) != 0 || !is_readable((const void *)(address & ~7UL)))
        return;
    const struct futex_word word = futex_word_at((const void *)address, true);
    const uint32_t value = *word.address;
    const bool inherits = (uintptr_t)entry & 1, owned = (value & FUTEX_TID_MASK) == id_of(self);
    if (futex_word_is_outside(&word))
        return;
    if (owned)
        *word.address = (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
    if (!inherits && (owned ? value & FUTEX_WAITERS
                            : entry == head->list_op_pending && !(value & FUTEX_TID_MASK)))
        futex_wake(self, word.key, 1, FUTEX_BITSET_MATCH_ANY, 0);
}

/* As the kernel would a moment later, when the thread has passed the turn on. */
static void abandon_robust_locks(struct thread *self)
{
    const struct robust_list_head *head = NULL;
    size_t size = 0;
    KERNEL(SYS_get_robust_list, 0, &head, &size);
    if (!head || !is_readable(head))
        return;
    const struct robust_list *entry = head->list.next;
    for (int count = 0; count < ROBUST_LIST_LIMIT && entry != &head->list; count++) {
        const struct robust_list *plain = (const struct robust_list *)((uintptr_t)entry & ~1UL);
        if (!is_readable(plain))
            return;
        if (entry != head->list_op_pending)
            abandon(self, head, entry);
        entry = plain->next;
    }
    if (head->list_op_pending)
        abandon(self, head, head->list_op_pending);
}

void futex_thread_ending(struct thread *self)
{
    if (world->any_robust)
        abandon_robust_locks(self);
    bool awaited = false;
    for (size_t i = 0; owners->any_lock_waiter && i < FUTEX_BUCKETS; i++) {
        LIST_FOR_EACH (thread, &world->futexes[i], LINK_QUEUE) {
            struct waiter *waiter = waiter_of(thread);
            if (waiter->kind == WAITER_LOCK && waiter->owner == id_of(self)) {
                waiter->owner = 0;
                awaited = true;
            }
        }
    }
    if (awaited)
        wait_look(self, CHANNEL_OUTSIDE);
}

/* glibc registers a list for every thread, and its wrappers say when one is used. */
static long set_robust_list_call(struct call *call)
{
    world->any_robust |= libc_kind != LIBC_GLIBC || call_is_raw(call);
    return call_make(call);
}

SYSCALLS(owner_calls) = {
    SYSCALL(set_robust_list, set_robust_list_call, OP_NONE, 0, UNDO(NOTHING)),
};
