/* Code that the target generates has no preemption points, so races in it cannot be searched. One
 * run finds out whether several threads of a process execute any. For the thread that has the turn.
 */
#ifndef JOSTLE_GENERATED_H
#define JOSTLE_GENERATED_H

#include "runtime/core/state.h"
#include "runtime/modules/modules.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* `caller` has made this memory executable. */
void generated_note_code(const struct caller *caller, uintptr_t start, size_t size);

/* Before each system call of a run with `finds_generated_code`. */
void generated_watch_call(struct thread *self, long number, uint32_t operation);

/* After each system call, in any run. */
static inline void generated_after_call(const struct thread *self, const struct caller *caller,
                                        long number, const long args[6], long result)
{
    /* A test runner that rewrites `main` in each of its workers makes no code of the target's. */
    if ((number == SYS_mmap || number == SYS_mprotect || number == SYS_pkey_mprotect) &&
        args[2] & PROT_EXEC && !(self->spared && module_at((uintptr_t)args[0])))
        generated_note_code(caller, (uintptr_t)(number == SYS_mmap ? result : args[0]),
                            (size_t)args[1]);
}

#endif
