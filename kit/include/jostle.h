/* jostle's public interface: optional helpers for tests, and the API for injectors. */
#ifndef JOSTLE_H
#define JOSTLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JOSTLE_API __attribute__((visibility("default")))

/* ---- Injectors ----
 *
 * An injector is a `struct jostle_injector`, declared with JOSTLE_INJECTOR. Its callbacks run in
 * the target, in the thread that the event is about, while no other thread runs. They may be deep
 * inside libc, so they should not call malloc or stdio. Everything that varies between runs must
 * come from jostle_choose: that is what makes search, replay and shrinking work. */

enum { JOSTLE_ABI = 1 };

enum jostle_event_kind {
    JOSTLE_POINT = 1,        /* a preemption point before or after a call */
    JOSTLE_WAIT = 2,         /* the thread is about to block */
    JOSTLE_WOKEN = 4,        /* it has just started, or been woken by another thread */
    JOSTLE_CALL = 8,         /* it is about to make a system call */
    JOSTLE_LOADED = 16,      /* a module has been mapped; its constructors have not run */
    JOSTLE_FAILED = 32,      /* a traced run has failed: the moment to note backtraces */
    JOSTLE_ACCESS = 64,      /* a preemption point before an instruction that touches memory */
    JOSTLE_BEGUN = 128,      /* the part that runs share is over; this may be a new process */
    JOSTLE_TIMED_POINT = 256 /* as JOSTLE_POINT, but only while a deadline may be pending */
};

enum jostle_descriptor {
    JOSTLE_NO_DESCRIPTOR,
    JOSTLE_FILE,
    JOSTLE_PIPE,
    JOSTLE_STREAM_SOCKET,
    JOSTLE_MESSAGE_SOCKET,
    JOSTLE_TERMINAL,
    JOSTLE_OTHER_DESCRIPTOR
};

/* A way in which a system call can fail for want of a resource. */
struct jostle_shortage {
    const char *kind;       /* of call, such as "open" for open, openat and creat */
    const char *error_name; /* such as "EMFILE" */
    int error;
};

struct jostle_event {
    enum jostle_event_kind kind;
    const char *operation; /* such as "mutex lock" or "read" */

    /* JOSTLE_WAIT: what the call's contract allows here, and the injector's answer. */
    bool may_be_spurious;
    bool may_be_interrupted;
    bool spurious;
    bool interrupted;

    /* JOSTLE_CALL. The injector may change `args`, or set `error` to fail the call unmade. */
    long number;
    long *args;
    const char *name; /* the system call's, or NULL for one that jostle does not know */
    const char *path; /* the path that it is given, or NULL */
    enum jostle_descriptor descriptor;
    int error;
    const struct jostle_shortage *shortage; /* that can happen with these arguments, or NULL */
    bool may_be_short; /* the read or write could really move fewer bytes than it is asked to */

    /* A hook: the first six integer arguments are in `args`. */
};

enum jostle_tier {
    JOSTLE_BY_DEFAULT, /* what any busy machine does */
    JOSTLE_WITH_ALL,   /* what a correct program must still survive */
    JOSTLE_BY_NAME
};

enum jostle_option_type {
    JOSTLE_TEXT,
    JOSTLE_NUMBER,
    JOSTLE_DURATION,
    JOSTLE_SYMBOL,
    JOSTLE_SIGNAL
};

struct jostle_option {
    const char *name;
    enum jostle_option_type type;
    const char *help;
    const char *choices; /* for JOSTLE_TEXT: the allowed words between '|', or NULL for any */
};

struct jostle_injector {
    uint32_t abi; /* JOSTLE_ABI */
    const char *name;
    const char *summary;
    enum jostle_tier tier;
    const struct jostle_option *options; /* ends with a NULL name; may be NULL */
    unsigned events;                     /* the kinds that on_event wants */
    bool sweeps;                         /* try its choices one at a time, in order */
    bool excuses_exit;                   /* once it has fired, an error exit is no failure */
    /* Once in each program, before it runs. Returns NULL, or why the options cannot work. */
    const char *(*start)(void);
    void (*on_event)(struct jostle_event *event);
};

/* JOSTLE_INJECTOR(mine) = {.abi = JOSTLE_ABI, .name = "mine", ...};
 * A plug-in holds one. `&mine` is the `injector` that the functions below take. */
#ifdef JOSTLE_BUILT_IN
#define JOSTLE_INJECTOR(id)                                                                        \
    static const struct jostle_injector id;                                                        \
    __attribute__((                                                                                \
        used,                                                                                      \
        section("jostle_injectors"))) static const struct jostle_injector *const id##_entry = &id; \
    static const struct jostle_injector id
#else
#define JOSTLE_INJECTOR(id)                                             \
    static const struct jostle_injector id;                             \
    JOSTLE_API const struct jostle_injector *const jostle_plugin = &id; \
    static const struct jostle_injector id
#endif

/* Adds to the kinds of event that the injector wants. From `start` only. */
JOSTLE_API void jostle_subscribe(unsigned events);

/* The one source of variation. Returns a value below `alternatives`: 0 for no fault, and otherwise
 * the larger the bigger the fault. The choice's site is that of the current event, or else the
 * caller of the innermost replaced function or of jostle_choose. */
JOSTLE_API uint32_t jostle_choose(const struct jostle_injector *injector, uint32_t alternatives);

/* The same for code that has no address, such as a line of a script. `site` is any number that
 * names it in every run; the search gives each site its share of attention. */
JOSTLE_API uint32_t jostle_choose_at(const struct jostle_injector *injector, uint64_t site,
                                     uint32_t alternatives);

/* A choice at this site is no fault, but leave to stop following a long computation line by line.
 * Once a few runs have gone without it, the search gives it in most. */
enum { JOSTLE_SHORTCUT_SITE = 0x73686f72 };

/* Brackets a runtime's start-up: between `true` and `false` the search spends no choices, unless
 * the target has other processes. */
JOSTLE_API void jostle_skip_start_up(bool skip);

enum { JOSTLE_NO_CALL = -1, JOSTLE_ANY_CALL = -2 };

/* Runs are forked from one process until it makes a system call that they could not share. This
 * names a call that for now does not count: the injector knows that its effect is soon undone, or
 * will mend it at JOSTLE_BEGUN. */
JOSTLE_API void jostle_share_call(long number);
JOSTLE_API bool jostle_run_has_begun(void);

/* Says what the latest non-zero choice did, for reports. Knows %s, %d, %u, %lu and %%. */
JOSTLE_API __attribute__((format(printf, 1, 2))) void jostle_describe(const char *format, ...);

/* Formats as jostle_describe does, cutting to fit. Returns the length. */
JOSTLE_API __attribute__((format(printf, 3, 4))) size_t jostle_format(char *buffer, size_t size,
                                                                      const char *format, ...);

/* An option's text, or NULL if it was not given. */
JOSTLE_API const char *jostle_option(const struct jostle_injector *injector, const char *name);

/* A JOSTLE_NUMBER, a JOSTLE_SIGNAL, or a JOSTLE_DURATION in nanoseconds. */
JOSTLE_API uint64_t jostle_number(const struct jostle_injector *injector, const char *name,
                                  uint64_t otherwise);

/* 64 bytes that are zero when a run starts, and shared by all its processes. */
JOSTLE_API void *jostle_run_state(const struct jostle_injector *injector);

/* Stops this thread while the others run and `nanoseconds` of virtual time pass. */
JOSTLE_API void jostle_stall(uint64_t nanoseconds);

/* For an adapter whose thread has computed for that long. Others get a turn, but the thread stays
 * ready to run, so a hold can wait for it. Only if jostle_actions_wanted. */
JOSTLE_API void jostle_end_slice(uint64_t nanoseconds);

/* Whether a thread of this run has gone on for long with no point. Given its runtime's lock, it
 * would keep that for a whole time slice of the runtime's own, so the others need as long. */
JOSTLE_API bool jostle_had_runaway(void);

/* Like jostle_stall, but if a deadline falls in the last of the milliseconds, this ends just then.
 * So the thread can race with whatever that deadline starts. */
JOSTLE_API void jostle_stall_about(uint32_t milliseconds);

/* What the injector has just done makes the run take about this many percent longer. The search
 * shares out its time by that. The run itself is not changed. */
JOSTLE_API void jostle_surcharge(uint32_t percent);

/* Times out this process's timed waits on condition variables that lie in `size` bytes at `start`,
 * with no time passing. Only for waits whose owner cannot tell, such as a runtime's time slice. */
JOSTLE_API void jostle_time_out(const void *start, size_t size);

/* Whether time matters: another thread or a timer has a deadline within `nanoseconds`. */
JOSTLE_API bool jostle_deadline_within(uint64_t nanoseconds);

/* How many threads the target has now, in all its processes. */
JOSTLE_API uint32_t jostle_threads(void);

/* A bit, 1 << (N - 1), for each signal N that has a handler and that this thread does not block. */
JOSTLE_API uint64_t jostle_handled_signals(void);

/* The time until the next of this process's timers sends one of `signals`, or 0 for none. */
JOSTLE_API uint64_t jostle_next_timer(uint64_t signals);

/* Sends this thread a signal, which arrives when the callback has returned. */
JOSTLE_API void jostle_raise(int signal);

/* A function or variable of the target, exported or not, in any module now or later loaded. These
 * three may be called from `start` only. `address` is NULL until the symbol has been found. */
struct jostle_symbol {
    void *address;
    size_t size;
    void *original; /* after jostle_replace: calls the function as it was */
};

JOSTLE_API const struct jostle_symbol *jostle_find(const char *name);

/* `entered` runs, as the target's own code would, each time that the function is called. */
JOSTLE_API const struct jostle_symbol *jostle_watch(const char *name,
                                                    void (*entered)(struct jostle_event *event));

JOSTLE_API const struct jostle_symbol *jostle_replace(const char *name, void *replacement);

/* An exported symbol of a module that is loaded now, or NULL. May be called at any time. */
JOSTLE_API void *jostle_exported(const char *name);

/* How many calls of `function` the current stack holds; for NULL, how many of jostle_call. */
JOSTLE_API unsigned jostle_depth(const struct jostle_symbol *function);

/* Whether the current event is directly in the target's code or a call that it made, so that no
 * lock of libc's is held and a callback may call anything. */
JOSTLE_API bool jostle_outside_libc(void);

/* Runs `function` from a callback as the target's own code: scheduled, and able to block. */
JOSTLE_API void jostle_call(void (*function)(void));

/* Whether this run is being recorded for a finding, so that backtraces are worth taking. Taking
 * them must not change what the run does. */
JOSTLE_API bool jostle_traced(void);

enum jostle_note_kind {
    JOSTLE_BACKTRACE, /* of this thread, or one of its fibers: a title, then a frame a line */
    JOSTLE_INJECTION, /* the same, for where the latest non-zero choice was made */
    JOSTLE_SUMMARY,   /* a fact for the summary of the search */
    JOSTLE_TEST,      /* the name of the test that is now running */
    JOSTLE_DOUBT,     /* why a pass would show nothing, and what to try: makes it inconclusive */
    /* These two have no text. */
    JOSTLE_ENDED, /* to its language this thread has ended, though the runtime keeps it for another
                   */
    JOSTLE_EXITS  /* this thread asks for the process to exit, which another may carry out */
};

JOSTLE_API void jostle_note(enum jostle_note_kind kind, const char *text, size_t length);

/* An adapter for an interpreter says what the script does, so that a failure is told in the
 * script's own terms. It calls jostle_script_attach from `start`. The others do nothing unless
 * jostle_script_wanted, which holds only in the few runs that explain a finding. */
JOSTLE_API void jostle_script_attach(void);
JOSTLE_API bool jostle_script_wanted(void);

/* A number for a frame of the script and its callers. `caller` is another such number, or 0. */
JOSTLE_API uint32_t jostle_script_frame(uint32_t caller, const char *file, int line,
                                        const char *function, bool in_library);

enum jostle_script_step {
    JOSTLE_SCRIPT_LINE,   /* a line starts; `object` is its receiver, or 0 */
    JOSTLE_SCRIPT_CALL,   /* of the method `name`, such as "Monitor#enter", on a lock or the like */
    JOSTLE_SCRIPT_RETURN, /* from that method */
    JOSTLE_SCRIPT_RAISE,  /* of the exception `object`, whose class is `name` */
    JOSTLE_SCRIPT_THREAD /* `object` is what the script knows this thread as; 0 if it goes on unseen
                          */
};

/* This thread is now at `frame`, and takes a step. `name` may be NULL. */
JOSTLE_API void jostle_script_step(enum jostle_script_step kind, uint32_t frame, uintptr_t object,
                                   const char *name);

/* ---- A language's own actions ----
 *
 * An adapter reports the locks, queues and variables of its language, and the search and the story
 * treat them as they do those of C. It calls these functions as the target's own code, not from
 * `on_event`, in the thread that acts. */

/* False in free mode, and for a finding that was saved without actions: its schedule needs the
 * adapter to change nothing. Then the functions below do nothing. May be called from `start`. */
JOSTLE_API bool jostle_actions_wanted(void);

/* False as above, and for a finding that was saved before Node's plain accesses and Java's static
 * initializers were actions. Only the built-in adapters need it. */
JOSTLE_API bool jostle_more_actions_wanted(void);

/* Likewise, for one that was saved when scripts were also followed where nothing can conflict. */
JOSTLE_API bool jostle_less_tracing_wanted(void);

enum jostle_action_kind {
    JOSTLE_LINE, /* nothing but a place at which the thread can be stopped */
    JOSTLE_READ, /* of a variable, or of a collection */
    JOSTLE_WRITE,
    JOSTLE_MAY_READ, /* the same, where only the line's text shows it; the story says no more */
    JOSTLE_MAY_WRITE,
    JOSTLE_ATOMIC, /* reads and writes in one step, and orders what comes before and after */
    JOSTLE_YIELD,  /* the thread is waiting in a loop, so the others run now */
    JOSTLE_UNLOCK,
    JOSTLE_NOTIFY,  /* a condition */
    JOSTLE_RELEASE, /* a semaphore, a latch or the like */
    JOSTLE_START,   /* of a thread, by a call in a hidden module */
    /* These may block, so jostle_acted must follow. A wait in between is put down to the action. */
    JOSTLE_LOCK, /* of a lock that can be entered again, report only the outermost pair */
    JOSTLE_READ_LOCK,
    JOSTLE_AWAIT, /* a condition; `lock` is given up meanwhile */
    JOSTLE_ACQUIRE,
    JOSTLE_PUT, /* in a queue or channel */
    JOSTLE_TAKE,
    JOSTLE_JOIN, /* `object` is the other's jostle_thread */
    JOSTLE_SLEEP,
    JOSTLE_OTHER_WAIT
};

struct jostle_action {
    enum jostle_action_kind kind;
    /* Names the code in every run and every process: a hash of a file's name and a line, say, and
     * never an address. Schedules are saved with it. */
    uint64_t place;
    /* Any number but 0 that stays the same for one thing while this process lasts. */
    uint64_t object;
    uint64_t lock;

    /* The runtime could not switch threads here. The action is only noted, and to make it wait, the
     * search stops the thread at its last action that was not passing. */
    bool is_passing;
    bool may_be_spurious; /* the language lets this wait end for no reason */
    uint32_t unreported;  /* in a hot loop, how many actions the adapter has left out since */

    /* For a runtime with a global lock, else NULL. When the thread is to be stopped, this is called
     * to give the lock up, call `stop` and take the lock back. */
    void (*step_aside)(void (*stop)(void));

    /* Needed only if jostle_script_wanted. */
    uint32_t frame;   /* from jostle_script_frame */
    const char *name; /* of the object, or NULL */
};

/* The thread is about to act. Unless the action is passing, other threads may run first. Returns
 * whether the schedule stopped it here, which makes that the latest choice for JOSTLE_INJECTION. */
JOSTLE_API bool jostle_act(const struct jostle_action *action);

/* It has acted, which is another point. `succeeded` is false for a lock that it did not get. */
JOSTLE_API bool jostle_acted(const struct jostle_action *action, bool succeeded);

/* This thread's id, which is the same in every run. */
JOSTLE_API uint32_t jostle_thread(void);

/* The locks, futexes and clock reads of the module that holds `address` are the runtime's own
 * affair: from now on they are no points, and conflict with nothing. Not from `start`. */
JOSTLE_API void jostle_hide_module(const void *address);
JOSTLE_API void jostle_show_module(const void *address);

struct jostle_access {
    const void *address;
    bool writes;
    bool is_atomic;
    bool is_done; /* it has been made: the callback may read the memory, but must not act */
};

/* For memory that generated code shares. `on_access` is called before and after each instruction
 * that touches the pages from `start`, in a signal's handler, from which it may call jostle_act.
 * That costs microseconds, and a system call that is given the memory fails with EFAULT. Calling
 * again changes the size. False if it cannot be watched. */
JOSTLE_API bool jostle_watch_memory(void *start, size_t size,
                                    void (*on_access)(const struct jostle_access *access));
JOSTLE_API void jostle_unwatch_memory(void *start);

/* Lets accesses to the page of `address` go unseen, or ends that. No point may come in between. */
JOSTLE_API void jostle_expose_memory(const void *address, bool is_exposed);

/* Reads at most `size` bytes of a regular file, such as a script's source, in a way that is no part
 * of the run. Returns how many; 0 on any error. */
JOSTLE_API size_t jostle_read_file(const char *path, char *buffer, size_t size);

/* From `on_event`: whether the event is in such a module. For a thread's start, that is where the
 * thread's function is. */
JOSTLE_API bool jostle_event_is_hidden(void);

enum jostle_duty {
    JOSTLE_APPLICATION,
    JOSTLE_BYSTANDER, /* it only leads to the program under test, and takes no choices */
    /* It is a collector's or a compiler's, say. It takes no choices, and its timers neither hide a
     * deadlock nor slow a long sleep. */
    JOSTLE_HOUSEKEEPING,
    /* It waits for the application, and any timeout of that wait only makes it look again. */
    JOSTLE_RECHECKING,
    /* The adapter is asking the runtime something that only some runs need, such as a backtrace.
     * The hidden calls that this takes leave no trace. */
    JOSTLE_UNSEEN
};

/* What this thread does from now on. Once a program has called this, its waits on a hidden module's
 * locks are logged only inside an action. May be called from `on_event` too. */
JOSTLE_API void jostle_set_duty(enum jostle_duty duty);

/* What a finding is to call this thread. The first 15 bytes are kept. */
JOSTLE_API void jostle_name_thread(const char *name);

/* The jostle_thread of the thread or process that this one started last. */
JOSTLE_API uint32_t jostle_last_started(void);

/* Ends the search with an error. `why` says what to do about it. */
JOSTLE_API __attribute__((noreturn)) void jostle_give_up(const char *why);

/* Ends the run as a failure of kind `check`. */
JOSTLE_API __attribute__((noreturn)) void jostle_fail(const char *why);

/* ---- Helpers for tests ----
 *
 * They need no library to link, and do nothing in a program that runs without jostle. */

JOSTLE_API __attribute__((weak)) void jostle_hook_point(const char *name);
JOSTLE_API __attribute__((weak)) uint32_t jostle_hook_choice(uint32_t alternatives);
JOSTLE_API __attribute__((weak)) void jostle_hook_goal(const char *name, bool reached);
JOSTLE_API __attribute__((weak)) void jostle_hook_start(void);

/* In position-dependent code, the linker would settle a weak symbol's address as NULL for good. A
 * static or musl program has no loader that would find it, so there a note leads jostle to a slot.
 */
#if defined(__x86_64__)
#define JOSTLE_HOOK(name)                                                                    \
    (__extension__({                                                                         \
        __typeof__(&name) jostle_address;                                                    \
        __asm__(".pushsection .data.jostle, \"aw?\"; .balign 8; 1: .quad 0; .popsection\n"   \
                ".pushsection .note.jostle, \"a?\", @note; .balign 4; .long 7, 3f - 2f, 1\n" \
                ".asciz \"jostle\"; .balign 4; 2: .long 1b - .; .asciz \"" #name "\"\n"      \
                "3: .balign 4; .popsection\n"                                                \
                ".weak " #name "; movq " #name "@GOTPCREL(%%rip), %0\n"                      \
                "test %0, %0; jnz 4f; movq 1b(%%rip), %0; 4:"                                \
                : "=r"(jostle_address)                                                       \
                :                                                                            \
                : "cc");                                                                     \
        jostle_address;                                                                      \
    }))
#else
#define JOSTLE_HOOK(name) (&name)
#endif

#define JOSTLE_CALL_HOOK(name, arguments, otherwise) \
    (JOSTLE_HOOK(name) ? JOSTLE_HOOK(name) arguments : (otherwise))

/* A preemption point. */
#define JOSTLE_PREEMPT(name) JOSTLE_CALL_HOOK(jostle_hook_point, (name), (void)0)

/* A value below `alternatives` that is searched, replayed and shrunk; 0 without jostle. */
#define JOSTLE_CHOICE(alternatives) JOSTLE_CALL_HOOK(jostle_hook_choice, (alternatives), 0U)

/* A search in which `condition` never holds here has not tested what it should, and is an error. */
#define JOSTLE_MUST_REACH(name, condition) \
    JOSTLE_CALL_HOOK(jostle_hook_goal, (name, condition), (void)0)

/* The search spends no choices before this, the first time that it is reached. */
#define JOSTLE_START_SEARCH() JOSTLE_CALL_HOOK(jostle_hook_start, (), (void)0)

#ifdef __cplusplus
}
#endif

#endif
