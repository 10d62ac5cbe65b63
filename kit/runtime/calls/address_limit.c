/* Limits on resources. The run's shared memory and the runtime's own variables are large, and must
 * not use up a limit that the target puts on its address space. So the kernel is given that much
 * more, and the target is shown less. */
#include "table.h"

#include <errno.h>
#include <sys/resource.h>

/* Whether a member has set one. Its children inherit that. */
static RUN_STATE(bool, is_widened);

static rlim_t own_share(void)
{
    extern const char __ehdr_start[] HIDDEN, _end[] HIDDEN;
    return sizeof(struct shared) + ((uintptr_t)_end - (uintptr_t)__ehdr_start);
}

static rlim_t widen(rlim_t limit)
{
    return add_saturating(limit, own_share());
}

static rlim_t narrow(rlim_t limit)
{
    return limit == RLIM_INFINITY || limit < own_share() ? limit : limit - own_share();
}

static long limit_call(struct call *call)
{
    const long *args = call->args;
    const bool has_pid = call->number == SYS_prlimit64;
    const struct rlimit *given = (const void *)(has_pid                         ? args[2]
                                                : call->number == SYS_setrlimit ? args[1]
                                                                                : 0);
    struct rlimit *old = (void *)(has_pid                         ? args[3]
                                  : call->number == SYS_getrlimit ? args[1]
                                                                  : 0),
                  now = {0};
    const long pid = has_pid ? args[0] : 0;
    if ((int)args[has_pid] != RLIMIT_AS || is_wild_option((long)given) ||
        is_wild_option((long)old) || (!given && !old) ||
        (pid && process_by_pid(pid) == INDEX_NONE) ||
        KERNEL(SYS_prlimit64, pid, RLIMIT_AS, NULL, &now) != 0)
        return call_make(call);
    const struct rlimit shown =
        *is_widened ? (struct rlimit){narrow(now.rlim_cur), narrow(now.rlim_max)} : now;
    if (given) {
        if (given->rlim_cur > given->rlim_max)
            return -EINVAL;
        /* Only a target that raises the hard limit needs the right to. */
        const rlim_t most = given->rlim_max > shown.rlim_max
                                ? widen(given->rlim_max)
                                : least(widen(given->rlim_max), now.rlim_max);
        const long result =
            KERNEL(SYS_prlimit64, pid, RLIMIT_AS,
                   (&(struct rlimit){least(widen(given->rlim_cur), most), most}), NULL);
        if (result != 0)
            return result;
        *is_widened = true;
    }
    if (old)
        *old = shown;
    return 0;
}

static bool only_reads_limit(const struct call *call)
{
    return !call->args[2];
}

SYSCALLS(limit_calls) = {
    SYSCALL(getrlimit, limit_call, OP_NONE, CALL_SHAREABLE),
    SYSCALL(setrlimit, limit_call, OP_NONE, 0),
    SYSCALL(prlimit64, limit_call, OP_NONE, CALL_SHAREABLE, .process = ARG(0), UNDO(NOTHING),
            .can_undo = only_reads_limit),
};
