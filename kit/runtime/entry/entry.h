/* Entering a program that glibc's loader would not preload the runtime into: one that is linked
 * statically, or with musl, or has no C library at all.
 *
 * A small glibc program, the *starter*, is executed in its place with the same arguments, and with
 * the program's path in PROGRAM_VARIABLE. The runtime starts there as it does anywhere. It then
 * does the kernel's part of exec for the real program: it maps the file and its loader, patches
 * them, writes their arguments on the stack, and jumps to the first instruction. That needs no
 * privilege and no tracer, so it works under gdb and rr, and in a container.
 *
 * The starter's glibc stays, for plug-ins. The runtime shares no thread-local storage with the
 * program (glibc/storage.h), and /proc/self/exe is made to mean the program (own_file.h).
 * For a program's first thread, while it is the only one. */
#ifndef JOSTLE_ENTRY_H
#define JOSTLE_ENTRY_H

#include "runtime/core/state.h"

/* If this process is the starter, sets `modules_entered` and prepares for that. It comes before the
 * runtime sets any thread-local variable. */
void entry_start(char **argv, char **environment);

/* Maps and patches the program. The starter's main function later jumps to it. */
void entry_load(struct thread *self);

#endif
