/* Makes each call of Atomics a preemption point. For the thread that has the turn. */
#ifndef JOSTLE_NODE_ATOMICS_H
#define JOSTLE_NODE_ATOMICS_H

#include "api.h"

/* Puts native functions in the place of the calling thread's, which report and then call those. */
bool atomics_replace(napi_env env);

/* Whether any thread of this process has called one. */
bool atomics_were_used(void);

#endif
