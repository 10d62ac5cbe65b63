/* What the adapter keeps for each of the JVM's threads. For the thread that has the turn. */
#ifndef JOSTLE_JVM_THREADS_H
#define JOSTLE_JVM_THREADS_H

#include "../common/call_stack.h"
#include "classes/site.h"
#include "interface.h"

#include <jostle.h>

enum { MOST_HELD_LOCKS = 64, COUNTED_SITES = 512, LONGEST_NAME = 120 };

struct java_thread {
    enum jostle_duty duty;

    /* The blocking call that it is in, if `site` is not NULL. */
    struct {
        const struct java_site *site;
        struct jostle_action action;
        bool is_reported; /* as one that blocks; otherwise, not until it parks */
    } call;

    unsigned held_count;
    struct held_lock {
        uint64_t lock;
        unsigned depth;
    } held[MOST_HELD_LOCKS];

    /* The collection that it has called, and how many accesses inside may still be points. */
    uint64_t called;
    unsigned inner_points;
    bool is_inside;

    /* Hashes of what it has looked at in this turn of a loop and in the last. */
    struct {
        const struct java_site *site;
        uint64_t looks;
        uint64_t last_looks;
        unsigned trials;
    } loop;

    uint32_t hits[COUNTED_SITES]; /* sites share these, which only thins them sooner */

    /* Only in traced runs: where it was at its latest action. */
    const struct call_stack *stack;
    char name[LONGEST_NAME];
    char made_name[LONGEST_NAME]; /* of its latest action's object */

    struct java_thread *next_spare;
};

/* The calling thread's. The second gives NULL for one that has none yet. */
struct java_thread *java_self(void);
struct java_thread *java_self_if_known(void);

void java_set_duty(enum jostle_duty duty);

/* Whether the application has started a thread. Until then, nothing can race. */
bool java_has_threads(void);

/* The jostle_thread of a java.lang.Thread, or 0 if that is not known. */
uint32_t java_thread_id(jobject thread);

/* The first thread takes no choices until it starts another or may reach the kernel, so that runs
 * can share all that comes before. */
void java_end_start_up(void);

/* The calling thread is about to start this one. Returns whether it is the application's first. */
bool java_thread_starting(struct java_env *env, jobject thread);

/* The calling thread has just started this one. */
void java_thread_started(jobject thread);

/* The calling thread has just started, and keeps house unless it begins as one of Java's. One that
 * starts while the JVM boots, such as the finalizer's, does so even then. Asks the JVM nothing. */
void java_thread_keeps_house(bool is_booting);

/* From the JVM's events, in the thread itself. */
void java_thread_begins(struct java_env *env, jobject thread);
void java_thread_ends(void);

/* The calling thread has made the JVM. Once it has ended as one of Java's, it only waits for the
 * others, to destroy the JVM. */
void java_thread_is_first(void);

#endif
