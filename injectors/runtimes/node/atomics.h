/* Makes each call of Atomics a preemption point. For the thread that has the turn. */
#ifndef JOSTLE_NODE_ATOMICS_H
#define JOSTLE_NODE_ATOMICS_H

#include "api.h"

/* Puts native functions in the place of the calling thread's, which report and then call those. */
bool atomics_replace(napi_env env);

/* As its environment ends. What is kept would otherwise be a leak of the target's. */
void atomics_release(napi_env env);

/* Whether this thread is inside one of them, whose access has been reported already. */
bool atomics_is_calling(void);

/* Plain accesses count towards a spin too. This follows one, while its memory can be read. */
void atomics_note_access(const void *address);
bool atomics_is_spinning(void);

#endif
