/* A window, told in the lines of a script. */
#include "story.h"

enum {
    MOST_CALLS = 2,
    MOST_WINDOWS = 6,
    LOOP_ACTS = 5000, /* enough for many rounds */
    CALL_REACH = 60, /* the stopped thread's acts after the window, searched for what it waits on */
    RAISE_REACH = 12,
    READ_REACH = 6, /* operations before an exception that may have given it a bad value */
    TWIN_REACH = 4  /* events from a call to the action that reports it */
};

static bool have_one_name(const struct finding *finding, uint32_t a, uint32_t b)
{
    return a != INDEX_NONE && b != INDEX_NONE &&
           g_strcmp0(FINDING_ITEM(finding->objects, object, a)->name,
                     FINDING_ITEM(finding->objects, object, b)->name) == 0;
}

const struct finding_event *story_whole_line(const struct story *story,
                                             const struct finding_event *event)
{
    const struct finding *finding = story->finding;
    if (event->operation != OP_MAY_READ || finding_event_at(finding, event->step) != event)
        return event;
    const struct finding_frame *line = location_frame(finding, event->location);
    for (guint i = event_index(finding, event) + 1; i < finding->events->len; i++) {
        const struct finding_event *next = FINDING_ITEM(finding->events, event, i);
        if (next->thread != event->thread)
            break;
        if (next->operation == OP_LINE && next->aspect == ASPECT_BEFORE)
            continue;
        if ((next->operation != OP_MAY_READ && next->operation != OP_MAY_WRITE) ||
            !frames_share_line(line, location_frame(finding, next->location)))
            break;
        if (next->operation == OP_MAY_WRITE && event_is_operation(next) &&
            have_one_name(finding, event->object, next->object))
            return next;
    }
    return event;
}

uint64_t story_act_step(const struct script_act *act)
{
    return act->step ? act->step - 1 : 0;
}

const char *story_act(struct story *story, const struct script_act *act)
{
    const uint32_t location = script_act_location(act);
    const char *at = story_at(story, location);
    const struct finding_frame *frame = location_frame(story->finding, location);
    if (act->kind == SCRIPT_RAISE)
        return story_format(story, "raises `%s`%s", act->name, at);
    if (act->kind == SCRIPT_CALL)
        return story_format(story, "%s%s", story_call(story, act), at);
    return story_format(story, "runs a line of `%s`%s", frame ? frame->function : "?", at);
}

void story_tell_act(struct story *story, const struct script_act *act, const char *text)
{
    if (text || !g_hash_table_contains(story->told_acts, act))
        g_hash_table_insert(
            story->told_acts, (void *)act,
            (void *)(text ? text
                          : story_format(story, "%s %s.", story_thread(story, act->thread),
                                         story_act(story, act))));
}

/* The action with which the adapter reported the same call, or NULL. */
static const struct finding_event *event_of(const struct finding *finding,
                                            const struct script_act *act)
{
    const guint index = finding_event_index(finding, story_act_step(act));
    for (guint i = index;
         act->kind == SCRIPT_CALL && i < MIN(index + TWIN_REACH, finding->events->len); i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread == act->thread && event_is_operation(event) &&
            event->footprint.start == act->object)
            return event;
    }
    return NULL;
}

void story_add_acts(struct story *story)
{
    const struct script *script = story->evidence->script;
    for (const struct script_act *act = script->acts; act < script->acts + script->count; act++) {
        const char *text = g_hash_table_lookup(story->told_acts, act);
        if (!text)
            continue;
        const struct finding_event *twin = event_of(story->finding, act);
        if (twin)
            story_absorb(story, twin);
        story_tell(story, twin ? twin->step : story_act_step(act), act->thread,
                   script_act_location(act), text);
    }
}

const struct script_act *story_last_act(const struct story *story, uint32_t thread)
{
    const struct script *script = story->evidence->script;
    for (guint i = script->count; i-- > 0;) {
        const struct script_act *act = &script->acts[i];
        if (act->thread == thread && act->kind == SCRIPT_THREAD && !act->object)
            break; /* it went on unseen */
        if (act->thread == thread && act->path != NO_PATH)
            return act;
    }
    return NULL;
}

void explain_script_last_line(struct story *story, const struct script_act *act)
{
    const struct script_act *last = story_last_act(story, act->thread);
    if (FINDING_ITEM(story->finding->threads, thread, act->thread)->state != THREAD_ENDED || !last)
        return;
    while (last > act && (last->thread != act->thread || last->kind != SCRIPT_LINE))
        last--;
    if (last > act)
        story_tell_act(story, last,
                       story_format(story, "%s runs its last line%s.",
                                    story_thread(story, last->thread),
                                    story_at(story, script_act_location(last))));
}

uint32_t story_script_exit(const struct story *story, uint32_t thread)
{
    const struct script_act *origin = script_last_raise(story->evidence->script, NULL);
    return origin && g_str_equal(origin->name, "SystemExit") && origin->thread == thread
               ? script_act_location(origin)
               : INDEX_NONE;
}

uint32_t story_script_loop(struct story *story, uint32_t thread)
{
    const struct script_act *last = story_last_act(story, thread);
    if (!last)
        return INDEX_NONE;
    uint32_t path = last->path;
    const struct script_act *first = story->evidence->script->acts;
    for (const struct script_act *act = last; act > first && last - act < LOOP_ACTS; act--)
        if (act->thread == thread && act->kind == SCRIPT_LINE)
            path = callers_common_frame(act->callers, path, act->path);
    return callers_locate(last->callers, INDEX_NONE, path, OP_NONE);
}

uint32_t story_script_location(struct story *story, uint32_t intervention)
{
    const struct script *script = story->evidence->script;
    const char *injector =
        FINDING_ITEM(story->finding->schedule, intervention, intervention)->at.injector;
    struct script_window window;
    if (g_strcmp0(injector, "timeslice") == 0 && script_window_after(script, intervention, &window))
        return script_act_location(&script->acts[window.start - 1]);
    for (const struct script_act *act = script->acts; act < script->acts + script->count; act++)
        if (act->kind == SCRIPT_INTERVENTION && act->object == intervention)
            return script_act_location(act);
    return INDEX_NONE;
}

/* The calls in the window that wake or interrupt the stopped thread, or would have. */
static unsigned tell_calls(struct story *story, const struct script_window *window)
{
    const struct script *script = story->evidence->script;
    g_autoptr(GHashTable) objects = g_hash_table_new(NULL, NULL);
    unsigned reach = 0;
    for (guint i = 0; i < script->count && reach < CALL_REACH; i++) {
        const struct script_act *act = &script->acts[i];
        if (act->thread != window->thread)
            continue;
        reach += i >= window->end;
        if (act->kind == SCRIPT_THREAD || (act->kind == SCRIPT_CALL && i >= window->end))
            g_hash_table_add(objects, (void *)act->object);
    }
    unsigned told = 0;
    for (guint i = window->end; i-- > window->start && told < MOST_CALLS;) {
        const struct script_act *act = &script->acts[i];
        if (act->kind == SCRIPT_CALL && script_call_wakes(act) &&
            g_hash_table_remove(objects, (void *)act->object)) {
            story_tell_act(story, act, NULL);
            told++;
        }
    }
    return told;
}

static void tell_summary(struct story *story, const struct script_window *window)
{
    const struct script *script = story->evidence->script;
    const struct script_act *last = NULL;
    for (guint i = window->start; i < window->end; i++)
        if (script->acts[i].kind == SCRIPT_LINE &&
            (!last || last->thread == script->acts[i].thread))
            last = &script->acts[i];
    if (last && !g_hash_table_contains(story->told_acts, last))
        story_tell_act(story, last,
                       story_format(story, "%s runs as far as the line%s.",
                                    story_thread(story, last->thread),
                                    story_at(story, script_act_location(last))));
}

static void tell_raise_after(struct story *story, const struct script_window *window)
{
    const struct script *script = story->evidence->script;
    for (guint i = window->end, reach = 0; i < script->count && reach < RAISE_REACH; i++) {
        const struct script_act *act = &script->acts[i];
        reach += act->thread == window->thread;
        if (act->thread == window->thread && script_act_fails(act)) {
            story_tell_act(story, act, NULL);
            return;
        }
    }
}

void explain_script_raise_between(struct story *story, uint32_t thread, uint64_t from, uint64_t to)
{
    const struct script *script = story->evidence->script;
    for (const struct script_act *act = script->acts;
         act < script->acts + script->count && act->step <= to; act++) {
        if (act->thread == thread && act->step > from && script_act_fails(act)) {
            story_tell_act(story, act, NULL);
            return;
        }
    }
}

void explain_script_window(struct story *story, uint32_t intervention)
{
    struct script_window window;
    if (!script_window_after(story->evidence->script, intervention, &window))
        return;
    if (tell_calls(story, &window) == 0 && story->evidence->races->len == 0)
        tell_summary(story, &window);
    tell_raise_after(story, &window);
}

static bool is_stopped_at(const struct story *story, uint32_t thread, const struct script_act *act)
{
    const struct script *script = story->evidence->script;
    struct script_window window;
    for (guint i = story->finding->schedule->len;
         i-- > 0 && i + MOST_WINDOWS >= story->finding->schedule->len;)
        if (script_window_after(script, i, &window) && window.thread == thread &&
            act >= script->acts + window.start && act < script->acts + window.end)
            return true;
    return false;
}

/* One thread can break into another at any line, so where that one is matters whatever the window,
 * and so does each call that it is in. */
void explain_script_interruptions(struct story *story)
{
    const struct script *script = story->evidence->script;
    const uint64_t first = story->finding->schedule->len
                               ? FINDING_ITEM(story->finding->schedule, intervention, 0)->step
                               : 0;
    unsigned told = 0;
    for (const struct script_act *act = script->acts;
         act < script->acts + script->count && told < MOST_CALLS; act++) {
        const uint32_t victim = act->step >= first ? script_call_victim(script, act) : INDEX_NONE;
        const struct script_act *place = NULL;
        for (const struct script_act *each = script->acts; victim != INDEX_NONE && each < act;
             each++)
            place = each->thread == victim && each->path != NO_PATH ? each : place;
        /* Killing a thread that waits is how helpers, such as a timeout's, are cleared away. */
        if (!place || (g_str_has_suffix(act->name, "#kill") && !is_stopped_at(story, victim, act)))
            continue;
        story_tell_act(
            story, act,
            story_format(story, "%s %s, while %s is%s.", story_thread(story, act->thread),
                         story_act(story, act), story_thread(story, victim),
                         story_at(story, callers_locate_in_full(place->callers, place->path))));
        told++;
    }
}

/* For a thread that uses a variable before another has set it. */
static bool tell_late_write(struct story *story, const struct finding_event *read)
{
    const struct finding *finding = story->finding;
    for (guint i = event_index(finding, read); i < finding->events->len; i++) {
        const struct finding_event *write = FINDING_ITEM(finding->events, event, i);
        if (write->operation != OP_MAY_WRITE || write->object != read->object ||
            write->thread == read->thread)
            continue;
        story_tell_operation(story, read);
        story_tell_event(story, write,
                         story_format(story, "Only later %s %s.",
                                      story_thread(story, write->thread),
                                      story_operation(story, write)),
                         false);
        return true;
    }
    return false;
}

/* The interventions may lie far from the variable that they exposed, so a story that has no pair to
 * lead with opens with this. Any other has it in its place. */
static void tell_change_and_use(struct story *story, const struct finding_event *write,
                                const struct finding_event *read, const struct script_act *raise)
{
    const char *use = story_format(story, "%s %s, and soon %s.", story_thread(story, read->thread),
                                   story_operation(story, read), story_act(story, raise));
    if (story->evidence->races->len) {
        story_tell_operation(story, write);
        story_tell_event(story, read, use, true);
        return;
    }
    story_tell(story, 0, write->thread, write->location,
               story_format(story, "In short: %s %s. Later %s", story_thread(story, write->thread),
                            story_operation(story, write), use))
        ->is_early = true;
}

static void tell_bad_variable(struct story *story, const struct script_act *raise)
{
    const struct finding *finding = story->finding;
    const struct finding_event *read =
        operation_before(finding, raise->thread, finding_event_index(finding, raise->step));
    for (unsigned i = 0; read && i < READ_REACH;
         i++, read = operation_before(finding, raise->thread, event_index(finding, read))) {
        const struct finding_event *write =
            read->operation == OP_MAY_READ ? write_before(finding, read) : NULL;
        if (read->operation == OP_MAY_READ && (!write || write->thread == read->thread) &&
            story->evidence->races->len == 0 && tell_late_write(story, read))
            return;
        if (!write || write->thread == read->thread || write->object != read->object ||
            evidence_concerns(story->evidence, read) || !finding->schedule->len ||
            write->step < FINDING_ITEM(finding->schedule, intervention, 0)->step)
            continue;
        tell_change_and_use(story, write, read, raise);
        return;
    }
}

/* A handler often turns one exception into another, and the first is the nearer to the cause. */
static const struct script_act *first_in_chain(const struct script *script,
                                               const struct script_act *raise)
{
    const struct script_act *first = raise;
    unsigned reach = 0;
    for (const struct script_act *act = raise; act-- > script->acts && reach < RAISE_REACH;) {
        reach += act->thread == raise->thread;
        first = act->thread == raise->thread && script_act_fails(act) ? act : first;
    }
    return first;
}

void explain_script_raise(struct story *story, const char *type, uint32_t known)
{
    const struct script_act *origin = script_last_raise(story->evidence->script, type);
    if (origin && !story->has_script_cycle)
        tell_bad_variable(story, first_in_chain(story->evidence->script, origin));
    const uint32_t location = origin ? script_act_location(origin) : INDEX_NONE;
    if (origin && !frames_share_line(location_frame(story->finding, location),
                                     location_frame(story->finding, known)))
        story_tell_act(story, origin, NULL);
}
