/* Questions about a finding's events. Every event that these take or give is one of the finding's.
 */
#ifndef JOSTLE_FINDING_EVENTS_H
#define JOSTLE_FINDING_EVENTS_H

#include "model.h"

/* NULL if the finding does not have that step. */
const struct finding_event *finding_event_at(const struct finding *finding, uint64_t step);

/* Whether an event is the one that stands for its operation, and that is worth a mention. */
bool event_is_operation(const struct finding_event *event);

/* A fork, an exec or a signal: what another process can notice without sharing anything. */
bool event_is_landmark(const struct finding_event *event);

/* Whether it is an operation that learns of the world outside the process. */
bool event_looks_outside(const struct finding_event *event);

/* Whether the order of two operations matters; see record/conflict.h. */
bool events_conflict(const struct finding_event *a, const struct finding_event *b);

/* The nearest operation of `thread` before, or from, the event at `index`; NULL if there is none.
 */
const struct finding_event *operation_before(const struct finding *finding, uint32_t thread,
                                             guint index);
const struct finding_event *operation_from(const struct finding *finding, uint32_t thread,
                                           guint index);

/* The last write that the finding has to what `read` reads, or NULL. */
const struct finding_event *write_before(const struct finding *finding,
                                         const struct finding_event *read);

/* The log does not have every write, so only the values can show that a read gets what one left.
 * These two events may come from anywhere. */
bool write_gives_value(const struct finding_event *write, const struct finding_event *read);

/* The operation with which a blocked thread began its last wait, or NULL. */
const struct finding_event *finding_last_wait(const struct finding *finding, uint32_t thread);

/* The operation with which `holder` last took the object `lock`, or NULL. */
const struct finding_event *finding_lock_taking(const struct finding *finding, uint32_t holder,
                                                uint32_t lock);

/* Whether it begins a call that asks for a lock; and whether that is a try that does not get it. */
bool event_takes_lock(const struct finding_event *event);
bool event_fails_to_lock(const struct finding *finding, const struct finding_event *event);

/* Whether the thread stands still at this event only because a fault delays it. */
bool event_is_delay(const struct finding *finding, const struct finding_event *event);

/* The end of the call that `event` begins, or NULL. */
const struct finding_event *event_end(const struct finding *finding,
                                      const struct finding_event *event);

#endif
