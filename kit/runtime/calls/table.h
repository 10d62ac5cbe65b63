/* The system calls that the runtime handles. Each file in this folder declares its own, with
 * SYSCALLS. A call with no entry is made as it is. */
#ifndef JOSTLE_TABLE_H
#define JOSTLE_TABLE_H

#include "protocol/arch/kernel.h"
#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"

#include <errno.h>

struct call {
    struct thread *self;
    long number;
    long *args;
    const struct caller *caller;
    struct step step; /* its site is set for CALL_POINTS, and by call_locate */
    bool native;      /* the handler wants the instruction itself executed; see on_syscall */
    bool released;    /* the handler has taken the thread out of control */
};

enum call_flags {
    /* It may come before the run begins: it neither changes anything that a fork shares with the
     * warm process, nor learns anything in which they differ. Its handler may still begin it. */
    CALL_SHAREABLE = 1,
    /* There is a preemption point before it and after it. */
    CALL_POINTS = 2,
    /* Its first argument is a descriptor, which is the step's object. */
    CALL_DESCRIPTOR = 4,
    /* Its first or its second argument is a path, whose hash is the step's object. */
    CALL_PATH = 8,
    CALL_PATH_AT = 16,
    /* It is handled even when a sanitizer's runtime makes it, though with no preemption point. */
    CALL_FROM_SANITIZER = 32
};

struct syscall_entry {
    long number;
    const char *name;
    /* Runs inside the runtime and returns the result. NULL to make the call as it is. */
    long (*handler)(struct call *call);
    uint8_t operation;
    uint8_t flags;
};

#define SYSCALL(name, handler, operation, flags)     \
    {                                                \
        SYS_##name, #name, handler, operation, flags \
    }

#define SHAREABLE(name) SYSCALL(name, NULL, OP_NONE, CALL_SHAREABLE)

#define SYSCALLS(id)                 \
    __attribute__((used, aligned(8), \
                   section("jostle_syscalls"))) static const struct syscall_entry id[]

/* What a look at the kernel's state that finds nothing costs, for spin_look. */
enum { LOOK_NANOSECONDS = 300 };

/* Null, or as good as. The kernel refuses it, so a handler must leave such a call to the kernel. */
static inline bool is_wild(const void *pointer)
{
    return (uintptr_t)pointer + 4096 <= 8192;
}

void syscalls_start(void);

/* Makes the call as it stands. */
long call_make(struct call *call);

/* For a wrapper: handles a call as if libc had made it, and returns as libc would, with errno. */
long call_as_libc(long number, long a, long b, long c, const struct caller *caller);

/* Sets the step's site and operation. */
void call_locate(struct call *call, uint32_t operation);

/* Whether the target made the call through libc's syscall() or with its own instruction. */
bool call_is_raw(const struct call *call);

#endif
