#include "side_effects.h"

#include "known.h"
#include "runtime/base/text.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct expected {
    bool signals;
    bool signals_anywhere; /* and not only in the processes that asked */
    bool from_any_file;    /* and not only from Unix sockets */
    bool file_events;
    long quietly_closed; /* plus 1: what the call in progress has closed, if that raised nothing */
};

static RUN_STATE(struct expected, expected);
PROCESS_STATE(bool, expects_signals);

static bool is_unix_socket(long fd)
{
    int domain = AF_UNSPEC;
    KERNEL(SYS_getsockopt, fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return domain == AF_UNIX;
}

void side_effects_expect_signals(struct thread *self, long fd, long owner)
{
    expected->from_any_file |= !is_unix_socket(fd) || !edition_has(SINCE_MORE_THINNING);
    expected->signals = *expects_signals(process_of(self)) = true;
    expected->signals_anywhere |= owner != 0 && process_by_pid(owner) != self->process;
    run_become_concurrent(self); /* the handler may be what ends a spin */
}

bool side_effects_send_signals(void)
{
    return expected->signals;
}

static bool can_raise(long fd)
{
    return expected->from_any_file || is_unix_socket(fd);
}

bool side_effects_can_signal(long fd)
{
    return expected->signals && (can_raise(fd) || !edition_has(SINCE_FEWER_LOOKS));
}

long side_effects_make(struct call *call)
{
    const long *args = call->args;
    if (!expected->signals)
        return call_make(call);
    runtime_mask(call->self);
    if (call->number == SYS_close && !can_raise(args[0]))
        expected->quietly_closed = args[0] + 1;
    return kernel_call(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* A descriptor that has been closed may have been anything. */
static bool may_have_raised(long fd)
{
    return can_raise(fd) || KERNEL(SYS_fcntl, fd, F_GETFD) < 0;
}

void side_effects_route_signals(struct thread *self, long fd)
{
    if (!expected->signals || (fd >= 0 && expected->quietly_closed == fd + 1) ||
        !may_have_raised(fd))
        return;
    bool any = false;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (expected->signals_anywhere || *expects_signals(process_of(thread)))
            any |= signals_route_raised(self, thread);
    if (any)
        wait_look(self, CHANNEL_DESCRIPTORS); /* for signalfd */
}

static bool may_wake(enum path_use use)
{
    return use == PATH_RUNS || use >= PATH_OPENS;
}

static bool may_reach_owned_file(const struct call *call)
{
    const struct syscall_row *row = call->row;
    if (expected->from_any_file || row->operation == OP_CLOSE || row->operation == OP_EXEC ||
        (row->source && row->sink))
        return true;
    return row->descriptor && may_have_raised(argument_value(call->args, row->descriptor, -1));
}

void side_effects_look(const struct call *call)
{
    const struct syscall_row *row = call->row;
    if (!(expected->signals || expected->file_events) ||
        !(row->descriptor || may_wake(path_call(call->number)->paths[0].use) ||
          row->operation == OP_CLOSE))
        return;
    if (expected->signals && !expected->quietly_closed && may_reach_owned_file(call))
        side_effects_route_signals(call->self, -1);
    expected->quietly_closed = 0;
    if (expected->file_events)
        wait_look(call->self, CHANNEL_DESCRIPTORS);
}

static long watch_files_call(struct call *call)
{
    const char *path = call->number == SYS_inotify_add_watch ? (const char *)call->args[1] : NULL;
    struct stat status = {0};
    if (path && KERNEL(SYS_stat, path, &status) == 0 &&
        !known_has(status.st_dev, status.st_ino, FACT_MADE))
        world->watches_real_files |= !text_after(path, shared->settings.tmpdir);
    expected->file_events = true;
    return call_make(call);
}

static long notify_call(struct call *call)
{
    side_effects_expect_signals(call->self, -1, 0);
    return call_make(call);
}

SYSCALLS(side_effect_calls) = {
    SYSCALL(inotify_add_watch, watch_files_call, OP_NONE, 0, ON(0)),
    PLAIN(inotify_rm_watch, ON(0)),
    SYSCALL(fanotify_init, watch_files_call, OP_NONE, CALL_MAKES_DESCRIPTOR),
    SYSCALL(mq_notify, notify_call, OP_NONE, 0, ON(0)),
};
