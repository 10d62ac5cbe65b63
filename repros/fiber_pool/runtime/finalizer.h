/*
 * Finalizers of objects that have become garbage. Each thread has its own list.
 *
 * As in a garbage-collected language, a program cannot tell when they run: the runtime may run
 * them inside the block hook, on the stack of whichever fiber is about to suspend.
 */
#ifndef FIBER_POOL_FINALIZER_H
#define FIBER_POOL_FINALIZER_H

#include <stddef.h>

/* Has FINALIZE(OBJECT) called once, later. The finalizer owns the object. */
void fiber_defer_finalizer(void (*finalize)(void *), void *object);

/*
 * Runs every deferred finalizer, oldest first, and discards the errors that they throw. It may be
 * called at any depth, also while a finalizer is suspended or from inside one.
 */
void fiber_run_finalizers(void);

/* Runs the finalizers once their number has reached the limit, which starts at 1,024. */
void fiber_run_finalizers_if_due(void);
void fiber_set_garbage_limit(size_t limit);

#endif
