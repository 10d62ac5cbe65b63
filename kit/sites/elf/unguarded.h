/* The parts of libc that work on state which POSIX leaves to the caller to guard: the environment,
 * static results, unlocked streams. Any thread may call this. */
#ifndef JOSTLE_UNGUARDED_H
#define JOSTLE_UNGUARDED_H

#include "image.h"

/* Adds to `names`, a set of static strings, the functions of libc in which the calls that `user`
 * makes could race. */
void unguarded_add_names(const struct image *user, GHashTable *names);

#endif
