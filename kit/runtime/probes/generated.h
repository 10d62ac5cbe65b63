/* Code that the target generates has no preemption points, so races in it cannot be searched. One
 * run finds out whether several threads of a process execute any. For the thread that has the turn.
 */
#ifndef JOSTLE_GENERATED_H
#define JOSTLE_GENERATED_H

#include "runtime/core/state.h"
#include "runtime/modules/modules.h"

#include <sys/mman.h>
#include <sys/syscall.h>

void generated_watch_call(struct thread *self, long number, uint32_t operation);

/* Before each system call, in any run. */
static inline void generated_before_call(struct thread *self, long number, const long args[6],
                                         uint32_t operation)
{
    /* A test runner that rewrites `main` in each of its workers makes no code of the target's. */
    if ((number == SYS_mmap || number == SYS_mprotect || number == SYS_pkey_mprotect) &&
        args[2] & PROT_EXEC && !(self->spared && module_at((uintptr_t)args[0])))
        shared->control.made_code = true;
    if (shared->plan.finds_generated_code)
        generated_watch_call(self, number, operation);
}

#endif
