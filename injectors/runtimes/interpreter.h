/* What the supported interpreters share. Several injectors act through one adapter, which is
 * started by the first of them. Everything here is for the thread that has the turn. */
#ifndef JOSTLE_INTERPRETER_H
#define JOSTLE_INTERPRETER_H

#include "backtrace.h"

/* For injectors. */

enum role { ROLE_FINALIZER, ROLE_TIMESLICE, ROLE_STALE_UNBLOCK, ROLE_SUITE, ROLE_COUNT };

/* From the injector's `start`. Does nothing in a program that has no known interpreter. */
void interpreter_enlist(enum role role, const struct jostle_injector *injector);

/* The `on_event` of an injector that has enlisted. */
void interpreter_on_event(struct jostle_event *event);

/* For adapters. */

struct interpreter {
    bool (*attach)(void); /* false if the program is not this interpreter */
    void (*begun)(void);  /* see JOSTLE_BEGUN; may be NULL */
    void (*note_backtraces)(void);
    void (*end_computing)(void); /* at an event that shows it; may be NULL */
    void (*woken)(void);         /* see JOSTLE_WOKEN; may be NULL */
};

extern const struct interpreter cruby, cpython;

bool interpreter_has(enum role role);

/* Whether any injector that acts on a script's lines is on. */
bool interpreter_makes_choices(void);

/* 0 if no injector has that role. */
uint32_t interpreter_choose(enum role role, uint64_t site, uint32_t alternatives);

/* A site for a position in a script, the same wherever the script is installed. */
uint64_t interpreter_site(const char *path, uint64_t position);

/* Its two halves, for a caller that keeps the first. */
uint64_t interpreter_file_key(const char *path);

static inline uint64_t interpreter_site_in(uint64_t file_key, uint64_t position)
{
    return (file_key ^ position) * 0x100000001b3;
}

/* The site at which a thread switch is chosen. Each line of the application has its own, and each
 * library file has one, so that a large framework does not draw the search away. */
uint64_t interpreter_switch_site(const char *path, bool in_library, int line);

/* Counts a line that ran while other threads exist. Every so many, lets the time that they took
 * pass and returns true, so that a thread which spins cannot starve the rest. */
bool interpreter_count_line(void);

/* Its two halves, for a thread that gives up the interpreter's lock in between. */
bool interpreter_slice_is_over(void);
void interpreter_end_slice(void);

/* Lets every other thread run until it waits, be it for the interpreter's lock. */
void interpreter_let_others_run(void);

/* The script's lines are out of reach from now on. If it has threads, or gets any, a pass is then
 * inconclusive. `why` says what to try too, and must last. */
void interpreter_lose_hooks(const char *why);

/* Only the doubt of that, for hooks that miss some of the script. */
void interpreter_doubt_threads(const char *why);

/* How many threads this process has started, apart from the `count` that the interpreter starts
 * for itself. */
unsigned interpreter_script_threads(void);
void interpreter_expect_helpers(unsigned count);

/* Thread-local storage costs every program, and there is little of it. So
 * `PER_THREAD(struct mine, own)` keeps a zeroed object for each thread in a table, as `*own()`. */
enum { THREAD_SLOTS = 1 << 12 };
size_t interpreter_thread_slot(void);

#define PER_THREAD(type, name)                                                        \
    static type *name(void)                                                           \
    {                                                                                 \
        static type all[THREAD_SLOTS];                                                \
        static __thread type *mine;                                                   \
        if (!mine)                                                                    \
            mine = __builtin_memset(&all[interpreter_thread_slot()], 0, sizeof *all); \
        return mine;                                                                  \
    }

/* Adds a fact to the summary of the search. */
void interpreter_say(const char *text);

/* Only traced runs need these. */
void interpreter_test_starts(const char *group, const char *separator, const char *name);
void interpreter_test_ends(bool failed);

/* Fills the member `name` of the table of functions `api`; false if the target lacks it. */
#define INTERPRETER_BIND(api, name) \
    (((api).name = (__typeof__((api).name))jostle_exported(#name)) != NULL)

#endif
