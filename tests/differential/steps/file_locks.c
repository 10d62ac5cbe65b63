/* One file is open twice, as file.a and file.b. */
#include "stage.h"

#include <fcntl.h>
#include <sys/file.h>

static const struct word flock_operations[] = {NAMED(LOCK_SH), NAMED(LOCK_EX),
                                               NAMED(LOCK_EX), NAMED(LOCK_UN),
                                               NAMED(LOCK_UN), NAMED(LOCK_EX | LOCK_NB)};
static const struct word types[] = {NAMED(F_RDLCK), NAMED(F_WRLCK), NAMED(F_WRLCK), NAMED(F_UNLCK),
                                    NAMED(F_UNLCK)};
static const struct word ranges[] = {WORD("first", 1), WORD("second", 2), WORD("both", 3)};

static long lock_whole(const int32_t *a)
{
    return flock(a[0], a[1]);
}

static long lock_range(const int32_t *a, int command)
{
    struct flock lock = {.l_type = (short)a[1], .l_start = a[2] == 2, .l_len = a[2] == 3 ? 2 : 1};
    const long result = fcntl(a[0], command, &lock);
    set_detail(lock.l_type);
    return result;
}

static long lock_for_process(const int32_t *a)
{
    return lock_range(a, F_SETLKW);
}

static long lock_for_description(const int32_t *a)
{
    return lock_range(a, F_OFD_SETLKW);
}

static long try_lock(const int32_t *a)
{
    return lock_range(a, F_SETLK);
}

static long test_lock(const int32_t *a)
{
    const long result = lock_range(a, F_GETLK);
    set_detail(self->outcome.detail != F_UNLCK); /* which of several it names is up to the kernel */
    return result;
}

static long open_again(const int32_t *a)
{
    return place_descriptor(open(stage->file, O_RDWR), a[0]);
}

#define RANGE                                               \
    {                                                       \
        DESCRIPTORS(IS_FILE), DOMAIN(types), DOMAIN(ranges) \
    }

const struct call lock_calls[] = {
    {"flock", lock_whole, 20, WAITS_FOR_LOCK, 0, {DESCRIPTORS(IS_FILE), DOMAIN(flock_operations)}},
    {"lock", lock_for_process, 24, WAITS_FOR_LOCK, 0, RANGE},
    {"ofd-lock", lock_for_description, 12, WAITS_FOR_LOCK, 0, RANGE},
    {"try-lock", try_lock, 4, NEVER_WAITS, 0, RANGE},
    {"test-lock", test_lock, 2, NEVER_WAITS, 0, RANGE},
    {"reopen", open_again, 3, NEVER_WAITS, 0, {DESCRIPTORS(IS_FILE)}},
    {0},
};
