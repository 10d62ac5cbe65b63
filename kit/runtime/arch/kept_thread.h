/* A kernel thread that sleeps with no stack, until it is given one and a function to run. */
#ifndef JOSTLE_KEPT_THREAD_H
#define JOSTLE_KEPT_THREAD_H

#include "cpu.h"

/* As `stack`: the thread is not needed, and should exit. */
enum { KEPT_THREAD_DISMISSED = 1 };

struct kept_thread {
    uintptr_t stack;   /* 0 until it has been given something to run */
    uintptr_t storage; /* its thread pointer */
    void (*prepare)(void);
    void (*function)(void *);
    void *argument;
    struct float_control float_control;
    int32_t tid; /* 0 if there is none */
};

/* Opens `next_gate`, and sleeps until `kept` has a stack and `own_gate` is open. Then it calls
 * `prepare` and `function`. */
__attribute__((noreturn)) void kept_thread_sleep(struct kept_thread *kept, uint32_t *own_gate,
                                                 uint32_t *next_gate);

/* What glibc asks of a new thread. */
struct thread_start {
    void (*function)(void *);
    void *argument;
    uintptr_t stack; /* its top */
    uintptr_t storage;
    int *parent_tid;
};

/* For a call of clone or clone3 that makes a thread. `function` and `argument` mean nothing unless
 * glibc made it. */
struct thread_start read_thread_start(long number, const long args[6]);

#endif
