/* The table of system calls. A call has one row, which says all that the runtime knows of it: how
 * it is logged, which arguments are descriptors and ids, what it does to them, whether a run
 * that made it can be undone, and how it can fail. The guard, the log, free mode, undoing and the
 * injectors all read the row, and have no lists of their own. Only the arguments that name files
 * are in a table apart, guard/path_calls.h, since the keeper needs them too.
 *
 * Each file under this folder declares its rows with SYSCALLS, next to their handlers. A call with
 * no row begins the run, is made as it is, and cannot be undone. Any thread may read the table. */
#ifndef JOSTLE_TABLE_H
#define JOSTLE_TABLE_H

#include "guard/path_calls.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"
#include "runtime/modules/unwind.h"

#include <errno.h>
#include <jostle.h>

/* A call that a controlled thread is making. */
struct call {
    struct thread *self;
    const struct syscall_row *row;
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
    /* It can sleep until something else wakes it. */
    CALL_WAITS = 4,
    /* It is handled even when a sanitizer's runtime makes it, though with no preemption point. */
    CALL_FROM_SANITIZER = 8,
    /* Its handler runs in free mode too, where other calls go straight to the kernel. */
    CALL_IN_FREE_MODE = 16,
    /* Its shortage can only happen if its descriptor is a file that takes up storage. */
    CALL_NEEDS_STORAGE = 32,
    /* Its result is a new descriptor. */
    CALL_MAKES_DESCRIPTOR = 64,
    /* Its `address` becomes the socket's own, and is not a peer's. */
    CALL_BINDS = 128
};

/* What it takes to run again in the same process after the call; see reuse/reuse.h. */
enum undo {
    UNDO_NEVER,
    UNDO_NOTHING,  /* it leaves nothing behind in the kernel */
    UNDO_IF_OWN,   /* nor does this, on a descriptor that the run made or a standard stream */
    UNDO_IN_COPY,  /* nor this in a copy of a snapshot, which renews its threads and files */
    UNDO_SETTINGS, /* such a copy puts back its signal handlers, its working folder and its umask */
    UNDO_CLOSE,    /* close the descriptors that it made */
    UNDO_UNMAP,    /* unmap what it mapped */
    UNDO_IF_MAPPED, /* nothing, if the run mapped the range in its first two arguments */
    UNDO_REMAP,     /* both of those, for the new range and the old */
    UNDO_BREAK      /* put the program break back */
};

struct syscall_row {
    long number;
    const char *name;
    /* Runs inside the runtime and returns the result. NULL to make the call as it is. */
    long (*handler)(struct call *call);
    /* Takes its place in free mode. */
    long (*free_handler)(struct call *call);
    uint8_t operation; /* as it is logged */
    uint16_t flags;

    argument descriptor; /* the step's object; without one, that is the hash of its first path */
    argument source;     /* a descriptor that it takes data from */
    argument sink;       /* one whose data it changes */
    argument pair;       /* an int[2] that it fills with new descriptors */
    argument address;    /* a socket address, followed by its size */
    argument message;    /* a struct msghdr to send, which may hold an address */
    bool gets_ipc;       /* see call_gets_ipc in guard/judge.h */
    argument process;    /* a process id */
    argument thread;     /* a thread id */
    argument signal;     /* that it sends to them */

    uint8_t undo;
    /* If set, `undo` holds only for the arguments that this accepts. */
    bool (*can_undo)(const struct call *call);

    struct jostle_shortage shortage;
    /* If set, adds to what injectors are told, from the arguments. */
    void (*describe)(const struct call *call, struct jostle_event *event);
};

/* SYSCALL(name, handler, operation, flags, further fields...) */
#define SYSCALL(id, function, logged_as, ...)                                         \
    {                                                                                 \
        .number = SYS_##id, .name = #id, .handler = function, .operation = logged_as, \
        .flags = __VA_ARGS__                                                          \
    }

/* Rows for calls that need no handler and are not logged. */
#define PLAIN(id, ...) SYSCALL(id, NULL, OP_NONE, 0, __VA_ARGS__)
#define SHAREABLE(id, ...) SYSCALL(id, NULL, OP_NONE, CALL_SHAREABLE, __VA_ARGS__)

/* Further fields. The numbers are indexes of arguments. */
#define ON(fd) .descriptor = ARG(fd)
#define READS(fd) ON(fd), .source = ARG(fd)
#define WRITES(fd) ON(fd), .sink = ARG(fd)
#define UNDO(how) .undo = UNDO_##how
#define FAILS(kind, error) .shortage = {kind, #error, error}

#define SYSCALLS(id)                 \
    __attribute__((used, aligned(8), \
                   section("jostle_syscalls"))) static const struct syscall_row id[]

/* A handler's result, if its row has CALL_WAITS: a signal has ended its wait and the call is to be
 * made again from the start. The kernel uses the same number for this. */
enum { CALL_RESTART = -512 };

/* What a look at the kernel's state that finds nothing costs, for spin_look. */
enum { LOOK_NANOSECONDS = 300 };

/* Null, or nothing can be read there. The kernel refuses it, so a handler must leave such a call to
 * the kernel. Most pointers are to the caller's own frame, and those cost no system call. */
static inline bool is_wild(const void *pointer)
{
    enum { NEARBY_STACK_BYTES = 16384 };
    return (uintptr_t)pointer - (uintptr_t)__builtin_dwarf_cfa() > NEARBY_STACK_BYTES &&
           !is_readable((const void *)((uintptr_t)pointer & -sizeof(uint64_t)));
}

/* The same for an argument that may be null. */
static inline bool is_wild_option(long argument)
{
    return argument && is_wild((const void *)argument);
}

void syscalls_start(void);

/* After modules have been loaded. */
void syscalls_note_libc(void);

/* Never NULL: a call that has no row gets an empty one, with no name. */
const struct syscall_row *syscall_row(long number);

/* For a call with PATH_OPENS, whose pointers may be wild: its O_ flags, and whether those leave the
 * file as it is. */
long syscall_open_flags(long number, const long args[6]);
bool syscall_only_reads(long number, const long args[6]);

/* The rest is for the thread that has the turn. */

/* Makes the call as it stands. */
long call_make(struct call *call);

/* For a wrapper: handles a call as if libc had made it, and returns as libc would, with errno. */
long call_as_libc(long number, long a, long b, long c, const struct caller *caller);

/* Sets the step's site and operation. */
void call_locate(struct call *call, uint32_t operation);

/* Whether the target made the call through libc's syscall() or with its own instruction. */
bool call_is_raw(const struct call *call);

#endif
