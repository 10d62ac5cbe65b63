/* The memory that one job's runner, its keeper and the target's processes share.
 *
 * It is a System V segment that is already marked for removal: a process needs no descriptor to
 * reach it, only the id in its environment, and it goes when its last user does. Pages cost nothing
 * until they are touched. */
#ifndef JOSTLE_SHARED_H
#define JOSTLE_SHARED_H

#include "details.h"
#include "edition.h"
#include "isolation.h"
#include "picker.h"
#include "record.h"
#include "request.h"
#include "snapshot.h"

#include <limits.h>

/* Its value is the segment's id and the index of the thread that the program continues, as ten
 * digits each. The fixed width keeps the stack at one address in every run. */
#define RUN_VARIABLE "JOSTLE_RUN"

#define SHARED_MAGIC 0x31656c74736f6aU
/* Asks a run that has timed out for its stacks: SIGSTKFLT, for which programs have no use. */
#define STACKS_SIGNAL 16
/* With this si_code it says instead that `si_ptr` nanoseconds have passed with no progress. */
#define TIME_PASSED_CODE (-100)
#define TIME_NEVER UINT64_MAX

enum {
    MAX_INJECTORS = 24,
    MAX_INJECTOR_OPTIONS = 8,
    MAX_INHERITED = 256,
    MAX_PATCHES = 4096,
    PATCH_AREA_BYTES = 256 << 20,
    RUN_TABLE_BYTES = 448 << 20,
    /* The index of a thread that has no record yet: the target's first. */
    FIRST_PROGRAM = INT32_MAX
};

struct injector_setting {
    char name[32];
    char plugin[PATH_MAX];
    uint32_t given; /* a bit for each option, in the order that the injector declares them */
    uint64_t numbers[MAX_INJECTOR_OPTIONS];
    char texts[MAX_INJECTOR_OPTIONS][256];
};

/* The same for all of a job's runs. */
struct settings {
    int32_t segment;
    uint32_t user;
    uint32_t cpus;

    uint32_t leaks; /* LeakSanitizer is to check each program at its exit */
    uint32_t clients;
    uint32_t edition;
    uint32_t list_files; /* add a NOTE_FILE for each file that is opened to be read */
    uint32_t injector_count;
    uint64_t output_inode; /* of the captured output, or 0 */
    uint64_t random_seed;
    int64_t realtime;
    uint64_t inherited[MAX_INHERITED]; /* inodes of descriptors from outside; 0 ends the list */
    char tmpdir[PATH_MAX];
    char preload[PATH_MAX]; /* the library and the plug-ins, as LD_PRELOAD lists them */
    char starter[PATH_MAX]; /* see STARTER_PROGRAM */
    struct injector_setting injectors[MAX_INJECTORS];
};

/* Kinds of code that a target makes as it runs; bits. A language's adapter answers for what that
 * language's runtime compiles, but not for what some library that it loads does. */
enum { CODE_OF_ADAPTED_RUNTIME = 1, CODE_OF_OTHERS = 2 };

struct plan_header {
    uint32_t count;
    uint32_t log_capacity;
    uint64_t effort_limit;
    uint64_t slow_effort_limit; /* or 0; the keeper makes it the limit once the run is slow */
    uint64_t cycle_effort;      /* past this effort, a state that repeats is a livelock */
    uint64_t slowdown; /* the most real time that may be put down to jostle, apart from patching */
    uint64_t known_slowdown; /* of that, what a plain run has shown, and so needs no measuring */
    uint32_t uncontrolled;
    uint32_t finds_generated_code; /* the kinds, as CODE_OF_ bits */
    uint32_t traced;
    uint32_t detailed;
    uint32_t has_faults;     /* some entry gives an injector's choice a value */
    uint32_t counts_chances; /* work out totals.could_fire */
    uint32_t screening;      /* an enum screening */
    struct picker_settings picker;
};

/* Sorted by site, thread and occurrence. */
struct planned {
    struct intervention intervention;
    uint32_t index;
};

static inline int place_compare(const struct place *a, const struct place *b)
{
    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return a->occurrence < b->occurrence ? -1 : a->occurrence > b->occurrence;
}

/* What a parked thread is woken for. */
enum turn_purpose {
    TURN_TO_RUN,
    TURN_TO_LOOK,    /* check its process's waits, and give the turn back */
    TURN_TO_CAPTURE, /* record its stack, and give the turn back */
    TURN_TO_REST,    /* the run is over: wait for the next, and give the turn back */
    TURN_TO_FREEZE,  /* stop for a snapshot; the turn stays where it is */
    TURN_TO_INHERIT, /* the thread in `vacated` is ending: pass the turn on */
    TURN_TO_RESCUE,  /* the keeper took the turn from the thread in `vacated`: pass it on */
    TURN_TO_SEPARATE /* set its register for the runtime's storage, and give the turn back */
};

/* Where the first process stops to fork the runs. */
enum warm_point {
    WARM_NEVER,
    WARM_AT_BEGINNING, /* just before it first does something that runs could not share */
    WARM_AT_LOAD       /* before any of its own code */
};

/* `turn` is 0 or the index of the thread that has it, plus 1, with TURN_INSIDE while that thread
 * is in the runtime. The keeper may take it, by compare-and-swap, from a thread that is outside or
 * dead. */
#define TURN_INSIDE 0x80000000U

/* A process that has passed a run waits to do the next in place. A fresh run's set-up zeroes the
 * word before that process has been killed, so zero must not start it. */
enum rest { REST_NONE, REST_WAITING, REST_OVER };

enum { MAX_IPC_OBJECTS = 1 << 16 };

/* Those that the run has created, which would outlast it. */
struct ipc_objects {
    uint32_t count;
    struct ipc_object {
        int32_t call; /* the system call that made it */
        int32_t id;
        char name[NAME_MAX + 1]; /* of a POSIX message queue, which has no id */
    } objects[MAX_IPC_OBJECTS];
};

/* See kit/runtime/calls/ids/ids.h. It lasts from run to run. */
struct ids {
    uint32_t are_real;
    uint32_t were_shown;       /* the target has been given a virtual one */
    uint32_t asked_for_thread; /* its own code has called gettid */
    uint32_t stopped_run;      /* the run needed real ones after that, and must start again */
    char reason[120];          /* why they are real, after "because the target"; may be empty */
};

/* An injected EINTR runs no handler, which could fail a program that expects no such signal. But a
 * failure that follows counts only if it also comes with the handler. */
struct interruptions {
    uint64_t signals; /* that could have caused the run's; a bit for each */
    int32_t handler;  /* the signal to send with each; 0 for none, or INTERRUPTIONS_OFF */
};

enum { INTERRUPTIONS_OFF = -1 };

/* Whether hand-overs may yield the core; see kit/runtime/core/turn.c. It lasts from run to run. */
struct yields {
    uint64_t opened; /* when the gate of a thread that has yielded was last opened */
    uint32_t to_skip;
    uint32_t respite;
};

struct control {
    uint64_t magic;
    uint32_t attention; /* futex: raised when the runner has something to do */
    uint32_t attached;  /* the library has started in the first program */
    uint32_t guards;    /* the needs at which the run ends with ENDING_ISOLATE */
    int32_t keeper;     /* its pid, as the first program found it */
    uint32_t one_core;  /* the keeper and all of the target are pinned to it */
    uint32_t free_mode;
    uint32_t any_entered; /* the runtime has loaded some program itself */
    uint32_t lock;        /* futex: what free mode has in place of the turn */
    uint32_t turn;
    uint32_t vacated;        /* a thread's index */
    uint32_t lender;         /* index of the thread that has lent the turn, or INDEX_NONE */
    uint32_t eager;          /* threads and timers that would go on if the turn were taken */
    uint32_t escaping;       /* the turn's holder is becoming a program that cannot be controlled */
    uint32_t execing;        /* the turn's holder is in exec */
    uint32_t over;           /* the runtime has ended the run, and its record is complete */
    uint32_t signal_claimed; /* the target handles STACKS_SIGNAL itself */
    uint32_t made_code;      /* CODE_OF_ bits, for memory that has been made executable */
    uint32_t overdue;        /* set by the keeper: the run is taking much real time */
    uint64_t started;        /* the real monotonic clock when the run started */
    uint64_t progress;
    uint64_t first_choice; /* real nanoseconds until a picker was first asked, or 0 if not timed */
    uint64_t first_choice_step;
    uint32_t warm_point; /* the runtime falls back to WARM_AT_LOAD if it must */
    uint32_t warm;       /* the first process has stopped, and forks a run for each `go` */
    uint32_t arm_early;  /* the first process needed memory sites after it had been forked */
    uint32_t go;         /* futex */
    uint32_t reuse;      /* a forked process should try to serve later runs too */
    uint32_t rested;     /* futex: an enum rest */
    uint32_t snapshot;   /* an enum snapshot_stage */
    int32_t root;        /* pid of the run's first process */
    uint32_t symbols_found[MAX_INJECTORS]; /* a bit for each JOSTLE_SYMBOL option that was */
};

/* A process asks for a module's patch by filling this in and setting `pending`; the runner adds
 * the patch to the directory and clears it. */
struct patch_request {
    uint32_t pending; /* futex */
    int32_t pid;
    uint32_t level;
    uint32_t is_executable;
    uint32_t may_refer; /* see struct patch_order */
    uint32_t symbol_count;
    uint64_t key;
    char path[PATH_MAX];
    struct symbol_request symbols[MAX_SYMBOL_REQUESTS];
};

struct patch_entry {
    uint64_t key;
    uint32_t module;
    uint32_t offset; /* in `patch_area` */
    uint32_t size;
};

enum { MAX_TEST_REQUEST_BYTES = 1 << 20, MAX_TEST_REPLY_BYTES = 64 << 20 };

/* Lines of text between the command and the driver in a Python or Ruby test runner. A request is
 * "list", or "screen" or "search" and then the names of tests. */
struct test_channel {
    uint32_t reply_bytes;
    char request[MAX_TEST_REQUEST_BYTES]; /* ends with a zero byte */
    char reply[MAX_TEST_REPLY_BYTES];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): parts start on pages of their own. */
struct shared {
    struct control control;
    struct plan_header plan;
    struct run_totals totals;
    struct yields yields;
    /* The runtime's own state for the run starts here, on the same page as the above. */
    _Alignas(64) unsigned char run_state[16 << 10];
    _Alignas(4096) struct settings settings;
    struct isolation_state isolation;
    struct ipc_objects ipc;
    struct ids ids;
    struct interruptions interruptions;
    struct patch_request request;
    uint32_t arms_libc; /* the arming lists sites in it */
    uint32_t patch_count;
    struct patch_entry patches[MAX_PATCHES];
    _Alignas(4096) struct planned planned[MAX_INTERVENTIONS];
    _Alignas(4096) struct thread_record threads[MAX_THREADS];
    struct process_record processes[MAX_PROCESSES];
    struct visit visits[MAX_VISITS];
    struct fired fired[MAX_INTERVENTIONS];
    struct event events[MAX_EVENTS];
    struct stack stacks[MAX_STACKS];
    struct loaded_module loaded_modules[MAX_LOADED_MODULES];
    _Alignas(8) char notes[MAX_NOTE_BYTES];
    char sanitizer_text[MAX_SANITIZER_BYTES];
    struct details details;
    struct snapshot_state snapshot;
    struct test_channel tests;
    struct known_file known_files[MAX_KNOWN_FILES];
    _Alignas(4096) unsigned char run_tables[RUN_TABLE_BYTES];
    unsigned char patch_area[PATCH_AREA_BYTES];
};

/* rr would record every page of the segment at each exec, but it skips a file's holes. So for a
 * recording the memory is a sparse file, and the segment holds only this. */
struct forwarding {
    uint64_t magic;
    char path[PATH_MAX];
};

#define FORWARDING_MAGIC 0x66656c74736f6aU

#endif
