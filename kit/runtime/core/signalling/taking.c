/* A thread's taking the signals that are pending for it. */
#include "internal.h"

#include "runtime/base/lines.h"
#include "runtime/base/text.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"

static bool read_pending_line(const char *line, void *context)
{
    struct pending_signals *pending = context;
    const char *own = text_after(line, "SigPnd:"), *common = text_after(line, "ShdPnd:");
    if (own)
        pending->of_thread = lines_number(&own, 16);
    if (common)
        pending->of_process = lines_number(&common, 16);
    return common;
}

struct pending_signals signals_read_pending(int32_t pid, int32_t tid)
{
    char path[48];
    struct pending_signals pending = {0};
    text_format(path, sizeof path, "/proc/%d/task/%d/status", pid, tid);
    lines_any(path, read_pending_line, &pending);
    return pending;
}

uint64_t signals_pending(const struct thread *self, uint64_t mask)
{
    return all_pending() & ~mask & (effective(process_of(self)) | self->mask);
}

bool signals_take(struct thread *self, uint64_t mask, bool restartable)
{
    schedule_admit_taker(self);
    signals_handled(self);
    const struct process *process = process_of(self);
    const uint64_t pending = all_pending() & ~mask;
    if (!pending)
        return false;
    const uint64_t interrupting = pending & effective(process) & (process->handled | ~STOPPING);
    /* Since 2.41 glibc acts on a cancellation that arrives here only when the call says EINTR. */
    const uint64_t restarting = restartable ? process->restarting & ~BIT(SIGNAL_CANCEL) : 0;
    const uint64_t own = self->mask;
    self->mask = mask == own ? own : own | mask | pending;
    runtime_leave(self);
    /* The first handler's return brings back the thread's own mask, which may hold up the rest. */
    if (mask != own)
        KERNEL(SYS_ppoll, NULL, 0, &(struct timespec){0}, &mask, sizeof mask);
    runtime_enter();
    if (mask != own) {
        runtime_mask(self);
        self->mask = own;
    }
    return (interrupting & ~restarting) != 0;
}

void signals_take_deadly(struct thread *self)
{
    runtime_mask(self);
    const uint64_t dumping = BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) |
                             BIT(SIGFPE) | BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGSYS) | BIT(SIGXCPU) |
                             BIT(SIGXFSZ);
    const uint64_t deadly =
        FATAL & ~dumping & ~signals_handled(self) & ~process_of(self)->ignored & ~self->mask;
    if (all_pending() & deadly)
        signals_take(self, ~deadly, false);
}
