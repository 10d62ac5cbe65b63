/* What the parts of the explanation share. Every text that these functions return belongs to the
 * story, and lasts until it is finished. */
#ifndef JOSTLE_STORY_H
#define JOSTLE_STORY_H

#include "finding/words.h"

struct story {
    struct finding *finding;
    GPtrArray *texts;
    GHashTable *told;       /* from an event to its sentence's number; 0 if it shares one */
    GHashTable *introduced; /* the threads whose names have been given */
    bool has_cause;         /* the interventions already say why a thread is left waiting */
};

G_GNUC_PRINTF(2, 3) const char *story_format(struct story *story, const char *format, ...);
const char *story_keep(struct story *story, char *text);

/* "T2". The first sentence about a thread gets its name as well when the story is finished. */
const char *story_thread(struct story *story, uint32_t thread);
const char *story_object(struct story *story, uint32_t object);

/* " at queue.c:41", or "" for a location that says nothing. */
const char *story_at(struct story *story, uint32_t location);

/* "writes `count` at queue.c:41" */
const char *story_operation(struct story *story, const struct finding_event *event);

/* Adds a sentence. Those with one step stay in the order in which they were added. */
struct finding_sentence *story_tell(struct story *story, uint64_t step, uint32_t thread,
                                    uint32_t location, const char *text);

/* Adds a sentence about an event, unless it has one. With `overrule`, it replaces that one. */
void story_tell_event(struct story *story, const struct finding_event *event, const char *text,
                      bool overrule);

/* What to show for a thread at `site`: a line of its script, else its own line nearest to there. */
uint32_t best_location(const struct finding *finding, uint32_t site, const GArray *stack);

/* The call that led to `location` in `stack`, as a location of its own; INDEX_NONE if unknown. */
uint32_t caller_of(struct finding *finding, const GArray *stack, uint32_t location);

/* Whether an event is the one that stands for its operation, and that is worth a mention. */
bool event_is_operation(const struct finding_event *event);

/* Whether the order of two operations matters. */
bool events_conflict(const struct finding_event *a, const struct finding_event *b);

/* The nearest operation of `thread` before, or from, the event at `index`; NULL if there is none.
 */
const struct finding_event *operation_before(const struct finding *finding, uint32_t thread,
                                             guint index);
const struct finding_event *operation_from(const struct finding *finding, uint32_t thread,
                                           guint index);

/* Adds the plainest sentence about an operation, unless it has one. */
void story_tell_operation(struct story *story, const struct finding_event *event);

/* Tells of a value that `thread` read shortly before it stuck, and that another then changed. */
void story_tell_unseen(struct story *story, uint32_t thread);

/* Takes back the sentence about an event, or forestalls it, because another will mention it. */
void story_absorb(struct story *story, const struct finding_event *event);

/* Whether the failure is a deadlock with a cycle of waits. */
bool story_has_cycle(const struct story *story);

/* With `in_full`, also what it led to. */
void explain_intervention(struct story *story, uint32_t index, bool in_full);
void explain_fault(struct story *story, const struct finding_intervention *fault);
void explain_deadlock(struct story *story);
void explain_ending(struct story *story);

#endif
