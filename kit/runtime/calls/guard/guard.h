/* Puts each system call that could reach the real world before the judge (kit/guard), and does as
 * it rules: sends the call to the run's own copies, or stops the run so that it can start again
 * isolated. */
#ifndef JOSTLE_GUARD_H
#define JOSTLE_GUARD_H

#include "runtime/calls/table.h"

#include <sys/socket.h>

struct guarded_call {
    long result;
    /* The rest is the guard's own. */
    uint32_t guards; /* 0 if there is nothing to do afterwards */
    long number;
    long *args;
    struct judge *judge;
    struct msghdr message;
    socklen_t address_room;
};

/* Goes just before a call, whose arguments it may change. Returns whether to make it, and to put
 * its result in `call`. `is_modelled` says that its handler will run. Any task may call these. */
bool guard_before(struct guarded_call *call, const struct syscall_row *row, long number,
                  long args[6], bool is_modelled);

/* Returns the result for the target. */
long guard_after(struct guarded_call *call);

/* For a file that the loader opens. */
void guard_library(const char *path);

/* No view of the files holds System V objects or POSIX message queues, so the keeper removes those
 * that a run made. The thread that has the turn asks before a call, and if so notes its result. */
bool guard_will_create_ipc(const struct call *call);
void guard_note_ipc(const struct call *call, long result);

#endif
