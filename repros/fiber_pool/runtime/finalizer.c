#include "finalizer.h"

#include "../../common/system.h"
#include "fiber.h"

#include <errno.h>
#include <stdlib.h>

struct garbage {
    void (*finalize)(void *);
    void *object;
    struct garbage *next;
};

static _Thread_local struct garbage *oldest, *newest;
static _Thread_local size_t garbage_count;
static _Thread_local size_t garbage_limit = 1024;

void fiber_defer_finalizer(void (*finalize)(void *), void *object)
{
    struct garbage *garbage = allocate(1, sizeof *garbage);
    *garbage = (struct garbage){.finalize = finalize, .object = object};
    if (oldest)
        newest->next = garbage;
    else
        oldest = garbage;
    newest = garbage;
    garbage_count++;
}

void fiber_run_finalizers(void)
{
    const int saved_errno = errno;
    while (oldest) {
        /* Unlink first: the finalizer may suspend, or come back here. */
        const struct garbage garbage = *oldest;
        free(oldest);
        oldest = garbage.next;
        garbage_count--;
        fiber_protect(garbage.finalize, garbage.object);
    }
    errno = saved_errno;
}

void fiber_run_finalizers_if_due(void)
{
    if (garbage_count >= garbage_limit)
        fiber_run_finalizers();
}

void fiber_set_garbage_limit(size_t limit)
{
    garbage_limit = limit;
}
