/* Records what protocol/details.h describes. Nothing here enters the runtime, makes a choice or
 * allocates, so a detailed run does just what any other does. The event and choice functions are
 * for the thread that has the turn; any thread may call the rest. */
#ifndef JOSTLE_RUNTIME_DETAILS_H
#define JOSTLE_RUNTIME_DETAILS_H

#include "begin.h"

/* What a warm process does before its runs begin is no one run's, so it is left out. */
static inline bool details_wanted(void)
{
    return shared && shared->plan.detailed && this_thread &&
           (shared->plan.traced || run_has_begun());
}

/* For an object of a script: a word of its own, at an address that no memory has. */
static inline uint64_t script_object(uint64_t object)
{
    const uint64_t hash = hash_mix(hash_mix(this_process, object), 0);
    return object ? (hash >> 8 & ~(sizeof object - 1)) | OBJECT_IN_SCRIPT : 0;
}

/* The rest may be called only if details_wanted. */

/* For the event that is about to be logged. */
void details_of_event(const struct visit *visit, uint64_t object, uint64_t extent);

/* `index` is that of the intervention that has fired. */
void details_of_intervention(uint32_t index);

/* This thread's next events are an adapter's action. `name` may be NULL. */
void details_of_action(uint32_t path, const char *name);

/* `size` is 0 for a free. */
void details_of_heap(const void *block, size_t size);

/* See jostle_script_frame and jostle_script_step. */
uint32_t details_script_frame(uint32_t caller, const char *file, uint32_t line,
                              const char *function, bool in_library);
void details_script_step(enum script_step_kind kind, uint32_t path, uint64_t object,
                         const char *name);

/* This process is an interpreter, whose own frames and heap say nothing about its script. May be
 * called in any run. */
void details_follow_script(void);
bool details_follows_script(void);

#endif
