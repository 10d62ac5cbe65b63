/* The run's threads and processes, and the queues that they wait on. All of it is in shared memory
 * (base/segment.h). Any module may read it; what only one module needs is that module's own, by
 * THREAD_STATE or PROCESS_STATE. For the thread that has the turn, unless a field says otherwise.
 */
#ifndef JOSTLE_STATE_H
#define JOSTLE_STATE_H

#include "runtime/base/notes.h"
#include "runtime/base/segment.h"

#pragma GCC visibility push(hidden)

/* A list of threads. Entries are indexes plus 1, so that zeroed memory is an empty list. */
struct list {
    uint32_t first;
    uint32_t last;
    uint32_t length;
};

/* A thread can be on one list of each kind. */
enum link_kind { LINK_QUEUE, LINK_TIMED, LINK_PROCESS, LINK_LIVE, LINK_KINDS };

struct link {
    uint32_t previous;
    uint32_t next;
};

/* What a thread is doing, and where. The site's aspect is ASPECT_BEFORE. */
struct step {
    site_key site;
    uint32_t operation;
    uint64_t object;
    uint64_t extent;
};

/* What a runtime's adapter has reported of a thread; see struct jostle_action. */
struct reported_action {
    struct step waits_in;                   /* unless its operation is OP_NONE */
    void (*step_aside)(void (*stop)(void)); /* only while the thread is at the action's point */
    uint32_t occurrence;                    /* of that point, while injectors are asked; else 0 */
    bool may_be_spurious;
};

struct wait;

enum wait_outcome {
    WAIT_WOKEN,
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED,
    WAIT_SPURIOUS,
    WAIT_SIGNALLED /* by a signal that does not interrupt the call, which should try again */
};

struct thread {
    uint32_t index;
    uint32_t process;
    uint32_t children;
    struct link links[LINK_KINDS];
    uint32_t queue; /* offset in the world of the LINK_QUEUE list that it is on, or 0 */

    /* Only the thread itself changes these. */
    volatile bool inside; /* it is in the runtime, so that its own calls pass straight through */
    bool shares_storage;  /* another task uses its thread-local storage */
    bool has_free_sharer; /* and that task is not scheduled, so its wakeups go to the kernel */
    bool masked;          /* the runtime has blocked its signals; `mask` is the target's */
    uint32_t execing;     /* futex; 1 from its exec until the new program has started */
    bool spawned;         /* it is the child of a vfork, and has not yet had the turn */
    bool spared;          /* it is a test runner's own, like those that it starts */
    uint64_t mask;
    int *clear_tid;   /* what the kernel would clear when it ends */
    uintptr_t handle; /* the thread pointer that it was created with, which is its pthread_t */

    /* While it is blocked. `wait` points into its own process. */
    struct wait *wait;
    uint64_t key;
    uint64_t deadline;
    uint64_t wait_mask; /* signals that do not end the wait */
    uint64_t woken_by;  /* see `extent` in struct event */
    uint8_t outcome;
    bool outside;
    bool signalled;

    uint32_t hold; /* while it is held, the index in `fired` of what holds it; else INDEX_NONE */

    /* The pthread or semaphore call that it is in, if the operation is not OP_NONE. */
    struct step sync_call;
    bool woken_spuriously;
    uint8_t unlogged_locks; /* in hand; see scheduling/hot_locks.c */
    bool call_in_libc;      /* its latest call was made deep in libc, which may hold a lock */

    struct reported_action action;

    /* See guests.h. */
    uint8_t role;
    bool is_quiet;
    bool is_offering;  /* a carrier that is picking a guest for itself */
    bool is_available; /* a guest that any carrier of its process could take */
    uint32_t partner;  /* index plus 1 of its guest or its carrier */
    /* Set while a guest can do so. Returns when it has the turn again, and some carrier. */
    void (*leave_carrier)(struct thread *self);

    uint64_t cpu_time;
    uint64_t shunned_cpus; /* those of the first 64 that its affinity leaves out */
    uint32_t clock_reads;  /* since it last blocked */
    uint64_t random;
    uint64_t last_step; /* of its latest event, plus 1 */

    _Alignas(8) unsigned char parts[THREAD_PARTS_BYTES];
};

struct process {
    struct list threads; /* oldest first */
    uint32_t taker;      /* index plus 1 of the thread that must run first, to take a signal */
    bool ended;
    bool stopped;
    bool stopping;   /* it has asked the heir of its turn to stop it */
    bool concurrent; /* another thread, a process or a timer can change its memory */
    /* By clone, processes may share these three. Those that do have the same number for it. */
    bool shares_memory;
    uint32_t memory;
    uint32_t handlers;
    uint32_t descriptors;
    /* A bit for each signal. */
    uint64_t handled;
    uint64_t ignored;
    uint64_t restarting;
    uint64_t connections; /* see wait_look_at_holders */
    uint64_t birth;       /* virtual time */
    uint64_t cpu_time;
    uint64_t system_time;   /* the part of `cpu_time` that went on system calls */
    uint32_t parent_thread; /* index of the thread whose child it is */
    uint32_t death_taker;   /* index of the thread that has asked for the next */
    int32_t death_signal;   /* that it gets when that thread ends, or 0 */

    _Alignas(8) unsigned char parts[PROCESS_PARTS_BYTES];
};

#define STATE_IN(owner, kind, type, name)                         \
    static uintptr_t name##_offset;                               \
    static inline type *name(const struct owner *owner)           \
    {                                                             \
        return (void *)((uintptr_t)owner->parts + name##_offset); \
    }                                                             \
    PART(name##_offset, sizeof(type), kind)

/* `THREAD_STATE(struct spin, spin_of);` gives each thread a private object, zero when the thread is
 * created, and defines `struct spin *spin_of(const struct thread *)`. Likewise for a process. */
#define THREAD_STATE(type, name) STATE_IN(thread, PART_OF_THREAD, type, name)
#define PROCESS_STATE(type, name) STATE_IN(process, PART_OF_PROCESS, type, name)

enum { FUTEX_BUCKETS = 32 };

/* Threads move between the queues only by thread_move. */
struct world {
    uint64_t accepted_connections; /* any other may also concern its listener */
    struct list runnable;
    struct list held;
    struct list suspended;   /* could run, but their process is stopped */
    struct list watching;    /* blocked until a descriptor, child or lock is ready */
    struct list sleeping;    /* blocked on nothing but time and signals */
    struct list unscheduled; /* running or blocked without the turn, which the keeper took */
    struct list background;  /* carriers that could run, but have no guest */
    struct list stranded;    /* guests that could run, but have found no carrier */
    struct list futexes[FUTEX_BUCKETS];
    struct list timed;
    /* Linked by LINK_LIVE. The record of a forgotten thread may be used again; see visits.h. */
    struct list live;
    struct list guests; /* which are not in `live`, nor among the threads of a process */
    struct list ended;
    struct list forgotten;

    uint32_t armed_timers;
    uint32_t stand_ins; /* no fewer than looks must wait for; see calls/stand_in.h */
    uint32_t outsiders; /* live processes that jostle cannot control */

    bool has_carriers;
    bool awaits_carrier; /* those in the background are to run next */
    bool is_idle;        /* no thread can run */

    bool any_outside;        /* some descriptor or object leads outside the process tree */
    bool watches_real_files; /* inotify may report what the outside does */
    bool any_robust;         /* a robust mutex has been locked */
    uint32_t port_count;     /* how often a member has taken a port */
};

extern struct world *world;
extern struct thread *all_threads;
extern struct process *all_processes;

/* An adapter has told the duty of some thread of this program; see modes/housekeeping.h. */
extern bool has_duties;

/* NULL in a thread that jostle does not control. */
extern __thread struct thread *this_thread;

static inline struct thread_record *record_of(const struct thread *thread)
{
    return &shared->threads[thread->index];
}

static inline struct process *process_of(const struct thread *thread)
{
    return &all_processes[thread->process];
}

static inline uint64_t now(void)
{
    return shared->totals.time;
}

static inline struct thread *list_entry(uint32_t entry)
{
    return entry ? &all_threads[entry - 1] : NULL;
}

/* The body may remove `thread`, and no other, from the list. */
#define LIST_FOR_EACH(thread, list, kind)                                        \
    for (struct thread *thread = list_entry((list)->first), *thread##_next;      \
         thread && (thread##_next = list_entry(thread->links[kind].next), true); \
         thread = thread##_next)

/* Puts `thread` before `next`, or last for NULL. */
void list_insert(struct list *list, enum link_kind kind, struct thread *thread,
                 struct thread *next);
void list_remove(struct list *list, enum link_kind kind, struct thread *thread);

/* Moves a thread from its queue, if any, to the back of `queue`, or to none for NULL. */
void thread_move(struct thread *thread, enum thread_state state, struct list *queue);

/* New records. They end the run if a limit is reached. A new thread is on no queue. */
uint32_t process_new(uint32_t parent);
struct thread *thread_new(struct thread *parent, uint32_t process);

/* Takes a thread off every list, for good. */
void thread_retire(struct thread *thread);

/* The same for the guests of a process. */
void thread_retire_guests(uint32_t process);

/* The live thread with this kernel id, or NULL. */
struct thread *thread_by_tid(long tid);

/* The index of the live member with this pid, or INDEX_NONE. */
uint32_t process_by_pid(long pid);

#pragma GCC visibility pop

#endif
