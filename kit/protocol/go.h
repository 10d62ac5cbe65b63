/* What the command tells the runtime about a Go program, in the patch's layout tables. Addresses
 * are link-time addresses. */
#ifndef JOSTLE_GO_H
#define JOSTLE_GO_H

#include <stdint.h>

/* Whose code it is. */
enum go_code {
    GO_NONE,      /* not Go's */
    GO_OWN,       /* the program's, its dependencies' or a test's */
    GO_UNGUARDED, /* the library's, for a type that leaves locking to its user */
    GO_LIBRARY,
    GO_INNER, /* the insides of a lock or the like, whose use as a whole is one step; and `testing`
               */
    GO_SYSTEM_CALL, /* makes calls for the runtime and for the library alike */
    GO_RUNTIME
};

/* It lasts until the next one starts. */
struct go_range {
    uint32_t start;
    uint32_t code;
};

/* Why a function of Go's calls jostle. */
enum go_hook {
    GO_HOOK_NONE,
    /* A goroutine is about to do the note's operation. */
    GO_HOOK_OPERATION, /* on its first argument */
    GO_HOOK_TRY_RECEIVE,
    GO_HOOK_SELECT,
    GO_HOOK_SLEEP,
    GO_HOOK_EXIT,
    GO_HOOK_MAIN_RETURNS,
    /* No preemption point. */
    GO_HOOK_MAIN_STARTS,
    GO_HOOK_PARALLEL,
    GO_HOOK_FINALIZER, /* one is being set */
    GO_HOOK_SELECT_LOCKS,
    GO_HOOK_POLL,
    GO_HOOK_ENQUEUE,
    GO_HOOK_FIND,
    GO_HOOK_EXECUTE,
    GO_HOOK_PARK,
    GO_HOOK_YIELD,
    GO_HOOK_REQUEUE,
    GO_HOOK_END,
    GO_HOOK_LEAVING, /* its first argument is the goroutine */
    GO_HOOK_LEFT,
    GO_HOOK_MONITOR,
    GO_HOOK_SWEPT, /* the collector's sweeper has found nothing more to sweep */
    GO_HOOK_THREAD_STARTS,
    GO_HOOK_THREAD_STARTED,
    GO_HOOK_FATAL,
    GO_HOOK_PANIC, /* that nothing has recovered from */
    GO_HOOK_RACE,
    GO_HOOK_SPIN,
    GO_HOOK_CLOCK,
    GO_HOOK_NOW,
    GO_HOOK_CYCLES,
    GO_HOOK_SKIP
};

/* Functions that the runtime calls or recognises. A program may lack those after `main`. */
#define GO_FUNCTIONS(X)                      \
    X(async_preempt, "runtime.asyncPreempt") \
    X(enqueue, "runtime.runqput")            \
    X(yield, "runtime.goyield_m")            \
    X(park, "runtime.park_m")                \
    X(main, "runtime.main")                  \
    X(old_finalizers, "runtime.runfinq")     \
    X(finalizers, "runtime.runFinalizers")   \
    X(cleanups, "runtime.runCleanups")       \
    X(test_alarm, "testing.(*M).startAlarm.func1")

/* Fields of the runtime's structs: the struct, the path of names within it, and the size. */
#define GO_FIELDS(X)                               \
    X(g_stack_low, g, "stack.lo", 8)               \
    X(g_stack_high, g, "stack.hi", 8)              \
    X(g_m, g, "m", 8)                              \
    X(g_sp, g, "sched.sp", 8)                      \
    X(g_pc, g, "sched.pc", 8)                      \
    X(g_status, g, "atomicstatus", 4)              \
    X(g_preempt, g, "preempt", 1)                  \
    X(g_locked_m, g, "lockedm", 8)                 \
    X(g_go_statement, g, "gopc", 8)                \
    X(g_start, g, "startpc", 8)                    \
    X(m_goroutine, m, "curg", 8)                   \
    X(m_p, m, "p", 8)                              \
    X(m_locks, m, "locks", 4)                      \
    X(m_allocating, m, "mallocing", 4)             \
    X(m_preempt_off, m, "preemptoff", 16)          \
    X(channel_count, channel, "qcount", 8)         \
    X(channel_room, channel, "dataqsiz", 8)        \
    X(channel_closed, channel, "closed", 4)        \
    X(channel_receiver, channel, "recvq.first", 8) \
    X(channel_sender, channel, "sendq.first", 8)

enum { GO_LARGEST_G = 1024 };

struct go_program {
    /* Otherwise only the hooks from GO_HOOK_SPIN on are in place, and the rest is unset. */
    uint32_t is_understood;
#define X(name, ...) uint32_t name;
    GO_FUNCTIONS(X)
    GO_FIELDS(X)
#undef X
};

#endif
