/*
 * A scheduler that runs many fibers on one thread, around epoll. Only that thread may call these.
 * A fiber's handle stays valid until its loop is destroyed, so a late wakeup is harmless.
 */
#ifndef FIBER_POOL_EVENT_LOOP_H
#define FIBER_POOL_EVENT_LOOP_H

#include "scheduler.h"

struct event_loop;

extern const struct fiber_error event_loop_error_foreign_fiber;  /* waited outside the loop */
extern const struct fiber_error event_loop_error_bad_descriptor; /* epoll refused it */

struct event_loop *event_loop_create(void);
void event_loop_destroy(struct event_loop *loop);

/* The loop's hooks, which it owns. */
struct scheduler *event_loop_scheduler(struct event_loop *loop);

/* Runs until every fiber has ended. Returns the first error that ended one, or NULL. */
const struct fiber_error *event_loop_run(struct event_loop *loop);

/* Runs fibers until none can go on without waiting. */
void event_loop_run_ready(struct event_loop *loop);

/* How many wakeups FIBER has been given and has not used. */
unsigned event_loop_pending_wakeups(const struct fiber *fiber);

#endif
