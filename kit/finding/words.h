/* How every report names the things in a finding. Any index may be INDEX_NONE. The caller frees
 * each `char *`. Results hold the target's own bytes, so they pass through `printable` before
 * they are shown. */
#ifndef JOSTLE_WORDS_H
#define JOSTLE_WORDS_H

#include "model.h"

/* Whether it has a line that is not in a system header. */
bool frame_is_own(const struct finding_frame *frame);

/* `a` and `b` may be NULL. */
bool frames_share_line(const struct finding_frame *a, const struct finding_frame *b);

/* The innermost frame that is neither in a system header nor a wrapper, else the outermost. NULL
 * for none. */
const struct finding_frame *location_frame(const struct finding *finding, uint32_t location);

/* Whether it has a line in the program's own source. */
bool location_is_own(const struct finding *finding, uint32_t location);

/* In one of the two functions by which an allocation in Go comes to wait for the collector. */
bool location_is_collectors(const struct finding *finding, uint32_t location);

/* Whether Go has stopped it inside an allocation, which is no preemption point. */
bool goroutine_awaits_collector(const struct finding *finding, const struct finding_thread *thread);
bool location_is_in_script(const struct finding *finding, uint32_t location);

/* The innermost such location of a stack, else `otherwise`. */
uint32_t stack_own_location(const struct finding *finding, const GArray *stack, uint32_t otherwise);

/* A source file's path, from the target's directory if it lies there. Points into `file`. */
const char *short_path(const struct finding *finding, const char *file);

/* A line of a stack: "pop  src/queue.c:41", or "libqueue.so+0x1234". */
char *frame_words(const struct finding *finding, uint32_t location, guint frame);

/* For a sentence: "queue.c:41", else "`pop`+0x12", else "libqueue.so+0x1234". */
char *location_words(const struct finding *finding, uint32_t location);

/* "T2 (worker)", or "T2" for one without a name. */
char *thread_words(const struct finding *finding, uint32_t thread);

/* "reads `count`", "waits on condition variable 1". VERB_ING gives "reading `count`". */
enum verb_form { VERB_PRESENT, VERB_ING };
char *operation_words(const struct finding *finding, uint32_t operation, uint32_t object,
                      enum verb_form form);

/* "locks `a`", "blocks in locking `a`", "is done locking `a`". */
char *event_words(const struct finding *finding, const struct finding_event *event);

/* "`count`" or "mutex 2"; NULL for INDEX_NONE. */
char *object_words(const struct finding *finding, uint32_t object);

/* "waits to lock `a`, which T2 holds": what a thread was doing when the run ended. */
char *state_words(const struct finding *finding, uint32_t thread);

/* "deadlock", "killed by SIGSEGV", "exit status 3". */
char *failure_words(const struct finding *finding);

/* The same, after the diagnosis if there is one: "use after free (deadlock)". */
char *title_words(const struct finding *finding);

/* The shell command that replays it, or NULL if it has not been saved. */
char *replay_command(const struct finding *finding);

#endif
