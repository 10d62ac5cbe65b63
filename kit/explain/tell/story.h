/* What the parts of the explanation share. Every text that these functions return belongs to the
 * story, and lasts until it is finished. */
#ifndef JOSTLE_STORY_H
#define JOSTLE_STORY_H

#include "explain/evidence/evidence.h"
#include "finding/events.h"
#include "finding/words.h"

/* Less time than this is not worth a mention. */
enum { NOTICEABLE_NANOSECONDS = 1000000 };

/* Between a thread and what it does first after a stop. */
#define GOES_ON "goes on, and "

struct story {
    struct finding *finding;
    struct evidence *evidence;
    GPtrArray *texts;
    GHashTable *told;       /* from an event to its sentence's number; 0 if it shares one */
    GHashTable *told_acts;  /* from an act of the script to its sentence's text */
    GHashTable *receivers;  /* from a script's lock or the like to its name */
    GHashTable *introduced; /* the threads whose names have been given */
    bool has_script_cycle;
    bool has_lost_update;
    bool has_cause; /* the interventions already say why a thread is left waiting */
};

G_GNUC_PRINTF(2, 3) const char *story_format(struct story *story, const char *format, ...);
const char *story_keep(struct story *story, char *text);

/* "T2". The first sentence about a thread gets its name as well when the story is finished. */
const char *story_thread(struct story *story, uint32_t thread);
const char *story_object(struct story *story, uint32_t object);

/* " at queue.c:41", with any wrapper or caller that it cites; "" for one that says nothing. */
const char *story_at(struct story *story, uint32_t location);

/* The same for an event at `location`. If that is in a library, adds its thread's last line. */
const char *story_event_at(struct story *story, const struct finding_event *event,
                           uint32_t location);

/* "returns from waiting on `ready`" for the end of a call; NULL for any other event. */
const char *story_return(struct story *story, const struct finding_event *event, uint32_t object);

/* "writes `count` at queue.c:41" */
const char *story_operation(struct story *story, const struct finding_event *event);

/* "writes `count`", or "asks for `lock`", which holds whether or not it gets it. */
const char *story_attempt(struct story *story, const struct finding_event *event, uint32_t object);

/* ", and gets 3" for a read of `value`; "" if that number would say nothing. */
const char *story_value(struct story *story, const struct finding_event *read, uint64_t value);

/* Adds a sentence. Those with one step stay in the order in which they were added. */
struct finding_sentence *story_tell(struct story *story, uint64_t step, uint32_t thread,
                                    uint32_t location, const char *text);

/* Adds a sentence about an event, unless it has one. With `overrule`, it replaces that one. */
void story_tell_event(struct story *story, const struct finding_event *event, const char *text,
                      bool overrule);

/* What to show for a thread at `site`: a line of its script, else its own line nearest to there. */
uint32_t best_location(struct story *story, uint32_t site, const GArray *stack, uint32_t operation);

/* The call that led to `location` in `stack`, as a location of its own; INDEX_NONE if unknown. */
uint32_t caller_of(struct finding *finding, const GArray *stack, uint32_t location);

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
void explain_retries(struct story *story);
void explain_ending(struct story *story);

/* races.c: the sides of each race; then, once the story is in order, its first sentence and the
 * finding's contrast. */
void explain_races(struct story *story);
void explain_lead(struct story *story);
void explain_contrast(struct story *story);

/* memory.c. The first is false if no freed block was used or freed again. `failed_at` is the line
 * of a failed assertion, or INDEX_NONE. */
bool explain_freed_memory(struct story *story);
void explain_bad_value(struct story *story, uint32_t failed_at);

/* lost_update.c: the first update, from the deciding pair or else the first intervention on, of
 * what `place` accesses that another thread writes over without having read it. False if there is
 * none. */
bool explain_lost_update(struct story *story, const struct finding_event *place);

/* time.c. The arguments are indexes of events. `act` is what a thread does after its stall. */
void explain_jumps(struct story *story, guint start, guint end);
void explain_last_timeout(struct story *story);
void explain_stale_check(struct story *story, guint stop, const struct finding_event *act);

/* script_lines.c */

/* A line such as `cache[key] = 1` looks its variable up before it changes it. For such a use this
 * gives the change, unless anything comes between them; and for any other event, the event. */
const struct finding_event *story_whole_line(const struct story *story,
                                             const struct finding_event *event);

/* "runs a line of `evict` at cache.rb:23" */
const char *story_act(struct story *story, const struct script_act *act);
uint64_t story_act_step(const struct script_act *act);

/* Gives an act the sentence `text`; or for NULL the plainest, unless it has one. They join the
 * story, in order, at story_add_acts. */
void story_tell_act(struct story *story, const struct script_act *act, const char *text);
void story_add_acts(struct story *story);

/* NULL, or INDEX_NONE, if the thread runs no script. */
const struct script_act *story_last_act(const struct story *story, uint32_t thread);
uint32_t story_script_location(struct story *story, uint32_t intervention);

/* For a thread that spins: its line in the innermost call that it never leaves. */
uint32_t story_script_loop(struct story *story, uint32_t thread);

void explain_script_window(struct story *story, uint32_t intervention);

/* The thread's first exception between two steps, if it has one. */
void explain_script_raise_between(struct story *story, uint32_t thread, uint64_t from, uint64_t to);

/* Where the thread of an act goes on to end, if it does. */
void explain_script_last_line(struct story *story, const struct script_act *act);

/* Where the thread asked its interpreter to exit, or INDEX_NONE. */
uint32_t story_script_exit(const struct story *story, uint32_t thread);

void explain_script_interruptions(struct story *story);

/* Where the last exception of that type began, unless that is the location `known`. */
void explain_script_raise(struct story *story, const char *type, uint32_t known);

/* script_waits.c */

/* "signals `@not_full`" */
const char *story_call(struct story *story, const struct script_act *act);
bool script_call_wakes(const struct script_act *act);

/* The other thread that a call raises an exception in or kills, or INDEX_NONE. */
uint32_t script_call_victim(const struct script *script, const struct script_act *act);

/* Tells of a cycle of the script's locks, and returns true; or of waits that it gave up on. */
bool explain_script_waits(struct story *story);

/* For a thread that hangs after its `last` act. */
void explain_script_wait(struct story *story, const struct script_act *last);

#endif
