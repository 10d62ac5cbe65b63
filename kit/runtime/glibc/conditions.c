#include "conditions.h"

#include "kind.h"
#include "runtime/arch/diverted_return.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <errno.h>
#include <linux/futex.h>

/* Between the system call and the function that waits lie only a few small frames. */
enum { MOST_FRAMES = 8, MOST_FRAME_BYTES = 2048 };

static bool is_nearby(const struct caller *caller, const void *address)
{
    return (uintptr_t)address - caller->sp < MOST_FRAME_BYTES;
}

/* From 2.25 on, glibc's waiter has pushed a cleanup handler, whose argument this is. */
struct glibc_waiter {
    uint64_t position; /* odd or even, as is the group that it waits in */
    uintptr_t condition;
};

struct glibc_cleanup {
    void (*handler)(void *);
    const struct glibc_waiter *argument;
};

/* Where a descriptor has its latest handler, and a condition the futexes of its two groups. */
enum { GLIBC_CLEANUP = 0x2f8, GLIBC_GROUPS = 40, GLIBC_GROUPS_FROM_2_41 = 32 };

static const struct glibc_waiter *find_glibc_waiter(const struct caller *caller, uintptr_t word)
{
    const struct glibc_cleanup *cleanup =
        *(const struct glibc_cleanup **)(void *)(libc_thread_descriptor() + GLIBC_CLEANUP);
    if (!is_nearby(caller, cleanup) || !is_nearby(caller, cleanup->argument))
        return NULL;
    const struct glibc_waiter *waiter = cleanup->argument;
    const uintptr_t groups = word - waiter->position % 2 * sizeof(uint32_t) - waiter->condition;
    return groups == GLIBC_GROUPS || groups == GLIBC_GROUPS_FROM_2_41 ? waiter : NULL;
}

/* On a timeout it leaves its group, passes on any signal that was meant for it, and takes the
 * mutex. Only its result is then wrong. The function that returns that has the waiter in its frame.
 */
static long wake_in_glibc(const struct caller *caller, uintptr_t word)
{
    const uintptr_t waiter = (uintptr_t)find_glibc_waiter(caller, word);
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    for (int depth = 0; waiter && depth < MOST_FRAMES && unwind_step_safely(&cursor); depth++) {
        if (cursor.sp > waiter) {
            return_without_error((uintptr_t *)cursor.sp - 1, ETIMEDOUT);
            return -ETIMEDOUT;
        }
    }
    return 0;
}

/* In musl only a wait on a condition masks cancellation. The state lies 16 bytes after the thread's
 * id, which before version 1.2.2 followed an unused word. Before 1.1.20 a flag lies there, which is
 * never 2, so those versions get no spurious wakeups. */
static bool masks_cancellation(void)
{
    enum { ID = 0x30, OLD_ID = 0x38, STATE_AFTER_ID = 16, MASKED = 2 };
    const char *descriptor = libc_thread_descriptor();
    return descriptor[(*(const int *)(const void *)(descriptor + ID) ? ID : OLD_ID) +
                      STATE_AFTER_ID] == MASKED;
}

/* It waits until its word changes. For a shared condition that is a count of signals, which follows
 * a word of ones. For a private one it is a lock in its own frame, which follows its state and is
 * no less locked as 1 than as 2. The other locks that it may wait for are placed or valued
 * otherwise.
 */
static void wake_in_musl(const struct caller *caller, uint32_t *word, uint32_t expected,
                         bool is_private)
{
    enum { WAITING = 0, LOCKED = 1, CONTENDED = 2 };
    const bool is_aligned = (uintptr_t)word % sizeof(uint64_t) == 0;
    if (!masks_cancellation())
        return;
    if (!is_private && is_aligned && is_readable(word - 2) && (word[-2] & word[-1]) == UINT32_MAX)
        __atomic_add_fetch(word, 1, __ATOMIC_SEQ_CST);
    else if (!is_aligned && is_nearby(caller, word) && expected == CONTENDED && word[-1] == WAITING)
        __atomic_compare_exchange_n(word, &expected, LOCKED, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
}

long conditions_wake_spuriously(const struct caller *caller, const long args[6])
{
    const long command = args[1] & FUTEX_CMD_MASK;
    if (!modules_entered || !is_readable(thread_pointer_of_target()))
        return 0;
    if (libc_kind == LIBC_MUSL && command == FUTEX_WAIT)
        wake_in_musl(caller, (uint32_t *)args[0], (uint32_t)args[2], args[1] & FUTEX_PRIVATE_FLAG);
    return libc_kind == LIBC_GLIBC ? wake_in_glibc(caller, (uintptr_t)args[0]) : 0;
}
