#include "sync.h"

#include "early_locks.h"
#include "runtime/arch/residue.h"
#include "runtime/base/renewed.h"
#include "runtime/calls/futex/futex.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/libc_functions.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "runtime/probes/cycle.h"

#include <errno.h>
#include <pthread.h>

/* The call fails rather than wait, so a loop of failures is a spin. */
enum { TRIES = 1 };

/* Each takes at most four integer arguments, the first its object, and returns an int. */
#define SYNC_CALLS(X)                                 \
    X(pthread_mutex_lock, OP_MUTEX_LOCK, 0)           \
    X(pthread_mutex_trylock, OP_MUTEX_LOCK, TRIES)    \
    X(pthread_mutex_timedlock, OP_MUTEX_LOCK, 0)      \
    X(pthread_mutex_clocklock, OP_MUTEX_LOCK, 0)      \
    X(pthread_mutex_unlock, OP_MUTEX_UNLOCK, 0)       \
    X(pthread_rwlock_rdlock, OP_READ_LOCK, 0)         \
    X(pthread_rwlock_tryrdlock, OP_READ_LOCK, TRIES)  \
    X(pthread_rwlock_timedrdlock, OP_READ_LOCK, 0)    \
    X(pthread_rwlock_clockrdlock, OP_READ_LOCK, 0)    \
    X(pthread_rwlock_wrlock, OP_WRITE_LOCK, 0)        \
    X(pthread_rwlock_trywrlock, OP_WRITE_LOCK, TRIES) \
    X(pthread_rwlock_timedwrlock, OP_WRITE_LOCK, 0)   \
    X(pthread_rwlock_clockwrlock, OP_WRITE_LOCK, 0)   \
    X(pthread_rwlock_unlock, OP_RW_UNLOCK, 0)         \
    X(pthread_spin_lock, OP_SPIN_LOCK, 0)             \
    X(pthread_spin_trylock, OP_SPIN_LOCK, TRIES)      \
    X(pthread_spin_unlock, OP_SPIN_UNLOCK, 0)         \
    X(pthread_cond_wait, OP_COND_WAIT, 0)             \
    X(pthread_cond_timedwait, OP_COND_WAIT, 0)        \
    X(pthread_cond_clockwait, OP_COND_WAIT, 0)        \
    X(pthread_cond_signal, OP_COND_SIGNAL, 0)         \
    X(pthread_cond_broadcast, OP_COND_SIGNAL, 0)      \
    X(pthread_barrier_wait, OP_BARRIER, 0)            \
    X(pthread_once, OP_ONCE, 0)                       \
    X(pthread_join, OP_JOIN, 0)                       \
    X(pthread_tryjoin_np, OP_JOIN, TRIES)             \
    X(pthread_timedjoin_np, OP_JOIN, 0)               \
    X(pthread_clockjoin_np, OP_JOIN, 0)               \
    X(pthread_detach, OP_DETACH, 0)                   \
    X(pthread_cancel, OP_CANCEL, 0)                   \
    X(sem_wait, OP_SEM_WAIT, 0)                       \
    X(sem_trywait, OP_SEM_WAIT, TRIES)                \
    X(sem_timedwait, OP_SEM_WAIT, 0)                  \
    X(sem_clockwait, OP_SEM_WAIT, 0)                  \
    X(sem_post, OP_SEM_POST, 0)                       \
    X(mtx_lock, OP_MUTEX_LOCK, 0)                     \
    X(mtx_trylock, OP_MUTEX_LOCK, TRIES)              \
    X(mtx_timedlock, OP_MUTEX_LOCK, 0)                \
    X(mtx_unlock, OP_MUTEX_UNLOCK, 0)                 \
    X(cnd_wait, OP_COND_WAIT, 0)                      \
    X(cnd_timedwait, OP_COND_WAIT, 0)                 \
    X(cnd_signal, OP_COND_SIGNAL, 0)                  \
    X(cnd_broadcast, OP_COND_SIGNAL, 0)               \
    X(call_once, OP_ONCE, 0)                          \
    X(thrd_join, OP_JOIN, 0)                          \
    X(thrd_detach, OP_DETACH, 0)

/* Bits of glibc's mutex kind. */
enum { KIND_CHECKS_OWNER = 0x03, KIND_ROBUST = 0x10, KIND_PRIORITY = 0x60 };

enum { SPINLOCK_FREE = 1, TRY_NANOSECONDS = 20 };

typedef int sync_function(long, long, long, long);

struct sync_entry {
    sync_function *next;
    const char *name;
    uint8_t operation;
    uint8_t flags;
};

/* A pthread_t is the thread's thread pointer, which leads to its `this_thread`. */
static uint32_t thread_id_of(long handle)
{
    if (modules_entered) {
        for (uint32_t index = shared->totals.threads; index-- > 0;)
            if (all_threads[index].handle == (uintptr_t)handle)
                return shared->threads[index].id;
        return THREAD_ANY;
    }
    const ptrdiff_t offset = (char *)&this_thread - (char *)__builtin_thread_pointer();
    const struct thread *thread = handle ? *(struct thread **)(handle + offset) : NULL;
    const size_t index = (size_t)(thread - all_threads);
    return thread && index < shared->totals.threads ? shared->threads[index].id : THREAD_ANY;
}

static bool names_owner(const struct step *step)
{
    if (libc_kind == LIBC_MUSL) /* whose first word is the kind, 0 for a plain mutex */
        return (step->operation == OP_MUTEX_LOCK || step->operation == OP_MUTEX_UNLOCK) &&
               *(const int *)step->object;
    if (step->operation == OP_MUTEX_LOCK || step->operation == OP_MUTEX_UNLOCK)
        return ((const pthread_mutex_t *)step->object)->__data.__kind &
               (KIND_CHECKS_OWNER | KIND_ROBUST | KIND_PRIORITY);
    return step->operation == OP_WRITE_LOCK ||
           (step->operation == OP_RW_UNLOCK &&
            ((const pthread_rwlock_t *)step->object)->__data.__cur_writer);
}

static struct step describe(const struct sync_entry *entry, const struct caller *caller,
                            long object, long second)
{
    struct step step = {unwind_site(caller), entry->operation, (uint64_t)object, 0};
    if (step.operation == OP_COND_WAIT)
        step.extent = (uint64_t)second;
    else if (step.operation == OP_JOIN || step.operation == OP_DETACH ||
             step.operation == OP_CANCEL)
        step.object = thread_id_of(object);
    return step;
}

/* glibc's spinlock has no futex, and would spin for ever on a thread that lacks the turn. */
static void await_spinlock(struct thread *self, const struct step *step)
{
    const volatile uint32_t *word = (const volatile uint32_t *)step->object;
    for (uint32_t value; (value = *word) != SPINLOCK_FREE;)
        futex_await(self, step, (const void *)step->object, value);
}

static int finish(const struct sync_entry *entry, const struct step *step, int result, int owning,
                  bool has_points)
{
    struct thread *self = runtime_enter();
    if (!self)
        return result;
    self->sync_call.operation = OP_NONE;
    if (self->woken_spuriously && result != EOWNERDEAD && result != ENOTRECOVERABLE)
        result = 0;
    self->woken_spuriously = false;
    if (result == 0)
        prelude.owned_locks += owning;
    if (libc_kind == LIBC_MUSL && result == 0 && !run_has_begun())
        early_locks_take(self, step);
    if (step->operation == OP_SPIN_UNLOCK)
        futex_wake_all(self, (const void *)step->object);
    /* From here on the object is only a number: its owner may free it at any point. */
    const bool failed = result != 0 && (entry->flags & TRIES);
    self->call_in_libc = false;
    if (has_points || !schedule_ends_passing_over(self, step, result == 0))
        schedule_call_point(self, failed ? &(struct step){step->site, step->operation, 0, 0} : step,
                            ASPECT_AFTER);
    if (failed)
        spin_look(self, step->object, TRY_NANOSECONDS);
    runtime_leave(self);
    return result;
}

/* Where libc's own functions are patched, one that calls another comes here twice. */
static bool is_part_of_another(const struct caller *caller)
{
    return modules_entered && this_thread && this_thread->sync_call.operation != OP_NONE &&
           module_is_plumbing(module_at(caller->pc), caller->pc);
}

/* A runtime's own locks have no points, and it may take millions before it starts a thread. Most of
 * those calls need not even enter jostle's. */
static bool is_lone_runtimes_own(const struct sync_entry *entry, const struct caller *caller)
{
    enum { CALLS_IN_CHARGE = 256, STEPS_IN_CALL = 2 };
    static __thread uint32_t calls;
    const struct thread *thread = this_thread;
    if (!thread || thread->inside || !mode.schedules || !edition_has(SINCE_MORE_THINNING) ||
        !run_has_begun() || process_of(thread)->threads.length != 1 || entry->flags ||
        (entry->operation != OP_READ_LOCK && entry->operation != OP_WRITE_LOCK &&
         entry->operation != OP_RW_UNLOCK && entry->operation != OP_ONCE) ||
        !schedule_hides(module_site(module_at(caller->pc), caller->pc)))
        return false;
    struct thread *self = ++calls % CALLS_IN_CHARGE ? NULL : runtime_enter();
    if (self) {
        schedule_charge(self, CALLS_IN_CHARGE * STEPS_IN_CALL);
        runtime_leave(self);
    }
    return true;
}

static __attribute__((noinline)) int
sync_call(long a, long b, long c, long d, struct sync_entry *entry, const struct caller *caller)
{
    residue_note(caller->sp);
    if (!entry->next)
        entry->next = (sync_function *)libc_next(entry->name);
    if (schedule_has_hidden && is_lone_runtimes_own(entry, caller))
        return entry->next(a, b, c, d);
    /* A bad pointer should crash in libc, as it would without jostle. */
    struct thread *self =
        (uintptr_t)a > 4095 && !is_part_of_another(caller) ? runtime_enter() : NULL;
    if (!self)
        return entry->next(a, b, c, d);
    if (schedule_seeks_cycle())
        cycle_look(self, caller, CALLERS_REGISTERS(), KEPT_REGISTERS);
    const struct step step = describe(entry, caller, a, b);
    self->call_in_libc = false;
    const bool has_points = (world->runnable.length && process_of(self)->threads.length > 1) ||
                            !schedule_passes_over_lock(self, &step);
    if (has_points)
        schedule_call_point(self, &step, ASPECT_BEFORE);
    int owning = 0;
    if (!run_has_begun() && names_owner(&step))
        owning = operation_effects(step.operation) & EFFECT_ACQUIRE ? 1 : -1;
    if (step.operation == OP_SPIN_LOCK && !(entry->flags & TRIES) && mode.schedules &&
        libc_kind == LIBC_GLIBC)
        await_spinlock(self, &step);
    if (libc_kind == LIBC_MUSL)
        early_locks_release(&step);
    self->sync_call = step;
    runtime_leave(self);
    const int result = entry->next(a, b, c, d);
    if (libc_kind == LIBC_GLIBC && step.operation == OP_MUTEX_LOCK &&
        (result == 0 || result == EOWNERDEAD) &&
        (((const pthread_mutex_t *)a)->__data.__kind & KIND_ROBUST)) {
        renewed_ids_show("locks a robust mutex", ""); /* the kernel would not know its owner */
        world->any_robust = true;
    }
    return finish(entry, &step, result, owning, has_points);
}

#define X(name, operation, flags)                                                      \
    EXPORTED int wrap_##name(long a, long b, long c, long d) __asm__(#name);           \
    int wrap_##name(long a, long b, long c, long d)                                    \
    {                                                                                  \
        static LOOKUP_CACHE struct sync_entry entry = {NULL, #name, operation, flags}; \
        return sync_call(a, b, c, d, &entry, &CALLER());                               \
    }
SYNC_CALLS(X)
#undef X

static __thread uintptr_t start_routine;

/* Only for an entered program, whose libc has no table that says where it keeps the routine. */
static int wrap_pthread_create(long thread, long attributes, long routine, long argument)
{
    static sync_function *next;
    if (!next)
        next = (sync_function *)libc_next("pthread_create");
    start_routine = (uintptr_t)routine;
    return next(thread, attributes, routine, argument);
}

uintptr_t sync_take_start_routine(void)
{
    const uintptr_t routine = start_routine;
    start_routine = 0;
    return routine;
}

void sync_request_functions(void)
{
#define X(name, operation, flags) libc_request(#name, (void *)wrap_##name);
    SYNC_CALLS(X)
#undef X
    libc_request("pthread_create", (void *)wrap_pthread_create);
}

uint32_t sync_holder(const struct thread_record *blocked)
{
    const struct thread *holder = NULL;
    if (blocked->operation == OP_JOIN) {
        LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
            if (record_of(thread)->id == blocked->object)
                holder = thread;
        return holder ? holder->index : INDEX_NONE;
    }
    if (blocked->object & OBJECT_IN_SCRIPT) /* the log shows who has it */
        return INDEX_NONE;
    int tid = 0;
    if (libc_kind != LIBC_GLIBC) /* or the same; musl's plain locks name no owner */
        return early_locks_holder(blocked->object);
    if (blocked->operation == OP_MUTEX_LOCK)
        tid = ((const pthread_mutex_t *)blocked->object)->__data.__owner;
    else if (blocked->operation == OP_READ_LOCK || blocked->operation == OP_WRITE_LOCK)
        tid = ((const pthread_rwlock_t *)blocked->object)->__data.__cur_writer;
    /* The holder may have ended without unlocking. */
    for (uint32_t index = shared->totals.threads; tid && index-- > 0;)
        if (shared->threads[index].tid == tid)
            return index;
    return INDEX_NONE;
}
