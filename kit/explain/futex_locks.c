#include "futex_locks.h"

#include "finding/events.h"

/* Such a word is 0 when free, 1 when held, and 2 when others wait too. */
enum { MOST_HELD_VALUE = 2 };

static bool has_values(const struct finding_event *event)
{
    return event->detail.flags & HAS_VALUE_BEFORE && event->detail.flags & HAS_VALUE_AFTER;
}

static bool is_on_word(const struct finding_event *event, const struct finding_event *wait)
{
    return event->object == wait->object;
}

/* The compare-and-swap that found the word taken, in the stretch before `wait` in which its thread
 * changed nothing else. Whoever waits on a counter or a condition makes none. */
static const struct finding_event *find_attempt(const struct finding *finding,
                                                const struct finding_event *wait)
{
    const struct finding_event *attempt = NULL;
    for (const struct finding_event *event = wait;
         (event = operation_before(finding, wait->thread, event_index(finding, event)));) {
        if (event->operation != OP_ATOMIC && event->operation != OP_MUTEX_LOCK)
            continue;
        if (!is_on_word(event, wait) || !has_values(event) || event->detail.before == 0 ||
            event->detail.after == 0)
            break;
        if (event->detail.before == event->detail.after)
            attempt = event;
    }
    return attempt;
}

/* The atomic that last made the word other than 0, if it has not been 0 since. */
static const struct finding_event *find_taking(const struct finding *finding,
                                               const struct finding_event *wait)
{
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->aspect != ASPECT_BEFORE || !is_on_word(event, wait) || !event->footprint.writes)
            continue;
        if (!has_values(event) || event->operation == OP_STORE || event->detail.after == 0 ||
            event->detail.after > MOST_HELD_VALUE)
            return NULL;
        if (event->detail.before == 0)
            return event;
    }
    return NULL;
}

/* All that the thread does from its attempt on is the inside of the lock. */
static void fold_into_attempt(struct finding *finding, const struct finding_event *attempt)
{
    for (guint i = event_index(finding, attempt); i < finding->events->len; i++) {
        struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread != attempt->thread)
            continue;
        event->is_internal = event != attempt;
        if (event == attempt || event->operation == OP_FUTEX_WAIT)
            event->operation = OP_MUTEX_LOCK;
    }
}

void futex_locks_find(struct finding *finding)
{
    for (uint32_t i = 0; i < finding->threads->len; i++) {
        struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        const struct finding_event *wait =
            thread->state == THREAD_BLOCKED && thread->operation == OP_FUTEX_WAIT
                ? finding_last_wait(finding, i)
                : NULL;
        const struct finding_event *attempt = wait ? find_attempt(finding, wait) : NULL;
        const struct finding_event *taking = attempt ? find_taking(finding, wait) : NULL;
        if (!taking)
            continue;
        thread->operation = OP_MUTEX_LOCK;
        thread->holder = taking->thread;
        FINDING_ITEM(finding->events, event, event_index(finding, taking))->operation =
            OP_MUTEX_LOCK;
        fold_into_attempt(finding, attempt);
    }
}
