#include "buffer.h"

/* As indexes of events: the thread makes its buffered stores and its loads from `start`, and the
 * others run, without seeing those stores, from `stop` to before `end`. */
struct delay {
    const struct finding *finding;
    uint32_t thread;
    guint start;
    guint stop;
    guint end;
};

static const struct finding_event *event_of(const struct delay *delay, guint index)
{
    return FINDING_ITEM(delay->finding->events, event, index);
}

/* A thread has a point after a load only while it has stores in its buffer. False if it did not
 * stop at one. */
static bool find_stop(struct delay *delay)
{
    const guint count = delay->finding->events->len;
    for (delay->stop = delay->start; delay->stop < count; delay->stop++)
        if (event_of(delay, delay->stop)->thread != delay->thread)
            break;
    for (delay->end = delay->stop; delay->end < count; delay->end++)
        if (event_of(delay, delay->end)->thread == delay->thread)
            break;
    if (delay->stop == count || delay->stop == delay->start)
        return false;
    const struct finding_event *last = event_of(delay, delay->stop - 1);
    return last->operation == OP_LOAD && last->aspect == ASPECT_BEFORE &&
           (delay->end == count || event_of(delay, delay->end)->aspect == ASPECT_AFTER);
}

/* The first operation of the others that conflicts with `own`, or NULL. */
static const struct finding_event *rival_of(const struct delay *delay,
                                            const struct finding_event *own)
{
    for (guint i = delay->stop; i < delay->end; i++)
        if (event_is_operation(event_of(delay, i)) && events_conflict(own, event_of(delay, i)))
            return event_of(delay, i);
    return NULL;
}

/* Whether the thread loads what one of its buffered stores has written, which no fence changes. */
static bool reads_own_store(const struct delay *delay, guint load)
{
    for (guint i = delay->start; i < load; i++)
        if (footprints_conflict(event_of(delay, i)->footprint, event_of(delay, load)->footprint))
            return true;
    return false;
}

/* The first load whose value the others then change, or else the last. */
static const struct finding_event *find_passing_load(const struct delay *delay)
{
    for (guint i = delay->start; i < delay->stop; i++) {
        const struct finding_event *event = event_of(delay, i);
        if (event->operation == OP_LOAD && event->aspect == ASPECT_BEFORE &&
            !reads_own_store(delay, i) && rival_of(delay, event))
            return event;
    }
    return event_of(delay, delay->stop - 1);
}

static void tell_missed(struct story *story, const struct finding_event *store,
                        const struct finding_event *rival)
{
    const char *owner = story_thread(story, store->thread), *at = story_at(story, store->location);
    const char *remark =
        rival->operation == OP_STORE
            ? story_format(
                  story, ". %s's write%s is still in its buffer, and will land on top of this one",
                  owner, at)
            : story_format(story, ", and gets the old value: %s's write%s is still in its buffer",
                           owner, at);
    story_tell_event(story, rival,
                     story_format(story, "%s %s%s.", story_thread(story, rival->thread),
                                  story_operation(story, rival), remark),
                     true);
}

void explain_buffered_store(struct story *story, const struct finding_intervention *fault)
{
    if (fault->action != ACTION_VALUE || g_strcmp0(fault->at.injector, "store-buffer") != 0)
        return;
    const struct finding *finding = story->finding;
    const struct finding_event *store =
        operation_before(finding, fault->thread, finding_event_index(finding, fault->step));
    struct delay delay = {.finding = finding,
                          .thread = fault->thread,
                          .start = store ? event_index(finding, store) : 0};
    if (!store || !find_stop(&delay))
        return;
    const struct finding_event *load = find_passing_load(&delay);
    story_tell_operation(story, store);
    story_absorb(story, load);
    story_tell(story, load->step, load->thread, load->location,
               story_format(story,
                            "%s %s before its write to %s has left the buffer, as x86 allows. A "
                            "full fence is missing between the write%s and the read%s.",
                            story_thread(story, load->thread), story_operation(story, load),
                            story_object(story, store->object), story_at(story, store->location),
                            story_at(story, load->location)));
    for (guint i = delay.start; i < delay.stop; i++) {
        const struct finding_event *own = event_of(&delay, i);
        const struct finding_event *rival =
            own->operation == OP_STORE && own->aspect == ASPECT_BEFORE ? rival_of(&delay, own)
                                                                       : NULL;
        if (rival)
            tell_missed(story, own, rival);
    }
}
