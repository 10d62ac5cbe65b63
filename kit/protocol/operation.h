/* What a thread does at a site. One list yields the enum, the names and the effects. */
#ifndef JOSTLE_OPERATION_H
#define JOSTLE_OPERATION_H

#include <stdint.h>

/* What an operation does to the event's object. Two operations on one object conflict unless
 * both only read. */
enum effect {
    EFFECT_READ = 1,
    EFFECT_WRITE = 2,
    EFFECT_ACQUIRE = 4, /* ordered after earlier releases of the object */
    EFFECT_RELEASE = 8,
    EFFECT_LOCK = 16,       /* with ACQUIRE it takes a lock, with RELEASE it gives one up */
    EFFECT_INSTRUCTION = 32 /* the site is an instruction, not a call */
};

#define EFFECTS_TAKE (EFFECT_WRITE | EFFECT_ACQUIRE)
#define EFFECTS_GIVE (EFFECT_WRITE | EFFECT_RELEASE)
#define EFFECTS_BOTH (EFFECT_WRITE | EFFECT_ACQUIRE | EFFECT_RELEASE)

/* The object is an address unless a comment says otherwise. Findings store the names. */
#define OPERATIONS(X)                                                                        \
    X(NONE, "none", 0)                                                                       \
    X(LOAD, "load", EFFECT_READ | EFFECT_INSTRUCTION)                                        \
    X(STORE, "store", EFFECT_WRITE | EFFECT_INSTRUCTION)                                     \
    X(ATOMIC, "atomic", EFFECTS_BOTH | EFFECT_INSTRUCTION)                                   \
    X(PAUSE, "pause", EFFECT_INSTRUCTION)                                                    \
    X(FREE, "free", EFFECT_WRITE)                                                            \
    X(MUTEX_LOCK, "mutex lock", EFFECTS_TAKE | EFFECT_LOCK)                                  \
    X(MUTEX_UNLOCK, "mutex unlock", EFFECTS_GIVE | EFFECT_LOCK)                              \
    X(READ_LOCK, "read lock", EFFECT_READ | EFFECT_ACQUIRE | EFFECT_LOCK)                    \
    X(WRITE_LOCK, "write lock", EFFECTS_TAKE | EFFECT_LOCK)                                  \
    X(RW_UNLOCK, "rwlock unlock", EFFECTS_GIVE | EFFECT_LOCK)                                \
    X(SPIN_LOCK, "spinlock lock", EFFECTS_TAKE | EFFECT_LOCK)                                \
    X(SPIN_UNLOCK, "spinlock unlock", EFFECTS_GIVE | EFFECT_LOCK)                            \
    X(COND_WAIT, "condition wait", EFFECTS_TAKE) /* the event's `extent` is the mutex */     \
    X(COND_SIGNAL, "condition signal", EFFECTS_GIVE)                                         \
    X(SEM_WAIT, "semaphore wait", EFFECTS_TAKE)                                              \
    X(SEM_POST, "semaphore post", EFFECTS_GIVE)                                              \
    X(BARRIER, "barrier wait", EFFECTS_BOTH)                                                 \
    X(ONCE, "once", EFFECTS_BOTH)                                                            \
    X(FUTEX_WAIT, "futex wait", EFFECT_READ | EFFECT_ACQUIRE)                                \
    X(FUTEX_WAKE, "futex wake", EFFECTS_GIVE)                                                \
    /* The object is a thread id: the new thread's (AFTER only), the other's, or its own. */ \
    X(THREAD_CREATE, "thread create", EFFECT_RELEASE)                                        \
    X(FORK, "fork", EFFECT_RELEASE)                                                          \
    X(THREAD_START, "thread start", EFFECT_ACQUIRE)                                          \
    X(THREAD_EXIT, "thread exit", EFFECT_RELEASE)                                            \
    X(JOIN, "join", EFFECT_ACQUIRE)                                                          \
    X(DETACH, "detach", 0)                                                                   \
    X(CANCEL, "cancel", 0)                                                                   \
    /* No object. */                                                                         \
    X(EXEC, "exec", 0)                                                                       \
    X(PROCESS_EXIT, "process exit", 0)                                                       \
    X(CHILD_WAIT, "wait for child", 0)                                                       \
    X(SLEEP, "sleep", 0)                                                                     \
    X(YIELD, "yield", 0)                                                                     \
    X(CLOCK, "clock read", 0)                                                                \
    X(POLL, "poll", 0)                                                                       \
    X(EPOLL, "epoll wait", 0)                                                                \
    X(SIGNAL_SEND, "signal send", 0)                                                         \
    X(SIGNAL_WAIT, "signal wait", 0)                                                         \
    X(HOOK, "hook", 0)                                                                       \
    X(MARK, "mark", 0)                                                                       \
    /* The object is the descriptor. */                                                      \
    X(READ, "read", EFFECTS_TAKE)                                                            \
    X(WRITE, "write", EFFECTS_GIVE)                                                          \
    X(ACCEPT, "accept", EFFECTS_TAKE)                                                        \
    X(CONNECT, "connect", EFFECTS_GIVE)                                                      \
    X(CLOSE, "close", EFFECTS_GIVE)                                                          \
    X(FILE_LOCK, "file lock", EFFECTS_BOTH)                                                  \
    /* The object is a hash of the path. */                                                  \
    X(FILE_LOOK, "file lookup", EFFECT_READ)                                                 \
    X(FILE_CHANGE, "file change", EFFECT_WRITE)                                              \
    X(OTHER_WAIT, "wait", 0)                                                                 \
    /* Only a runtime's adapter reports these. */                                            \
    X(LINE, "line", 0)                                                                       \
    X(MAY_READ, "possible read", EFFECT_READ | EFFECT_INSTRUCTION)                           \
    X(MAY_WRITE, "possible write", EFFECT_WRITE | EFFECT_INSTRUCTION)                        \
    X(QUEUE_PUT, "queue put", EFFECTS_GIVE)                                                  \
    X(QUEUE_TAKE, "queue take", EFFECTS_TAKE)                                                \
    /* Go's. A select has an event for each of its channels. */                              \
    X(CHANNEL_SEND, "channel send", EFFECTS_BOTH)                                            \
    X(CHANNEL_RECEIVE, "channel receive", EFFECTS_BOTH)                                      \
    X(CHANNEL_CLOSE, "channel close", EFFECTS_GIVE)                                          \
    X(SELECT, "select", EFFECTS_BOTH)                                                        \
    X(GROUP_ADD, "wait group add", EFFECTS_GIVE)                                             \
    X(GROUP_WAIT, "wait group wait", EFFECT_READ | EFFECT_ACQUIRE)                           \
    X(TIMER_SET, "timer set", EFFECTS_BOTH)

/* In place of an address, an object of a script has a number with this bit. */
#define OBJECT_IN_SCRIPT (UINT64_C(1) << 60)

enum operation {
#define X(id, name, effects) OP_##id,
    OPERATIONS(X)
#undef X
        OPERATION_COUNT
};

static inline const char *operation_name(uint32_t operation)
{
    static const char *const names[] = {
#define X(id, name, effects) name,
        OPERATIONS(X)
#undef X
    };
    return names[operation < OPERATION_COUNT ? operation : OP_NONE];
}

static inline uint32_t operation_effects(uint32_t operation)
{
    static const uint8_t all[] = {
#define X(id, name, effects) effects,
        OPERATIONS(X)
#undef X
    };
    return all[operation < OPERATION_COUNT ? operation : OP_NONE];
}

#endif
