/* What an intervention did, and what it let happen. A thread that stops opens a window. Of all
 * that the others do in it, what matters is what conflicts with the stopped thread's own
 * operations, and the more so the nearer those lie to the stop. */
#include "base/duration.h"
#include "buffer.h"
#include "explain/code/script.h"
#include "story.h"

enum {
    REACH = 12, /* operations on each side of the stop that are looked at */
    MOST_CLASHES = 2,
    /* Distances added for an operation that says less: most locks are taken only to guard the data
     * that matters, and a read changes nothing for the stopped thread. */
    LOCK_DISTANCE = 6,
    READ_DISTANCE = 1,
    /* A clash this much further off than the nearest is left out. */
    SLACK = 3,
    MOST_LANDMARKS = 2,
    LONGEST_WRAPPER = 4 /* lines from a function's name to the call that it wraps */
};

/* An operation of another thread in the window, and the stopped thread's that it conflicts with. */
struct clash {
    const struct finding_event *other;
    const struct finding_event *own;
    unsigned distance;
};

struct window {
    const struct evidence *evidence;
    uint32_t thread;
    uint64_t step;
    guint start;                  /* indexes of events */
    guint end;                    /* the stopped thread's next, or the number of events */
    struct finding_event pending; /* what it was about to do, if it never went on */
    struct clash clashes[2 * REACH];
    size_t count;
};

static bool writes(const struct finding_event *event)
{
    return operation_effects(event->operation) & EFFECT_WRITE;
}

static bool releases_lock(const struct finding_event *event)
{
    const uint32_t effects = operation_effects(event->operation);
    return effects & EFFECT_LOCK && effects & EFFECT_RELEASE;
}

/* For an operation before the stop, the first that disturbs it; for one after, the last that it
 * sees. */
static void find_clash(const struct finding *finding, struct window *window,
                       const struct finding_event *own, unsigned distance, bool after)
{
    const struct finding_event *best = NULL;
    /* Once a race is proven, conflicts on other objects would only distract from it, but for the
     * data that the thread was just about to touch. */
    const bool is_next =
        after && distance == 0 && operation_effects(own->operation) & EFFECT_INSTRUCTION;
    if (window->evidence->flipped && !evidence_concerns(window->evidence, own) && !is_next)
        return;
    /* In an interpreter, only operations on files mean anything to the script's author. */
    if (window->pending.is_internal && object_kind_of(own->operation) != OBJECT_PATH)
        return;
    /* A line that may use something nameless says nothing. */
    if ((own->operation == OP_MAY_READ || own->operation == OP_MAY_WRITE) &&
        window->evidence->script->count && own->detail.name == NO_TEXT)
        return;
    /* Without a line of the script, its descriptors cannot be told from the interpreter's. */
    if (window->evidence->has_interpreter && object_kind_of(own->operation) == OBJECT_DESCRIPTOR &&
        !location_is_own(finding, own->location))
        return;
    for (guint i = window->start; i < window->end && !releases_lock(own); i++) {
        const struct finding_event *other = FINDING_ITEM(finding->events, event, i);
        if (!event_is_operation(other) || !events_conflict(own, other) || releases_lock(other))
            continue;
        if (!best || writes(other) > writes(best) ||
            (after && own->operation != OP_STORE && writes(other) == writes(best)))
            best = other;
    }
    if (!best)
        return;
    distance += operation_effects(own->operation) & EFFECT_LOCK ? LOCK_DISTANCE : 0;
    distance += writes(best) ? 0 : READ_DISTANCE;
    window->clashes[window->count++] = (struct clash){best, own, distance};
}

static int nearest_first(const void *left, const void *right)
{
    const struct clash *a = left;
    const struct clash *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->own->step < b->own->step) - (a->own->step > b->own->step);
}

static void find_clashes(const struct finding *finding, struct window *window)
{
    const uint32_t thread = window->thread;
    const struct finding_event *own = operation_before(finding, thread, window->start);
    for (unsigned i = 0; own && i < REACH; i++) {
        find_clash(finding, window, own, i, false);
        own = operation_before(finding, thread, event_index(finding, own));
    }
    own = operation_from(finding, thread, window->end);
    for (unsigned i = 0; own && i < REACH; i++) {
        find_clash(finding, window, own, i, true);
        own = operation_from(finding, thread, event_index(finding, own) + 1);
    }
    if (window->end == finding->events->len && event_is_operation(&window->pending))
        find_clash(finding, window, &window->pending, 0, true);
    qsort(window->clashes, window->count, sizeof window->clashes[0], nearest_first);
    while (window->count &&
           window->clashes[window->count - 1].distance > window->clashes[0].distance + SLACK)
        window->count--;
}

/* The caller has set the window's thread, step and pending operation. */
static void open_window(const struct finding *finding, struct window *window)
{
    window->start = window->end = finding_event_index(finding, window->step);
    /* The log of a very long run no longer reaches back this far. */
    if (window->start < finding->events->len &&
        FINDING_ITEM(finding->events, event, window->start)->step != window->step)
        return;
    while (window->end < finding->events->len &&
           (FINDING_ITEM(finding->events, event, window->end)->thread != window->thread ||
            finding_is_stall(finding, window->step, window->end)))
        window->end++;
    /* The atomic may have turned out to be the taking of a lock. */
    if (window->pending.operation == OP_ATOMIC && window->pending.aspect == ASPECT_BEFORE &&
        window->end < finding->events->len)
        window->pending.operation = FINDING_ITEM(finding->events, event, window->end)->operation;
    window->pending.object = window->end < finding->events->len
                                 ? FINDING_ITEM(finding->events, event, window->end)->object
                                 : FINDING_ITEM(finding->threads, thread, window->thread)->object;
    FINDING_EACH (event, event, finding->events)
        if (event->object == window->pending.object && event->object != INDEX_NONE)
            window->pending.footprint = event->footprint;
    window->pending.footprint.writes = writes(&window->pending);
    find_clashes(finding, window);
}

/* The stopped thread's nearest clashing operation on one side of the stop, or NULL. */
static const struct finding_event *own_operation(const struct window *window, bool after)
{
    for (size_t i = 0; i < window->count; i++)
        if ((window->clashes[i].own->step >= window->step) == after)
            return window->clashes[i].own;
    return NULL;
}

/* One site has a location for each way of calling it. */
static bool is_at_site(const struct finding *finding, const struct finding_event *a,
                       const struct finding_event *b)
{
    const struct finding_location *first = FINDING_ITEM(finding->locations, location, a->location);
    const struct finding_location *second = FINDING_ITEM(finding->locations, location, b->location);
    return b->location != INDEX_NONE && first->module == second->module &&
           first->address == second->address;
}

static const char *stop_words(struct story *story, const struct window *window, uint32_t location)
{
    const struct finding *finding = story->finding;
    const struct finding_event *pending = &window->pending;
    const char *at = story_at(story, location);
    const char *doing =
        story_keep(story, operation_words(finding, pending->operation, pending->object, VERB_ING));
    if (pending->operation == OP_THREAD_START)
        return "is slow to start";
    if (pending->is_internal || pending->operation == OP_LINE)
        return story_format(story, "stops%s",
                            location_is_in_script(finding, location) ? at
                                                                     : " inside the interpreter");
    if (pending->aspect == ASPECT_WOKEN)
        return story_format(story, "is woken from %s%s, but does not run yet", doing, at);
    if (pending->operation == OP_STORE && pending->aspect == ASPECT_AFTER)
        return story_format(story, "stops between reading and writing %s%s",
                            story_object(story, pending->object), at);
    const bool after = pending->aspect == ASPECT_AFTER;
    const char *stop = story_format(story, "stops %s %s%s", after ? "after" : "before", doing, at);
    const struct finding_event *last = operation_before(finding, pending->thread, window->start);
    const struct finding_event *earlier = own_operation(window, false);
    if (after && last && is_at_site(finding, last, pending))
        story_absorb(story, last);
    if (!earlier || (after && is_at_site(finding, earlier, pending)))
        return stop;
    story_absorb(story, earlier);
    return story_format(story, "%s, then %s", story_operation(story, earlier), stop);
}

/* Adds the caller of a short function, whose own line would not tell its uses apart. */
static const char *called_from(struct story *story, const GArray *stack, uint32_t location)
{
    const struct finding_frame *frame = location_frame(story->finding, location);
    if (!frame || !frame_is_own(frame) || frame->called ||
        frame->line > frame->function_line + LONGEST_WRAPPER)
        return "";
    const uint32_t caller = caller_of(story->finding, stack, location);
    const char *function = location_is_own(story->finding, caller)
                               ? location_frame(story->finding, caller)->function
                               : NULL;
    return function ? story_format(story, ", called from `%s`%s", function, story_at(story, caller))
                    : "";
}

static const char *value_words(struct story *story, const struct finding_intervention *intervention,
                               uint32_t location)
{
    const struct finding_place *place = &intervention->at;
    const char *at = story_at(story, location);
    if (intervention->fault)
        return story_format(
            story, "%s%s%s (%s)", intervention->fault, at,
            place->operation == OP_HOOK ? "" : called_from(story, intervention->stack, location),
            place->injector ? place->injector : "injected");
    if (place->aspect == ASPECT_WAITER)
        return story_format(story, "wakes a waiter other than the first%s", at);
    if (place->aspect == ASPECT_CASE)
        return story_format(story, "takes another of the cases that are ready in the `select`%s",
                            at);
    if (place->aspect == ASPECT_TARGET)
        return story_format(story, "gets %u from `JOSTLE_CHOICE`%s", intervention->value, at);
    return story_format(story, "meets a fault of size %u%s (%s)", intervention->value, at,
                        place->injector ? place->injector : "injected");
}

static const char *turn_words(struct story *story, const struct finding_intervention *intervention,
                              uint32_t location)
{
    const uint32_t next = finding_thread_index(story->finding, intervention->value);
    const bool is_unplaced =
        story->evidence->has_interpreter && !location_is_in_script(story->finding, location);
    const bool ends = intervention->at.operation == OP_THREAD_EXIT ||
                      intervention->at.operation == OP_PROCESS_EXIT;
    return story_format(
        story, "%s, and %s runs next, out of turn",
        ends ? "ends"
             : story_format(story, "has to wait%s", is_unplaced ? "" : story_at(story, location)),
        story_keep(story, thread_words(story->finding, next)));
}

static int by_step(const void *left, const void *right)
{
    const struct finding_event *a = *(const struct finding_event *const *)left;
    const struct finding_event *b = *(const struct finding_event *const *)right;
    return (a->step > b->step) - (a->step < b->step);
}

static void tell_meanwhile(struct story *story, const struct window *window)
{
    const struct finding_event *chosen[MOST_CLASHES];
    size_t count = 0;
    for (size_t i = 0; i < window->count && count < MOST_CLASHES; i++) {
        const struct finding_event *other = window->clashes[i].other;
        bool repeats = false;
        for (size_t j = 0; j < count; j++)
            repeats |= chosen[j]->object == other->object || chosen[j]->location == other->location;
        if (!repeats)
            chosen[count++] = other;
    }
    qsort(chosen, count, sizeof chosen[0], by_step);
    for (size_t i = 0; i < count; i++)
        story_tell_operation(story, chosen[i]);
}

static void tell_resumption(struct story *story, const struct finding_event *next)
{
    story_tell_event(story, next,
                     story_format(story, "%s " GOES_ON "%s.", story_thread(story, next->thread),
                                  story_operation(story, next)),
                     false);
}

/* A hold that ends at a place stops the thread that has just passed it: a second window. */
static void tell_overtaken(struct story *story, const struct window *held)
{
    const struct finding *finding = story->finding;
    if (held->end == held->start || held->end == finding->events->len)
        return;
    const struct finding_event *last = FINDING_ITEM(finding->events, event, held->end - 1);
    if (last->aspect == ASPECT_BLOCK)
        return;
    struct window window = {.evidence = story->evidence,
                            .pending.is_internal = held->pending.is_internal,
                            .thread = last->thread,
                            .step = last->step + 1};
    open_window(finding, &window);
    const struct finding_event *next =
        last->thread == finding->culprit ? operation_from(finding, last->thread, window.end) : NULL;
    for (const struct clash *clash = window.clashes; clash < window.clashes + window.count;
         clash++) {
        if (clash->own->step >= window.step &&
            !(operation_effects(clash->own->operation) & EFFECT_LOCK)) {
            story_tell_operation(story, clash->other);
            next = clash->own;
            break;
        }
    }
    const struct finding_event *passed = operation_before(finding, last->thread, held->end);
    if (next && held->count == 0 && passed && passed->step >= held->step)
        story_tell_operation(story, passed);
    if (next)
        story_tell_event(story, next,
                         story_format(story, "Only then does %s go on: it %s.",
                                      story_thread(story, next->thread),
                                      story_operation(story, next)),
                         false);
}

/* Processes can race through what jostle does not see as shared, such as the process table. Then
 * the story gives the others' last forks, execs and signals, and the thread's own next step. */
static void tell_landmarks(struct story *story, const struct window *window)
{
    const struct finding *finding = story->finding;
    unsigned told = 0;
    for (guint i = window->end; i-- > window->start && told < MOST_LANDMARKS;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (!event_is_landmark(event))
            continue;
        const uint64_t elapsed =
            event->time - FINDING_ITEM(finding->events, event, window->start)->time;
        story_tell_event(
            story, event,
            story_format(story, "%s %s%s.", story_thread(story, event->thread),
                         story_operation(story, event),
                         elapsed < NOTICEABLE_NANOSECONDS
                             ? ""
                             : story_format(story, ", %s later",
                                            story_keep(story, duration_words(elapsed)))),
            false);
        told++;
    }
    const struct finding_event *next = operation_from(finding, window->thread, window->end);
    while (next && !event_is_landmark(next))
        next = operation_from(finding, next->thread, event_index(finding, next) + 1);
    if (told && next) {
        explain_stale_check(story, window->start, next);
        tell_resumption(story, next);
    }
}

/* An interpreter's own instructions are never preemption points. So an intervention at an
 * instruction is in native code that the script calls. */
static bool is_in_extension(const struct finding *finding,
                            const struct finding_intervention *intervention)
{
    return operation_effects(intervention->at.operation) & EFFECT_INSTRUCTION &&
           location_is_own(finding, intervention->at.location);
}

static bool is_action(const struct finding_intervention *intervention)
{
    return intervention->at.module == INDEX_NONE && intervention->at.address != 0 &&
           intervention->at.operation != OP_HOOK;
}

/* A line of a script also goes on top of a stack that has only the interpreter's frames. */
static uint32_t locate_intervention(struct story *story, uint32_t index)
{
    struct finding *finding = story->finding;
    const struct finding_intervention *intervention =
        FINDING_ITEM(finding->schedule, intervention, index);
    uint32_t location =
        is_in_extension(finding, intervention) ? INDEX_NONE : story_script_location(story, index);
    if (location != INDEX_NONE && !intervention->backtrace)
        g_array_prepend_val(intervention->stack, location);
    if (location == INDEX_NONE)
        location = best_location(story, intervention->at.location, intervention->stack,
                                 intervention->at.operation);
    return intervention->backtrace && !location_is_own(finding, location)
               ? script_locate(finding, intervention->backtrace, false)
               : location;
}

void explain_intervention(struct story *story, uint32_t index, bool in_full)
{
    const struct finding *finding = story->finding;
    const struct finding_intervention *intervention =
        FINDING_ITEM(finding->schedule, intervention, index);
    if (intervention->at.aspect == ASPECT_HEAP) {
        story_tell(story, intervention->step, INDEX_NONE, INDEX_NONE,
                   "Freed memory is poisoned and not reused, so that a use after free shows.")
            ->intervention = index;
        return;
    }
    const uint32_t site = intervention->at.location;
    const uint32_t location = locate_intervention(story, index);
    struct window window = {.evidence = story->evidence,
                            .thread = intervention->thread,
                            .step = intervention->step,
                            .pending = {.step = finding->steps,
                                        .thread = intervention->thread,
                                        .location = site,
                                        .object = INDEX_NONE,
                                        .operation = (uint16_t)intervention->at.operation,
                                        .aspect = (uint16_t)intervention->at.aspect}};
    window.pending.is_internal = story->evidence->has_interpreter && !is_action(intervention) &&
                                 object_kind_of(window.pending.operation) != OBJECT_PATH &&
                                 !is_in_extension(finding, intervention);
    open_window(finding, &window);
    const bool takes_turn = intervention->at.aspect == ASPECT_BLOCK;
    const char *words = intervention->action == ACTION_VALUE
                            ? value_words(story, intervention, location)
                        : takes_turn ? turn_words(story, intervention, location)
                                     : stop_words(story, &window, location);
    const bool shows_line = intervention->at.operation != OP_THREAD_START &&
                            intervention->at.operation != OP_THREAD_EXIT;
    story_tell(story, intervention->step, intervention->thread, shows_line ? location : INDEX_NONE,
               story_format(story, "%s %s.", story_thread(story, intervention->thread), words))
        ->intervention = index;
    explain_buffered_store(story, intervention);
    if (intervention->at.operation == OP_HOOK && intervention->action == ACTION_VALUE)
        explain_fault(story, intervention);
    if (in_full && !takes_turn)
        explain_script_window(story, index);
    if (in_full && intervention->action == ACTION_VALUE && intervention->at.operation != OP_HOOK)
        explain_jumps(story, window.start, window.end);
    if (takes_turn || !in_full || intervention->at.operation == OP_HOOK)
        return;
    const struct finding_event *next = own_operation(&window, true);
    /* What a script's thread reports next may be any word of an unrelated line. */
    if (!next && window.count && window.thread == finding->culprit &&
        !story->evidence->has_interpreter)
        next = operation_from(finding, window.thread, window.end);
    tell_meanwhile(story, &window);
    if (next && next != &window.pending)
        tell_resumption(story, next);
    if (intervention->until.location != INDEX_NONE)
        tell_overtaken(story, &window);
    if (window.count == 0)
        tell_landmarks(story, &window);
    if (window.count == 0 && intervention->action == ACTION_VALUE)
        explain_fault(story, intervention);
}
