/* Why nothing can run: a cycle of waits, or a wakeup that did not reach its waiter. */
#include "explain/code/script.h"
#include "story.h"

enum { MOST_WAITERS = 3, LONGEST_CYCLE = 8 };

static const struct finding_thread *thread_at(const struct story *story, uint32_t index)
{
    return FINDING_ITEM(story->finding->threads, thread, index);
}

static uint32_t awaited(const struct story *story, uint32_t index)
{
    const struct finding_thread *thread = thread_at(story, index);
    return thread->state == THREAD_BLOCKED ? thread->holder : INDEX_NONE;
}

/* A thread that is on a cycle, or INDEX_NONE. */
static uint32_t find_cycle(const struct story *story)
{
    const guint count = story->finding->threads->len;
    uint32_t *walk = g_new0(uint32_t, count + 1);
    uint32_t found = INDEX_NONE;
    for (uint32_t start = 0; start < count && found == INDEX_NONE; start++) {
        uint32_t thread = start;
        for (; thread != INDEX_NONE && !walk[thread]; thread = awaited(story, thread))
            walk[thread] = start + 1;
        if (thread != INDEX_NONE && walk[thread] == start + 1)
            found = thread;
    }
    g_free(walk);
    return found;
}

/* Where a call that was woken blocked for the last time; NULL if it blocked only once. */
static const struct finding_event *blocking_again(const struct finding *finding,
                                                  const struct finding_event *wait)
{
    const struct finding_event *again = NULL;
    unsigned blocks = 0;
    for (guint i = event_index(finding, wait); i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread == wait->thread && event_is_wait(event) && blocks++)
            again = event;
    }
    return again;
}

/* `taking` is how it got the lock that another waits for, or NULL. */
static void tell_wait(struct story *story, uint32_t index, const struct finding_event *taking)
{
    const struct finding *finding = story->finding;
    const struct finding_thread *thread = thread_at(story, index);
    const struct finding_event *wait = finding_last_wait(finding, index);
    const struct script_act *act = story_last_act(story, index);
    if (act && (thread->holder == INDEX_NONE || !wait) &&
        (act->kind == SCRIPT_CALL ||
         (!wait && object_kind_of(thread->operation) == OBJECT_MEMORY))) {
        explain_script_wait(story, act);
        return;
    }
    const uint32_t location =
        act && !wait ? script_act_location(act)
        : wait && wait->detail.path != NO_PATH && location_is_own(finding, wait->location)
            ? wait->location
            : best_location(story, thread->location, thread->stack, thread->operation);
    const char *state = story_keep(story, state_words(finding, index));
    bool at_once = taking && wait && !g_hash_table_contains(story->told, taking);
    for (const struct finding_event *event = taking; at_once && event < wait; event++)
        at_once = event->thread == index;
    const char *remark = strstr(state, ", which ");
    const char *text = story_format(
        story, "%s %s%.*s%s%s.", story_thread(story, index),
        at_once ? story_format(story, "%s, then ", story_operation(story, taking)) : "",
        (int)(remark ? (size_t)(remark - state) : strlen(state)), state, story_at(story, location),
        remark ? remark : ", for ever");
    if (taking && !at_once)
        story_tell_operation(story, taking);
    const struct finding_event *again = wait ? blocking_again(finding, wait) : NULL;
    /* The lock may have changed hands since the wait began. */
    const struct finding_event *holders =
        thread->holder == INDEX_NONE ? NULL
                                     : finding_lock_taking(finding, thread->holder, thread->object);
    if (wait && holders && holders > (again ? again : wait))
        story_tell(story, finding->steps, index, location, text);
    else if (again)
        story_tell(story, again->step, index, location, text);
    else if (wait && location == wait->location)
        story_tell_event(story, wait, text, true);
    else
        story_tell(story, wait ? wait->step : finding->steps, index, location, text);
}

static void tell_wait_and_holder(struct story *story, uint32_t index)
{
    const struct finding_thread *thread = thread_at(story, index);
    const struct finding_event *taking =
        thread->holder == INDEX_NONE
            ? NULL
            : finding_lock_taking(story->finding, thread->holder, thread->object);
    tell_wait(story, index, NULL);
    if (taking)
        story_tell_operation(story, taking);
}

static void tell_cycle(struct story *story, uint32_t first)
{
    const char *cycle = story_thread(story, first);
    uint32_t thread = first;
    for (unsigned length = 0; length == 0 || thread != first; length++) {
        if (length == LONGEST_CYCLE) {
            cycle = story_format(story, "%s -> ... -> %s", cycle, story_thread(story, first));
            break;
        }
        const uint32_t lock = thread_at(story, thread)->object;
        thread = awaited(story, thread);
        tell_wait(story, thread, finding_lock_taking(story->finding, thread, lock));
        cycle = story_format(story, "%s -> %s", cycle, story_thread(story, thread));
    }
    story_tell(
        story, story->finding->steps, INDEX_NONE, INDEX_NONE,
        awaited(story, first) == first
            ? "Deadlock: it waits for itself."
            : story_format(story, "Deadlock: each waits for the next in the cycle %s.", cycle));
}

/* The thread that `waker` woke, or INDEX_NONE. */
static uint32_t woken_by(const struct finding *finding, const struct finding_event *waker)
{
    for (guint i = event_index(finding, waker); i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->waker == waker->step)
            return event->thread;
    }
    return INDEX_NONE;
}

/* Tells what became of the last wakeup sent to the object that the thread waits on. */
static bool tell_missed_wakeup(struct story *story, uint32_t index)
{
    const struct finding *finding = story->finding;
    const struct finding_event *wait = finding_last_wait(story->finding, index);
    for (guint i = finding->events->len; wait && i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (!event_is_operation(event) || !events_conflict(event, wait) ||
            (event->operation != OP_COND_SIGNAL && event->operation != OP_FUTEX_WAKE))
            continue;
        const uint32_t woken = woken_by(finding, event);
        const char *waiter = story_thread(story, index);
        const char *outcome =
            woken == index ? NULL
            : event->step < wait->step
                ? story_format(story, "too early: %s is not waiting yet, so it misses the wakeup",
                               waiter)
            : woken != INDEX_NONE ? story_format(story, "which wakes %s and not %s",
                                                 story_thread(story, woken), waiter)
                                  : NULL;
        if (outcome)
            story_tell_event(story, event,
                             story_format(story, "%s %s, %s.", story_thread(story, event->thread),
                                          story_operation(story, event), outcome),
                             true);
        return outcome;
    }
    return false;
}

/* The operation that last woke the thread from the kind of wait in which it now hangs, or NULL. */
static const struct finding_event *last_waker(const struct story *story, uint32_t index)
{
    const struct finding *finding = story->finding;
    const struct finding_thread *thread = thread_at(story, index);
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread != index || event->waker == STEP_NONE ||
            event->operation != thread->operation || event->object != thread->object)
            continue;
        const struct finding_event *waker =
            FINDING_ITEM(finding->events, event, finding_event_index(finding, event->waker));
        return waker->step == event->waker ? waker : NULL;
    }
    return NULL;
}

/* Tells of the last operation of the kind that used to wake the thread, and of the read that
 * followed.
 */
static void tell_last_wakeup(struct story *story, uint32_t index)
{
    const struct finding *finding = story->finding;
    const struct finding_event *waker = last_waker(story, index);
    if (!waker)
        return;
    const struct finding_event *last =
        FINDING_ITEM(finding->events, event, finding->events->len - 1);
    while (last > waker &&
           (!event_is_operation(last) || last->thread == index || last->object == INDEX_NONE ||
            last->operation != waker->operation || last->object != waker->object))
        last--;
    if (finding->schedule->len &&
        last->step < FINDING_ITEM(finding->schedule, intervention, 0)->step)
        return;
    story_tell_event(story, last,
                     story_format(story, "%s %s: the last wakeup sent to %s.",
                                  story_thread(story, last->thread), story_operation(story, last),
                                  story_thread(story, index)),
                     true);
    const struct finding_event *next = operation_from(finding, index, event_index(finding, last));
    while (next && next->operation != OP_READ)
        next = operation_from(finding, index, event_index(finding, next) + 1);
    if (next && last->operation == OP_WRITE && next != finding_last_wait(story->finding, index))
        story_tell_operation(story, next);
}

/* A thread's backtraces after the first are those of its fibers, which are what really hangs. */
static void tell_fibers(struct story *story, uint32_t index)
{
    const GArray *backtraces = thread_at(story, index)->backtraces;
    for (guint i = 1; i < MIN(backtraces->len, 1 + MOST_WAITERS); i++) {
        const char *backtrace = g_array_index(backtraces, char *, i);
        const uint32_t inner = script_locate(story->finding, backtrace, false);
        const uint32_t own = script_locate(story->finding, backtrace, true);
        const char *at = story_at(story, inner);
        const char *from = story_at(story, own);
        if (inner != INDEX_NONE)
            story_tell(story, story->finding->steps, index, own,
                       story_format(story, "A fiber of %s stays suspended%s%s%s.",
                                    story_thread(story, index), at,
                                    *from && strcmp(at, from) != 0 ? ", in a call" : "",
                                    strcmp(at, from) != 0 ? from : ""));
    }
}

/* Follows `thread` through the threads that it waits for, and returns the last: its wait is the
 * cause. Other waiters are usually idle workers. */
static uint32_t end_of_chain(struct story *story, uint32_t thread)
{
    for (unsigned length = 0;; length++) {
        const uint32_t next = awaited(story, thread);
        if (next == INDEX_NONE || thread_at(story, next)->state != THREAD_BLOCKED)
            return thread;
        if (thread_at(story, thread)->operation != OP_JOIN && length < LONGEST_CYCLE)
            tell_wait_and_holder(story, thread);
        thread = next;
    }
}

/* Whether threads of the first process wait for each other, and not only its main one for a child.
 */
static bool has_own_waiters(const struct finding *finding)
{
    unsigned count = 0;
    FINDING_EACH (thread, thread, finding->threads)
        count += thread->process == 0 && thread->state == THREAD_BLOCKED;
    return count > 1;
}

static void tell_waiters(struct story *story)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    const bool has_waiters = has_own_waiters(finding);
    unsigned blocked = 0;
    uint32_t explained = OP_NONE; /* the kind of wait that stops the first process */
    for (uint32_t i = 0; i < finding->threads->len; i++) {
        const struct finding_thread *thread = thread_at(story, i);
        if (thread->state != THREAD_BLOCKED)
            continue;
        blocked++;
        /* Neither a futex nor a script's wait names its holder, so the other threads that wait in
         * the same way are told too. */
        const bool is_related =
            story->evidence->script->count
                ? story_last_act(story, i) && (thread->process == 0 || !has_waiters)
                : !explained || (explained == OP_FUTEX_WAIT && thread->operation == OP_FUTEX_WAIT);
        if (!is_related || g_hash_table_size(causes) == MOST_WAITERS ||
            thread->operation == OP_CHILD_WAIT)
            continue;
        const uint32_t cause = end_of_chain(story, i);
        if (!g_hash_table_add(causes, GUINT_TO_POINTER(cause)))
            continue;
        tell_wait_and_holder(story, cause);
        tell_fibers(story, cause);
        if (!story->has_cause && !story->evidence->script->count &&
            thread_at(story, cause)->holder == INDEX_NONE) {
            if (!tell_missed_wakeup(story, cause))
                tell_last_wakeup(story, cause);
            story_tell_unseen(story, cause);
        }
        if (thread->process == 0)
            explained = thread_at(story, cause)->operation;
    }
    story_tell(story, finding->steps, INDEX_NONE, INDEX_NONE,
               blocked == 2 ? "Deadlock: both threads wait, and no timer is pending."
               : blocked > 1
                   ? story_format(story, "Deadlock: all %u threads wait, and no timer is pending.",
                                  blocked)
                   : "Deadlock: no other thread is left to wake it.");
}

/* All of them in a deadlock, or some in a leak. */
static void tell_stuck_goroutines(struct story *story)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    unsigned stuck = 0;
    for (uint32_t i = 0; i < finding->threads->len; i++) {
        const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        if (thread->state != THREAD_BLOCKED || !thread->is_goroutine || thread->is_bystander)
            continue;
        stuck++;
        if (g_hash_table_size(places) <= MOST_WAITERS &&
            g_hash_table_add(places, GUINT_TO_POINTER(thread->location))) {
            tell_wait_and_holder(story, i);
            tell_missed_wakeup(story, i);
        }
    }
    story_tell(story, finding->steps, INDEX_NONE, INDEX_NONE,
               finding->failure.kind == FAILURE_DEADLOCK
                   ? "Deadlock: every goroutine waits, and no timer will wake one."
               : stuck == 1
                   ? "Leak: the program has ended, and this goroutine is blocked for good."
                   : story_format(story,
                                  "Leak: the program has ended, and %u goroutines are blocked for "
                                  "good.",
                                  stuck));
}

static bool has_housekeepers(const struct finding *finding)
{
    FINDING_EACH (thread, thread, finding->threads)
        if (thread->keeps_house)
            return true;
    return false;
}

static bool waits_in_own_code(const struct finding *finding, uint32_t thread)
{
    const struct finding_event *wait = finding_last_wait(finding, thread);
    return wait && location_is_own(finding, wait->location);
}

/* In a runtime that has threads of its own. Those that wait in no code of the program's are idle
 * workers, or an event loop. */
static void tell_program_waiters(struct story *story)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    for (int wants_own = true; wants_own >= 0 && !g_hash_table_size(causes); wants_own--) {
        for (uint32_t i = 0; i < finding->threads->len; i++) {
            const struct finding_thread *thread = thread_at(story, i);
            if (thread->state != THREAD_BLOCKED || thread->keeps_house ||
                g_hash_table_size(causes) == MOST_WAITERS ||
                (wants_own && !waits_in_own_code(finding, i)))
                continue;
            const uint32_t cause = end_of_chain(story, i);
            if (!g_hash_table_add(causes, GUINT_TO_POINTER(cause)))
                continue;
            tell_wait_and_holder(story, cause);
            if (!story->has_cause && thread_at(story, cause)->holder == INDEX_NONE &&
                !tell_missed_wakeup(story, cause))
                story_tell_unseen(story, cause);
        }
    }
    story_tell(story, finding->steps, INDEX_NONE, INDEX_NONE,
               "Deadlock: every thread of the program waits, and no timer will wake one.");
}

bool story_has_cycle(const struct story *story)
{
    return story->finding->failure.kind == FAILURE_DEADLOCK && find_cycle(story) != INDEX_NONE;
}

void explain_deadlock(struct story *story)
{
    const uint32_t first = find_cycle(story);
    if (story->has_script_cycle)
        return;
    if (first == INDEX_NONE &&
        (finding_is_of_go(story->finding) || story->finding->failure.kind == FAILURE_LEAK))
        tell_stuck_goroutines(story);
    else if (first == INDEX_NONE && has_housekeepers(story->finding))
        tell_program_waiters(story);
    else if (first == INDEX_NONE)
        tell_waiters(story);
    else
        tell_cycle(story, first);
}
