/* Thread-local storage for the runtime and its plug-ins in an entered program, whose threads are
 * not made by the glibc that loaded those. Each thread gets a copy of the storage that this glibc
 * gave the first. See arch/thread_pointer.h for how it is reached. */
#ifndef JOSTLE_STORAGE_H
#define JOSTLE_STORAGE_H

#include <stdbool.h>
#include <stdint.h>

/* Before the runtime has set any variable of the first thread. False if the machine refuses. */
bool storage_start(void);

/* The part of that which changes the runtime's code, and sets the calling thread's register. */
bool storage_separate(void);

/* Whether a thread pointer leads to storage that glibc has made, with the runtime's variables. */
bool storage_is_glibcs(const void *pointer);

/* The thread pointer of fresh storage for the thread with this index, at an address that depends
 * on nothing else; or NULL if there is no memory. For the thread that has the turn. */
char *storage_make(uint32_t index);

/* In a new process, whose thread has this index but goes on with its creator's storage. */
void storage_forked(uint32_t index);

#endif
