/* Pickers choose inside the run, for strategies that cannot plan ahead. What they choose is
 * recorded as ordinary interventions, so a replay needs no picker. Only the thread that has the
 * turn calls them, from any process of the target, so their state lives in `picker_memory`. */
#ifndef JOSTLE_RUNTIME_PICKER_H
#define JOSTLE_RUNTIME_PICKER_H

#include "protocol/picker.h"
#include "protocol/record.h"

enum { PICKER_MEMORY_BYTES = 32 << 20 };

/* Shared by the target's processes. It holds leftovers until picker_start has run. */
void *picker_memory(void);

/* Indexed by thread index. `site`, `operation` and `object` say what a thread does next; before a
 * new thread has run, `site` is its start routine's entry with ASPECT_WOKEN (that of its
 * creation, for a process or for a routine inside a C++ or sanitizer runtime). */
const struct thread_record *picker_threads(void);

/* The threads that wait for the turn, in default order; the current one is not among them.
 * Held threads are not either. Both return INDEX_NONE at the end. */
uint32_t picker_first_runnable(void);
uint32_t picker_next_runnable(uint32_t thread);

/* How many events the run has logged. */
uint64_t picker_step(void);

/* The milliseconds, rounded up, to the last deadline within `most` of them. 0 if there is none. */
uint32_t picker_time_to_deadline(uint32_t most);

/* Makes `choice` a switch to a thread in the queue, and spares the runtime a search for its id. */
void picker_switch_to(uint32_t thread, struct intervention *choice);

/* The rest is provided by pickers. None is called when the kind is PICKER_NONE. */

/* Once a run, before its first choice. */
void picker_start(const struct picker_settings *settings);

/* `thread` has joined the queue: it is new, woken, released or preempted. */
void picker_enqueued(const struct picker_settings *settings, uint32_t thread);

/* At each choice that the plan leaves open: a BEFORE, AFTER, WOKEN or BLOCK site, or a value
 * choice (`visit->alternatives` is above 0). `visit->count` is the occurrence. To intervene, set
 * `action`, `value` and perhaps `until`, and return true. */
bool picker_choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice);

#endif
