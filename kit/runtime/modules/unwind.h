/* Walks stacks with the modules' own unwind tables. It follows only the stack and frame pointers,
 * which is all that compilers use, and is quick enough to run at every call. For the thread that
 * has the turn. */
#ifndef JOSTLE_UNWIND_H
#define JOSTLE_UNWIND_H

#include "protocol/place.h"
#include "runtime/arch/frames.h"

/* Moves to the caller's frame; false at the end. Checks each address that it reads, as the bottom
 * of a hand-made fiber's stack may hold anything. */
bool unwind_step_safely(struct cursor *cursor);

/* The same, but quicker over a whole stack: `known` starts as 0, and remembers the page that was
 * last found readable. */
bool unwind_step_along(struct cursor *cursor, uintptr_t *known);

/* The site of a call: the first frame, from `caller` outwards, that is not plumbing; or `caller`
 * itself if all are. */
site_key unwind_site(const struct caller *caller);

/* Whether libc made a system call for its own ends, in a function that it called itself. */
bool unwind_is_from_library(const struct caller *caller);

/* Code has been unmapped. */
void unwind_forget(void);

/* Whether the eight bytes at `address` can be read. */
bool is_readable(const void *address);

#endif
