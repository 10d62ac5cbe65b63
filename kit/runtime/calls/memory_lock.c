/* mlockall. The runtime's tables are far larger than any limit on locked memory, and would take
 * gigabytes if they were all brought in, so the target's own mappings are locked one by one. */
#include "runtime/base/lines.h"
#include "table.h"

#include <sys/mman.h>

extern HIDDEN char __bss_start[], _end[];

struct locking {
    bool at_once; /* and not as each page is first touched */
    bool locked_any;
    long error;
};

static bool overlaps(uintptr_t start, uintptr_t end, const void *first, const void *last)
{
    return start < (uintptr_t)last && end > (uintptr_t)first;
}

static bool lock_mapping(const char *line, void *context)
{
    struct locking *locking = context;
    const uintptr_t start = lines_number(&line, 16);
    line++;
    const uintptr_t end = lines_number(&line, 16);
    if (overlaps(start, end, shared, shared + 1) || overlaps(start, end, __bss_start, _end))
        return false;
    const long result = KERNEL(SYS_mlock2, start, end - start, MLOCK_ONFAULT);
    if (result == 0 && locking->at_once)
        KERNEL(SYS_mlock, start, end - start); /* fails for a guard, which needs no pages */
    locking->locked_any |= result == 0;
    locking->error = locking->error ? locking->error : result;
    return false;
}

/* What is beyond the limit may be the runtime's, so that alone is no failure. */
static long mlockall_call(struct call *call)
{
    const int flags = (int)call->args[0];
    if (!(flags & MCL_CURRENT) || (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
        return call_make(call);
    struct locking locking = {.at_once = !(flags & MCL_ONFAULT)};
    KERNEL(SYS_munlockall);
    lines_any("/proc/thread-self/maps", lock_mapping, &locking);
    if (!locking.locked_any)
        return locking.error;
    return flags & MCL_FUTURE ? KERNEL(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

SYSCALLS(memory_lock_calls) = {
    SYSCALL(mlockall, mlockall_call, OP_NONE, 0),
};
