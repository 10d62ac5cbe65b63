/* A lock that the program builds from an atomic word and a futex, as Rust's Mutex is, makes no call
 * that says so, and does not name its holder. The values of a detailed run show both. */
#ifndef JOSTLE_FUTEX_LOCKS_H
#define JOSTLE_FUTEX_LOCKS_H

#include "finding/model.h"

/* For each thread that ends up waiting for such a lock: gives it the holder, and makes its attempt
 * and the holder's taking into operations on a mutex. */
void futex_locks_find(struct finding *finding);

#endif
