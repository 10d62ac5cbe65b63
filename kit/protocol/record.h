/* What one run leaves for the command to read. The runtime writes it in shared memory, and it
 * stays valid until the job's next run. The target can scribble on it, so the runner checks counts
 * and indexes before it hands a record on. */
#ifndef JOSTLE_RECORD_H
#define JOSTLE_RECORD_H

#include "operation.h"
#include "place.h"

#include <signal.h>

enum {
    MAX_THREADS = 1 << 18, /* in all processes; see kit/runtime/core/visits.h for ended ones */
    MAX_PROCESSES = 1 << 16,
    MAX_VISITS = 1 << 21,
    MAX_INTERVENTIONS = 1 << 18,
    MAX_EVENTS = 1 << 20,
    MAX_STACKS = 1 << 13,
    MAX_FRAMES = 62,
    MAX_NOTE_BYTES = 1 << 20,
    MAX_SANITIZER_BYTES = 1 << 18,
    MAX_LOADED_MODULES = 1 << 20
};

#define INDEX_NONE UINT32_MAX

/* All the times that one thread reached one site, in order of first arrival: the run's profile. */
struct visit {
    site_key site;
    uint32_t thread; /* index in `threads` */
    uint32_t count;
    uint32_t contested;    /* how many of them found another thread able to run */
    uint32_t alternatives; /* for a value choice, the most that it offered, counting 0 */
    uint32_t planned;      /* the runtime's own */
    uint32_t operation;
    uint64_t hits; /* at a memory site, with those that thinning passed over, but not spins */
};

/* Logged when a thread goes on from a preemption point, or blocks, so the log is in execution
 * order. A call gives BEFORE, any number of BLOCK and WOKEN pairs, and AFTER. An atomic instruction
 * gives BEFORE and AFTER, a plain one BEFORE. Value choices are not events. */
struct event {
    uint64_t object; /* see operation.h */
    uint64_t extent; /* bytes touched; at WOKEN, the waker's latest step plus 1, or 0 for none */
    uint64_t time;   /* virtual nanoseconds since the run began */
    uint32_t visit;  /* index in `visits` */
    uint32_t occurrence;
};

enum thread_state {
    THREAD_RUNNABLE,
    THREAD_HELD,
    THREAD_BLOCKED,
    THREAD_UNSCHEDULED,
    THREAD_ENDED
};

/* See kit/runtime/core/guests.h. A bystander is a guest that has no part in the run's end. */
enum thread_role { ROLE_PLAIN, ROLE_GUEST, ROLE_CARRIER, ROLE_BYSTANDER };

struct thread_record {
    uint32_t id;
    uint32_t parent;  /* index, or INDEX_NONE */
    uint32_t ordinal; /* see thread_child_id */
    uint32_t process; /* index in `processes` */
    int32_t tid;
    uint32_t state;
    site_key site;      /* its latest point */
    uint32_t operation; /* and what it does there */
    uint32_t holder;    /* when blocked: index of the thread that holds the object, or INDEX_NONE */
    uint64_t object;
    uint32_t stack; /* index in `stacks`, or INDEX_NONE */
    uint8_t role;
    uint8_t spinning;
    uint8_t duty;          /* an enum jostle_duty */
    uint8_t in_own_work;   /* the runtime is making a system call for it, or running an injector */
    site_key go_statement; /* that started a goroutine, or 0 */
    char name[16];
    uint32_t gate;    /* the futex on which it waits for the turn: 1 while it must */
    uint32_t purpose; /* what it is to do when the gate opens; see shared.h */
};

enum process_fate {
    PROCESS_LIVE, /* or it ended where the runtime could not see */
    PROCESS_EXITED,
    PROCESS_KILLED, /* by a signal of normal life, or by any that another process sent */
    PROCESS_CRASHED
};

static inline bool signal_is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

/* What a process that ran freely is known to have done. */
enum free_threads {
    FREE_THREADS_UNKNOWN,
    FREE_THREADS_NONE,
    FREE_THREADS_SOME,
    FREE_THREADS_PEER /* it ran beside another such process, or in its parent's memory */
};

struct process_record {
    int32_t pid;
    uint32_t parent;        /* index, or INDEX_NONE */
    uint32_t exited_unseen; /* by a system call that did not pass through the runtime */
    uint32_t controlled;    /* 0 for a member that runs freely, such as a static program */
    uint32_t free_threads;  /* for such a member; a child of its own counts as a thread */
    uint16_t fate;
    uint8_t told_to_crash;   /* another process has sent it such a signal */
    uint8_t leaks_unchecked; /* under --leaks, its program has yet to reach the check */
    int32_t fatal_signal;
    uint32_t ending_thread; /* index of the one that crashed or exited, if that is its fate */
    /* If it crashed; as in struct run_totals. */
    uint32_t crash_digest;
    site_key crash_site;
    /* All memory that it has shared with other processes lies between these; both are 0 for none.
     */
    uint64_t shared_start;
    uint64_t shared_end;
    char program[48]; /* base name of its latest executable */
};

static inline bool process_may_share(const struct process_record *process, uint64_t address)
{
    return address >= process->shared_start && address < process->shared_end;
}

/* Innermost first, without jostle's own frames. Each frame is a site whose aspect is FRAME_EXACT
 * for the address of an instruction and FRAME_RETURN for a return address. */
enum { FRAME_RETURN, FRAME_EXACT };

struct stack {
    uint64_t depth;
    site_key frames[MAX_FRAMES];
    uint64_t unused;
};

/* An intervention that took effect. In order, these are the run's schedule. */
struct fired {
    struct intervention intervention;
    uint64_t step;     /* events logged before it */
    uint64_t end_step; /* for a hold, events logged before the thread resumed, or UINT64_MAX */
    uint32_t visit;
    uint32_t planned; /* index in the plan, or INDEX_NONE when a picker chose it */
    uint32_t stack;   /* index in `stacks`, or INDEX_NONE */
    uint32_t unused;
};

/* Where a module was loaded, for turning an object's address into a variable's name. */
struct loaded_module {
    uint32_t process;
    uint32_t module;
    uint64_t bias;
    uint64_t start;
    uint64_t end;
};

/* Text from injectors and the runtime. `notes` is a sequence of these, each padded to 8 bytes. */
enum note_kind {
    NOTE_FAULT,     /* what intervention `index` did, such as "woke 20 ms late" */
    NOTE_BACKTRACE, /* a language-level backtrace of thread `index`, a frame a line after a title */
    NOTE_INJECTION, /* the same, of where intervention `index` fired */
    NOTE_FAILURE,   /* why an injector failed the run, or why jostle could not go on */
    NOTE_SUMMARY,   /* a fact for the summary of the search */
    NOTE_DOUBT,     /* why a pass would show nothing, and what to try: makes it inconclusive */
    NOTE_GOAL,      /* the name of a must-be-reached mark; `index` is 1 if it was */
    NOTE_FILE,  /* a program's base name, then the whole path of a file that it opened to read */
    NOTE_TEST,  /* the name of the test that thread `index` is running */
    NOTE_ENDED, /* to its language, thread `index` has ended */
    NOTE_EXITS  /* thread `index` has asked for its process to exit */
};

struct note {
    uint16_t kind;
    uint16_t length; /* of `text`, which has no terminator */
    uint32_t index;
    char text[];
};

static inline uint32_t note_size(uint32_t length)
{
    return ((uint32_t)sizeof(struct note) + length + 7) & ~7U;
}

/* A run that screens tests ends with ENDING_REORDERABLE at the first thread or process that a test
 * starts, so the tests before that one are known to have nothing to reorder. */
enum screening {
    SCREEN_NOTHING,
    SCREEN_EVERY_THREAD,
    SCREEN_INNER_THREADS /* those that the first thread starts are the test runner's own */
};

/* Why the runtime ended the run. With ENDING_NONE the first process's status decides. */
enum ending {
    ENDING_NONE,
    ENDING_DEADLOCK,
    ENDING_LIVELOCK,
    ENDING_TIMEOUT,
    ENDING_INJECTOR, /* an injector saw a wrong result */
    ENDING_SANITIZER,
    ENDING_LEAK, /* of goroutines */
    ENDING_REORDERABLE,
    ENDING_ISOLATE, /* about to touch the real world; start again isolated */
    ENDING_ERROR    /* jostle cannot go on */
};

struct run_totals {
    uint64_t steps;     /* events logged; event N is events[N % log_capacity], so the last remain */
    uint64_t digest;    /* of every event's thread, aspect and address; free of module ids */
    uint64_t time;      /* virtual nanoseconds */
    uint64_t effort;    /* steps, with switches and system calls counted at their cost in steps */
    uint64_t surcharge; /* see jostle_surcharge */
    uint32_t threads;
    uint32_t processes;
    uint32_t visits;
    uint32_t fired;
    uint32_t stacks;
    uint32_t note_bytes;
    uint32_t sanitizer_bytes;
    uint32_t loaded_modules;
    uint32_t ending;
    uint32_t culprit;         /* index of the thread that crashed or ended the run, or INDEX_NONE */
    uint32_t unscheduled;     /* times that a thread ran on without the turn */
    uint32_t runaways;        /* how many of those were computing or spinning, not blocked */
    uint32_t real_waits;      /* times that the run waited on the outside in real time */
    uint32_t reopened_output; /* which would have erased some of it, in a run without the runtime */
    uint32_t leaked;          /* the sanitizer's report is of leaks, and --leaks asked for it */
    uint32_t own_crash;       /* a process died in jostle's own code */
    int32_t output_error;     /* the keeper's errno, if it could not keep all of the output */
    uint32_t could_fire;      /* a bit for each injector that is off but had a chance */
    uint32_t timed_choices;   /* of a size, while a deadline was within that many milliseconds */
    uint32_t crash_digest;    /* of the innermost few frames outside libc of the fatal signal */
    site_key crash_site;      /* the first of those frames, or SITE_NONE */
};

#endif
