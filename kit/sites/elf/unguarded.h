/* The parts of libc that work on state which POSIX leaves to the caller to guard: the environment,
 * static results, unlocked streams. Any thread may call this. */
#ifndef JOSTLE_UNGUARDED_H
#define JOSTLE_UNGUARDED_H

#include "image.h"

/* An exported function does its work in unnamed ones, which are this many calls deep at most. */
enum { HELPER_DEPTH = 3 };

/* Adds to `names`, a set of static strings, the functions of libc in which the calls that `user`
 * makes could race. */
void unguarded_add_names(const struct image *user, GHashTable *names);

/* The same for a static executable, whose libc is `library`: sets the addresses of those functions,
 * and of the unnamed ones that they call, to true in `functions`. */
void unguarded_add_linked(const struct image *image, const GArray *library, GHashTable *functions);

#endif
