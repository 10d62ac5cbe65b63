/*
 * Fibers, and errors that unwind them.
 *
 * A fiber has its own stack and belongs to the thread that created it; only that thread may call
 * these functions on it. Errors are constants that outlive every fiber, compared by address.
 */
#ifndef FIBER_POOL_FIBER_H
#define FIBER_POOL_FIBER_H

#include <stdbool.h>

struct fiber;

struct fiber_error {
    const char *message;
};

extern const struct fiber_error fiber_error_finished; /* resumed after its end */
extern const struct fiber_error fiber_error_running;  /* resumed while it was not suspended */
extern const struct fiber_error fiber_error_no_fiber; /* yielded from a thread's own stack */

/* What a fiber yielded or returned; or the error that ended it, or kept it from running. */
struct fiber_result {
    void *value;
    const struct fiber_error *error;
};

/* BODY starts at the first resume, with that call's value. OWNER is the creator's to define. */
struct fiber *fiber_create(void *(*body)(void *value), void *owner);

/* Frees a fiber that is not running. A suspended fiber's clean-up handlers do not run. */
void fiber_destroy(struct fiber *fiber);

/* Runs FIBER until it yields or ends. VALUE becomes the result of its fiber_yield. */
struct fiber_result fiber_resume(struct fiber *fiber, void *value);

/* Like fiber_resume, but the fiber's fiber_yield throws ERROR. */
struct fiber_result fiber_raise(struct fiber *fiber, const struct fiber_error *error);

/* Hands VALUE to the resumer, and returns the value of the next resume. */
void *fiber_yield(void *value);

/* NULL on a thread's own stack. */
struct fiber *fiber_current(void);
void *fiber_owner(const struct fiber *fiber);
bool fiber_finished(const struct fiber *fiber);

/* Unwinds to the nearest fiber_protect, or ends the fiber. Outside both, it aborts. */
_Noreturn void fiber_throw(const struct fiber_error *error);

/* Calls BODY, and returns the error that it threw, or NULL. */
const struct fiber_error *fiber_protect(void (*body)(void *), void *argument);

/* Calls BODY and then CLEAN_UP, even when an error unwinds BODY. */
void fiber_ensure(void (*body)(void *), void (*clean_up)(void *), void *argument);

#endif
