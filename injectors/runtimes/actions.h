/* Reports what a Ruby or Python thread does, as the actions of jostle.h.
 *
 * These interpreters switch threads only at their own checks. So locks, queues and variables are
 * passing actions, and a check is a point if a line has begun, or anything has been reported, since
 * the last one. All of this is for a thread that runs the script. */
#ifndef JOSTLE_ACTIONS_H
#define JOSTLE_ACTIONS_H

#include "interpreter.h"
#include "source_lines.h"

struct script_runtime {
    const void *code;                       /* any function of the interpreter's */
    const char *program;                    /* how the name of its own executable starts */
    void (*step_aside)(void (*stop)(void)); /* see struct jostle_action */
    uint32_t (*frame)(void);                /* see jostle_script_frame; 0 if it is not known */
};

/* Whether this run has actions. Otherwise, threads switch only by the choices of `timeslice`. */
bool actions_are_on(void);

/* Once the interpreter runs. `runtime` must last. */
void actions_start(const struct script_runtime *runtime);

/* Whether the interpreter's own locks are left out of the search, as they are at first. */
void actions_hide(bool hide);

/* Leaves out the part of the interpreter that exports `symbol`, whose objects are reported instead.
 */
void actions_hide_part(const char *symbol);

/* Some of the script's threads are out of sight, so those locks are points for good. */
void actions_lose_sight(void);

/* A line starts. False if it is so hot that this time its variables are not worth reporting. */
bool actions_enter(struct source_line *line);

/* A line that the thread had started goes on, after a call. */
void actions_resume(struct source_line *line);

/* The thread's line; NULL before its first. */
struct source_line *actions_line(void);

/* Counts a line that is not worth entering. */
void actions_count_line(void);

/* The line may read or change `part` of `owner`; `part` is 0 for a collection's contents. */
void actions_touch(bool changes, uintptr_t owner, uint64_t part, struct word name);

/* The same for an assignment, which comes last on its line. It is reported when actions_end_line
 * is called for its `frame`. */
void actions_assign(const void *frame, uintptr_t owner, uint64_t part, struct word name);
void actions_end_line(const void *frame);

/* A call on a lock, a queue or the like. `callers` is a hash of the lines that lead to it. */
struct script_call {
    enum jostle_action_kind kind;
    uintptr_t object;
    uintptr_t lock;
    uint64_t callers;
    struct word name;
};

/* A kind that can block stays in progress until actions_end_call. For a join, `object` is as in
 * actions_name_thread. */
void actions_call(const struct script_call *call);
void actions_end_call(bool succeeded);

/* The call in progress, or NULL. */
const struct script_call *actions_current_call(void);

/* For a lock that its owner may enter again: adds `change` to how often this thread has entered it,
 * and returns the count before. */
unsigned actions_count_entries(uintptr_t lock, int change);

/* `object` is what the script knows this thread as. */
void actions_name_thread(uintptr_t object);

/* The thread lets the others run, at its next check. */
void actions_yield(void);

/* Makes the next check a point, though nothing new has been reported. */
void actions_want_point(void);

bool actions_want_check(void);

/* The interpreter is at one of its checks. Returns whether the schedule stopped the thread. */
bool actions_check(void);

#endif
