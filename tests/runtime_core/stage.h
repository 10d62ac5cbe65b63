/* A run with no target: real threads that call the core directly, and take turns as a target's do.
 * The test's own thread is the first, and is inside the runtime throughout. */
#ifndef JOSTLE_TEST_STAGE_H
#define JOSTLE_TEST_STAGE_H

#include "runtime/core/clock.h"
#include "runtime/core/wait.h"

#include <criterion/criterion.h>

/* For a suite's `.init`. The run has begun when it returns. */
void stage_start(void);

/* Queues a new thread. The test's is called 'a', and the others 'b', 'c' and so on. */
struct thread *stage_spawn(void (*body)(struct thread *self));

/* Each adds the thread's letter to the trail; the first after a preemption point at `address`. */
void stage_point(struct thread *self, uint64_t address);
void stage_mark(const struct thread *self);

/* The `occurrence`th time that a thread reaches stage_point's `address`. */
struct place stage_place(const struct thread *thread, uint64_t address, uint32_t occurrence);

/* Plans are given in order of address. */
void stage_plan(struct intervention intervention);

enum wait_outcome stage_sleep(struct thread *self, uint64_t nanoseconds);

/* Lets the other threads run until they end or wait for good, and returns the trail. */
const char *stage_finish(void);

#endif
