#include "vfork.h"

#include "runtime/calls/io/descriptor.h"
#include "runtime/calls/io/held.h"
#include "runtime/core/turn.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Set while the child has this thread's storage for its own. */
static __thread struct thread *absent_parent;

static bool may_sleep(const struct syscall_row *row, const long args[6])
{
    const struct path_argument *path = &path_call(row->number)->paths[0];
    struct stat status = {0};
    /* A futex in its memory is its parent's, and would be known as another. */
    if (!row->handler || row->number == SYS_futex ||
        !((row->flags & CALL_WAITS) || row->operation == OP_SLEEP))
        return false;
    if (row->number == SYS_fcntl)
        return (int)args[1] == F_SETLKW || (int)args[1] == F_OFD_SETLKW;
    if (path->use == PATH_OPENS) {
        KERNEL(SYS_newfstatat, argument_value(args, path->folder, AT_FDCWD),
               argument_value(args, path->path, 0), &status, 0);
        return S_ISFIFO(status.st_mode);
    }
    return row->number == SYS_flock || !row->descriptor || (row->source && row->sink) ||
           descriptor_inspect(argument_value(args, row->descriptor, -1)).type != JOSTLE_FILE;
}

static void go_on_as(struct thread *thread)
{
    this_thread = thread;
    this_process = thread->process;
    turn_address(thread, TURN_TO_RUN);
}

bool vfork_make_waiting_call(struct thread *child, struct syscall_frame *frame)
{
    const struct syscall_row *row = syscall_row(frame->rax);
    if (!mode.schedules || absent_parent || !may_sleep(row, frame->args))
        return false;
    struct thread *parent = absent_parent = this_thread;
    struct thread_record *record = record_of(child);
    const site_key first_site = record->site;
    const uint64_t mask = child->mask;
    record->tid = shared->processes[child->process].pid;
    record->gate = 0;
    child->masked = false;
    /* On no queue, since only its child's end or exec can bring it back. */
    parent->key = child->process;
    thread_move(parent, THREAD_UNSCHEDULED, NULL);
    go_on_as(child);

    struct call call = {
        .self = child,
        .row = row,
        .number = frame->rax,
        .args = frame->args,
        .caller = &frame->caller,
        .step = {.site = SITE_NONE,
                 .object = (uint32_t)argument_value(frame->args, row->descriptor, 0)}};
    call_locate(&call, row->operation);
    do {
        frame->rax = row->handler(&call);
        held_release(child);
    } while (frame->rax == CALL_RESTART);
    runtime_leave(child);
    runtime_enter();

    child->masked = true;
    child->mask = mask;
    record->site = first_site;
    record->gate = 1; /* its new program waits there for its first turn */
    thread_move(parent, THREAD_RUNNABLE, NULL);
    go_on_as(parent);
    absent_parent = NULL;
    return true;
}

void vfork_resume(void)
{
    if (!absent_parent)
        return;
    this_thread = absent_parent;
    absent_parent = NULL;
    turn_ask_back(this_thread);
}
