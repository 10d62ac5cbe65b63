/* A thread that libc knows nothing of. Any thread may start one. */
#ifndef JOSTLE_BARE_THREAD_H
#define JOSTLE_BARE_THREAD_H

#include <stdint.h>

/* Runs `function` on the stack below `top`, with the caller's signal mask and thread-local storage.
 * When it has returned, the kernel clears `alive` and wakes it as a futex, and the stack is free.
 * Gives the thread's id, or -ERRNO. */
long bare_thread_start(void (*function)(void *), void *argument, void *top, int32_t *alive);

#endif
