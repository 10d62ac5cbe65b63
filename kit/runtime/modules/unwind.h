/* Walks stacks with the modules' own unwind tables. It follows only the stack and frame pointers,
 * which is all that compilers use, and is quick enough to run at every call. For the thread that
 * has the turn. */
#ifndef JOSTLE_UNWIND_H
#define JOSTLE_UNWIND_H

#include "protocol/place.h"
#include "readable.h"
#include "runtime/arch/frames.h"

/* Moves to the caller's frame; false at the end. Checks each address that it reads, as the bottom
 * of a hand-made fiber's stack may hold anything. */
bool unwind_step_safely(struct cursor *cursor);

/* The same, but quicker over a whole stack, as it goes by is_still_readable. */
bool unwind_step_along(struct cursor *cursor);

/* The site of a call: the first frame, from `caller` outwards, that is not plumbing; or `caller`
 * itself if all are. */
site_key unwind_site(const struct caller *caller);

/* Whether libc made a system call for its own ends, in a function that it called itself. */
bool unwind_is_from_library(const struct caller *caller);

/* Code has been unmapped. */
void unwind_forget(void);

#endif
