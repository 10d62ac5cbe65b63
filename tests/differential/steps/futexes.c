#include "stage.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ways to name a word. All lie at the start of a page, so that only their memory tells them apart.
 */
enum place {
    OWN,               /* in the process's own memory, with FUTEX_PRIVATE_FLAG */
    OWN_AS_SHARED,     /* the same word without the flag, which is another futex */
    SHARED,            /* in shared memory */
    SHARED_AS_PRIVATE, /* the same word with the flag */
    ALIAS,             /* the same word through a second mapping */
    OTHER              /* in other shared memory */
};

static const struct word places[] = {
    WORD("own", OWN),       WORD("own", OWN),
    WORD("own", OWN),       WORD("own-as-shared", OWN_AS_SHARED),
    WORD("shared", SHARED), WORD("shared", SHARED),
    WORD("shared", SHARED), WORD("shared-as-private", SHARED_AS_PRIVATE),
    WORD("alias", ALIAS),   WORD("other", OTHER)};
static const struct word shared_places[] = {WORD("shared", SHARED), WORD("alias", ALIAS),
                                            WORD("other", OTHER)};
static const struct word lock_places[] = {WORD("own", OWN), WORD("shared", SHARED),
                                          WORD("shared", SHARED), WORD("alias", ALIAS)};
static const struct word values[] = {NAMED(0), NAMED(0), NAMED(0), NAMED(1)};
static const struct word stored[] = {NAMED(0), NAMED(1)};
static const struct word counts[] = {NAMED(0), NAMED(1), NAMED(1), WORD("all", INT_MAX)};
static const struct word masks[] = {NAMED(1), NAMED(2), NAMED(3)};

/* The words of a page that priority inheritance uses. */
enum { LOCK_WORD = 1, CONDITION_WORD = 2 };

static uint32_t *word_at(int32_t place)
{
    static _Alignas(PAGE) uint32_t own[CONDITION_WORD + 1];
    if (place == OWN || place == OWN_AS_SHARED)
        return own;
    return place == ALIAS   ? stage->alias_page
           : place == OTHER ? stage->other_page
                            : stage->shared_page;
}

static long futex(int32_t place, size_t offset, int command, long value, const void *limit,
                  const uint32_t *second, long third)
{
    const int flag = place == OWN || place == SHARED_AS_PRIVATE ? FUTEX_PRIVATE_FLAG : 0;
    return syscall(SYS_futex, word_at(place) + offset, command | flag, value, limit, second, third);
}

static long wait_on(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_WAIT, a[1], relative_time(a[2]), NULL, 0);
}

static long wait_with_mask(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_WAIT_BITSET, 0, absolute_time(CLOCK_MONOTONIC, a[2]), NULL, a[1]);
}

static long wake(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_WAKE, a[1], NULL, NULL, 0);
}

static long wake_with_mask(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_WAKE_BITSET, a[1], NULL, NULL, a[2]);
}

static long store(const int32_t *a)
{
    return __atomic_exchange_n(word_at(a[0]), (uint32_t)a[1], __ATOMIC_SEQ_CST);
}

static long requeue(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_CMP_REQUEUE, a[2], (void *)1, word_at(a[1]), 0);
}

/* Sets the second word to 0, and wakes its waiter too if it held the value. */
static long wake_with_operation(const int32_t *a)
{
    return futex(a[0], 0, FUTEX_WAKE_OP, 1, (void *)1, word_at(a[1]),
                 FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, a[2]));
}

/* The detail is the number of the actor that owns the lock, from 1, plus 10 if its owner died. */
static long note_owner(int32_t place, long result)
{
    const uint32_t word = word_at(place)[LOCK_WORD];
    if (result == 0 && (word & FUTEX_TID_MASK) == (uint32_t)self->tid)
        set_detail(self - stage->actors + 1 + (word & FUTEX_OWNER_DIED ? 10 : 0));
    return result;
}

static long lock(const int32_t *a)
{
    const struct timespec *limit = absolute_time(CLOCK_REALTIME, a[1]);
    return note_owner(a[0], futex(a[0], LOCK_WORD, FUTEX_LOCK_PI, 0, limit, NULL, 0));
}

static long try_lock(const int32_t *a)
{
    return note_owner(a[0], futex(a[0], LOCK_WORD, FUTEX_TRYLOCK_PI, 0, NULL, NULL, 0));
}

static long unlock(const int32_t *a)
{
    return futex(a[0], LOCK_WORD, FUTEX_UNLOCK_PI, 0, NULL, NULL, 0);
}

static long wait_for_requeue(const int32_t *a)
{
    return note_owner(a[0],
                      futex(a[0], CONDITION_WORD, FUTEX_WAIT_REQUEUE_PI, 0,
                            absolute_time(CLOCK_MONOTONIC, a[1]), word_at(a[0]) + LOCK_WORD, 0));
}

static long requeue_to_lock(const int32_t *a)
{
    return futex(a[0], CONDITION_WORD, FUTEX_CMP_REQUEUE_PI, 1, (void *)(long)a[1],
                 word_at(a[0]) + LOCK_WORD, 0);
}

#define PLACE DOMAIN(places)
#define SHARED_PLACE DOMAIN(shared_places)
#define LOCK DOMAIN(lock_places)
#define TIMEOUT DOMAIN(timeout_words)

/* clang-format off */
const struct call futex_calls[] = {
    {"futex-wait", wait_on, 24, WAITS_ALONE, TOPIC_FUTEX, {PLACE, DOMAIN(values), TIMEOUT}},
    {"futex-wait-bits", wait_with_mask, 6, WAITS_ALONE, TOPIC_FUTEX,
     {PLACE, DOMAIN(masks), TIMEOUT}},
    {"futex-wake", wake, 36, NEVER_WAITS, TOPIC_FUTEX, {PLACE, DOMAIN(counts)}},
    {"futex-wake-bits", wake_with_mask, 8, NEVER_WAITS, TOPIC_FUTEX,
     {PLACE, DOMAIN(counts), DOMAIN(masks)}},
    {"store", store, 6, NEVER_WAITS, TOPIC_FUTEX, {PLACE, DOMAIN(stored)}},
    {"futex-requeue", requeue, 6, NEVER_WAITS, TOPIC_FUTEX, {PLACE, SHARED_PLACE, DOMAIN(stored)}},
    {"futex-wake-op", wake_with_operation, 4, NEVER_WAITS, TOPIC_FUTEX,
     {PLACE, SHARED_PLACE, DOMAIN(stored)}},
    {"pi-lock", lock, 20, WAITS_ALONE, TOPIC_PI_FUTEX, {LOCK, TIMEOUT}},
    {"pi-trylock", try_lock, 5, NEVER_WAITS, TOPIC_PI_FUTEX, {LOCK}},
    {"pi-unlock", unlock, 30, NEVER_WAITS, TOPIC_PI_FUTEX, {LOCK}},
    {"pi-wait", wait_for_requeue, 6, WAITS_ALONE, TOPIC_PI_FUTEX, {LOCK, TIMEOUT}},
    {"pi-requeue", requeue_to_lock, 12, NEVER_WAITS, TOPIC_PI_FUTEX, {LOCK, DOMAIN(stored)}},
    {0},
};
/* clang-format on */
