/* The registers of a thread that a function call does not keep, and starting a thread that is to
 * have them. Each function is about the calling thread. */
#ifndef JOSTLE_FROZEN_THREAD_H
#define JOSTLE_FROZEN_THREAD_H

#include <stdint.h>

/* It must start as zeroes. */
struct frozen_registers {
    _Alignas(64) unsigned char vectors[2752]; /* up to AVX-512, and the protection keys */
    uintptr_t storage;                        /* the thread pointer */
    uintptr_t other_base;
};

void frozen_registers_save(struct frozen_registers *registers);
void frozen_registers_load(const struct frozen_registers *registers);

/* clone(2), with a child that calls `function` on the stack below `top`, and must not return. */
long frozen_thread_start(long flags, void *top, void (*function)(void *), void *argument)
    __attribute__((visibility("hidden")));

#endif
