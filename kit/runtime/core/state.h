/* The runtime's state. All of it is in shared memory, so that one scheduler serves the whole
 * process tree, and so holds indexes rather than pointers. Only the thread that has the turn may
 * touch it, unless a field says otherwise. */
#ifndef JOSTLE_STATE_H
#define JOSTLE_STATE_H

#include "protocol/shared.h"
#include "runtime/pickers/picker.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define MICROSECOND 1000UL
#define MILLISECOND 1000000UL
#define SECOND 1000000000UL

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

struct wait;

struct thread {
    uint32_t index;
    uint32_t process;
    uint32_t children;
    uint32_t giver; /* index plus 1 of the thread that last switched to it */
    struct link links[LINK_KINDS];
    uint32_t queue; /* offset in the world of the LINK_QUEUE list that it is on, or 0 */

    /* Only the thread itself changes these. */
    volatile bool inside; /* it is in the runtime, so that its own calls pass straight through */
    bool lent;            /* another task uses its thread-local storage */
    bool masked;          /* the runtime has blocked its signals; `mask` is the target's */
    uint32_t execing;     /* futex; 1 from its exec until the new program has started */
    bool spawned;         /* it is the child of a vfork, and has not yet had the turn */
    uint32_t returned;    /* futex; it ran without the turn, and now wants it */
    uint64_t mask;
    int *clear_tid; /* what the kernel would clear when it ends */

    /* While it is blocked. `wait` points into its own process. */
    struct wait *wait;
    uint64_t key;
    uint64_t deadline;
    uint64_t wait_mask; /* signals that do not end the wait */
    uint64_t woken_by;  /* see `extent` in struct event */
    uint8_t outcome;
    bool outside;
    bool signalled;

    /* While it is held. */
    uint32_t hold;       /* index in `fired` */
    uint64_t hold_limit; /* the work_done at which it resumes whatever happens */

    /* The pthread or semaphore call that it is in, if the operation is not OP_NONE. */
    struct step sync_call;
    bool woken_spuriously;
    /* Where an injector's choice made now belongs, or SITE_NONE. */
    site_key choice_site;
    uint32_t choice_operation;
    uint16_t choice_kind; /* of the event that injectors are handling, or 0 */
    bool choice_in_libc;
    bool call_in_libc; /* its latest call was made deep in libc, which may hold a lock */

    uint64_t cpu_time;
    uint64_t shunned_cpus; /* those of the first 64 that its affinity leaves out */
    uint32_t clock_reads;  /* since it last blocked */
    uint32_t repeats;      /* see access.c */
    uint64_t recent[4];
    uint64_t random;
    uint64_t last_step; /* of its latest event, plus 1 */
};

struct process {
    struct list threads; /* oldest first */
    uint32_t taker;      /* index plus 1 of the thread that must run first, to take a signal */
    bool ended;
    bool stopped;
    bool stopping;   /* it has asked the heir of its turn to stop it */
    bool concurrent; /* another thread, a process or a timer can change its memory */
    uint32_t looked; /* see wait_look */
    /* A bit for each signal. */
    uint64_t handled;
    uint64_t ignored;
    uint64_t restarting;
    uint64_t birth; /* virtual time */
    uint64_t cpu_time;
    int32_t lock_owner;   /* the pid whose record lock it waits for, or 0 */
    int32_t death_signal; /* that it gets when its parent ends, or 0 */
};

enum timer_kind { TIMER_FREE, TIMER_INTERVAL, TIMER_POSIX, TIMER_DESCRIPTOR };

struct timer {
    uint8_t kind;
    bool cpu;    /* it counts processor time, which does not pass while all threads wait */
    bool queued; /* it has sent a signal, which may still be pending */
    bool futile; /* it has fired since any thread last ran, and woke none */
    int id;      /* which interval timer, or the kernel's id */
    int clock;
    int signal;  /* 0 for none */
    int32_t tid; /* 0 to signal the process */
    int overrun;
    uint32_t process;
    uint32_t processes; /* how many the run had started when it was made */
    uint64_t value;
    uint64_t deadline;
    uint64_t interval;
    uint64_t owed; /* expirations not yet written to the descriptor */
};

enum file_time { FILE_ACCESSED, FILE_MODIFIED, FILE_CHANGED, FILE_BORN, FILE_TIMES };

/* See calls/file_times.h. */
struct file_stamp {
    uint64_t key;
    uint64_t times[FILE_TIMES];
    uint32_t next;
};

enum { MAX_FILE_STAMPS = 1 << 16, FILE_STAMP_BUCKETS = 1024 };

enum { FUTEX_BUCKETS = 32, MAX_TIMERS = 4096, MAX_PORTS = 128, MAX_OUTSIDE = 64 };

/* See calls/backlog.h. */
struct backlog {
    uint32_t sockets; /* that have had data queued, and have not been seen empty since */
    uint32_t ended;   /* streams that have been read to their end meanwhile */
    uint32_t seen;    /* by the latest look; the rest have been closed */
    bool moving;      /* one of those waits for a timer */
};

struct world {
    struct list runnable;
    struct list held;
    struct list suspended; /* could run, but their process is stopped */
    struct list watching;  /* blocked until a descriptor, child or lock is ready */
    struct list sleeping;  /* blocked on nothing but time and signals */
    struct list loose;
    struct list futexes[FUTEX_BUCKETS];
    struct list timed;
    struct list live;

    bool begun;     /* see warm.h */
    bool searching; /* false before a "start searching here" mark */
    bool must_switch;
    bool any_outside;
    bool made_ipc;     /* a member has created a semaphore set or a message queue */
    bool any_robust;   /* a robust mutex has been locked */
    uint32_t returned; /* futex, raised by a loose thread */
    uint32_t quantum;
    uint32_t idle_turns;  /* turns given up by spinning since anything else happened */
    uint64_t still_turns; /* the same since memory was last written */
    uint64_t stall_work;  /* work_done when the latest stall began */
    uint64_t extra_work;
    uint32_t stalled; /* threads that an injector has stopped */
    uint32_t holds_with_place;
    uint32_t holds_run_out;
    uint32_t named_by_picker; /* index of the thread that its latest switch was to */
    uint64_t until_bits;      /* a filter over the places that end those holds */
    uint32_t outsiders;       /* live processes that run freely */
    uint32_t owned_locks; /* held before the run began, and marked with the thread's kernel id */
    uint32_t look_count;
    uint32_t visit_slots;
    uint32_t timer_count;
    uint32_t armed_timers;
    uint32_t stamp_count;
    uint32_t port_count;
    uint32_t outside_count;
    uint64_t next_deadline; /* no later than any thread's or timer's */
    uint64_t idle_time;     /* how much of the clock passed with every thread waiting */
    uint64_t busy_quanta;   /* used up since every thread last waited */
    uint64_t caught_up;     /* the real clock at the latest clock_catch_up, or 0 */
    struct backlog backlog;
    uint64_t look_channel;
    uint64_t locked_files;         /* a Bloom filter of the inodes that members have locked */
    uint16_t ports[MAX_PORTS];     /* the latest that members have bound */
    uint64_t outside[MAX_OUTSIDE]; /* the latest inodes known to lead outside the tree */
    _Alignas(8) unsigned char injector_state[MAX_INJECTORS][64];
};

struct runtime_area {
    struct thread threads[MAX_THREADS];
    struct process processes[MAX_PROCESSES];
    struct timer timers[MAX_TIMERS];
    uint32_t stamp_buckets[FILE_STAMP_BUCKETS];
    struct file_stamp stamps[MAX_FILE_STAMPS];
    uint32_t visit_slots[2 * MAX_VISITS];
    _Alignas(4096) unsigned char picker[PICKER_MEMORY_BYTES];
};

_Static_assert(sizeof(struct world) <= sizeof((struct shared *)0)->world, "the world must fit");
_Static_assert(sizeof(struct runtime_area) <= RUNTIME_AREA_BYTES, "the runtime's area must fit");

/* NULL in a process that jostle does not control. */
extern struct shared *shared;
extern struct world *world;
extern struct runtime_area *area;
extern uint32_t this_process;
extern __thread struct thread *this_thread;

static inline struct thread_record *record_of(const struct thread *thread)
{
    return &shared->threads[thread->index];
}

static inline struct process *process_of(const struct thread *thread)
{
    return &area->processes[thread->process];
}

static inline uint64_t now(void)
{
    return shared->totals.time;
}

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline struct thread *list_entry(uint32_t entry)
{
    return entry ? &area->threads[entry - 1] : NULL;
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

/* The live thread with this kernel id, or NULL. */
struct thread *thread_by_tid(long tid);

/* The index of the live member with this pid, or INDEX_NONE. */
uint32_t process_by_pid(long pid);

#pragma GCC visibility pop

#endif
