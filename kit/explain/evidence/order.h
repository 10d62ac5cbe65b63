/* Where each operation and each line of a script came in one run, so that two runs can be compared
 * after the runner has moved on. */
#ifndef JOSTLE_ORDER_H
#define JOSTLE_ORDER_H

#include "record/run.h"

/* What names one thing that happened, in any run. */
struct happening {
    struct place place; /* for a line of a script, the site is a hash of its file and number */
    uint64_t callers;   /* a hash of the call path, or 0 if that is unknown */
};

struct arrival {
    uint64_t position; /* greater for what came later; 0 if the run's log does not have it */
    uint64_t step;
    uint64_t value; /* in the memory that it touched, if `has_value` */
    bool has_value;
};

typedef struct order order_t;

struct order *order_new(const struct run_result *result);
void order_free(struct order *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(order_t, order_free)

struct arrival order_find(const struct order *order, struct happening happening);

/* Whether the run did `first`, and did not do `second` before that. */
bool order_puts_first(const struct order *order, struct happening first, struct happening second);

/* Whether the log has the whole run, so that what it lacks never happened. */
bool order_is_whole(const struct order *order);

/* Virtual nanoseconds. */
uint64_t order_duration(const struct order *order);

/* The happening that a step of the run's log is. */
struct happening happening_at(const struct run_result *result, uint64_t step);

/* Calls `visit` for each step of the run's script that is sound, in order. `line` is what names a
 * step of kind SCRIPT_LINE. */
typedef void script_visitor(void *context, const struct script_step *step, struct happening line);
void order_visit_script(const struct run_result *result, script_visitor *visit, void *context);

#endif
