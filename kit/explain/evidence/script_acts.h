/* What a Ruby or Python script did in a detailed run, in its own terms. */
#ifndef JOSTLE_SCRIPT_ACTS_H
#define JOSTLE_SCRIPT_ACTS_H

#include "callers.h"
#include "order.h"

struct script_act {
    enum script_step_kind kind;
    uint32_t thread;
    uint64_t step; /* events logged before it */
    uint64_t object;
    const char *name; /* as in struct script_step; "" for none */
    struct callers *callers;
    uint32_t path;
    struct happening line; /* for SCRIPT_LINE */
};

struct script {
    struct script_act *acts; /* in order */
    guint count;
    bool is_whole;       /* none was lost from the middle of a long run */
    GHashTable *sources; /* the lines of the files that have been looked at */
};

/* Empty unless the run had a script. `callers` are that run's, and must outlive it. Semaphores that
 * it uses appear here as calls of "Lock#acquire" and "Lock#release". */
struct script *script_new(const struct run_result *result, struct callers *callers);
void script_free(struct script *script);

/* Whether it raises an exception that stands for an error. */
bool script_act_fails(const struct script_act *act);

/* Where the run's last exception of a type was first raised, or NULL. With no type, any that stands
 * for an error counts. */
const struct script_act *script_last_raise(const struct script *script, const char *type);

uint32_t script_act_location(const struct script_act *act);

/* Its line of source, or "". The text is the script's. */
const char *script_act_source(struct script *script, const struct script_act *act);

/* The stretch in which a thread stood still after an intervention, while others ran. */
struct script_window {
    uint32_t thread;
    guint start; /* indexes of acts: the first of another thread's, */
    guint end;   /* and the stopped thread's next, or their number */
};

/* False if the intervention let no other thread's script run. */
bool script_window_after(const struct script *script, uint32_t intervention,
                         struct script_window *window);

#endif
