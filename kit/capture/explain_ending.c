/* How the run ends. */
#include "story.h"

#include <inttypes.h>

enum { REACH = 8, MOST_SPINNERS = 3, LONGEST_QUOTE = 200 };

/* Tells the last value that `thread` took from another, which is likely the one that was wrong. */
static void tell_last_influence(struct story *story, uint32_t thread)
{
    const struct finding *finding = story->finding;
    const struct finding_event *own = deed_before(finding, thread, finding->events->len);
    for (unsigned distance = 0; own && distance < REACH;
         distance++, own = deed_before(finding, thread, event_index(finding, own))) {
        if (!(operation_effects(own->operation) & EFFECT_INSTRUCTION) || own->object == INDEX_NONE)
            continue;
        for (guint i = event_index(finding, own); i-- > 0;) {
            const struct finding_event *other = FINDING_ITEM(finding->events, event, i);
            if (!event_is_deed(other) || other->object != own->object ||
                !(operation_effects(other->operation) & EFFECT_WRITE))
                continue;
            if (other->thread == thread)
                break;
            const struct finding_event *both[] = {other, own};
            for (size_t j = 0; j < G_N_ELEMENTS(both); j++)
                story_tell_event(story, both[j],
                                 story_format(story, "%s %s.", story_thread(story, both[j]->thread),
                                              story_deed(story, both[j])),
                                 false);
            return;
        }
    }
}

static uint32_t last_location(const struct finding *finding, uint32_t index, uint32_t otherwise)
{
    return index == INDEX_NONE
               ? otherwise
               : stack_own_location(finding, FINDING_ITEM(finding->threads, thread, index)->stack,
                                    otherwise);
}

/* ", saying: ..." with the output's last line if that is all or nearly all of it, else "". */
static const char *last_words(struct story *story)
{
    GBytes *output = story->finding->output;
    g_autofree char *text =
        output ? printable(g_bytes_get_data(output, NULL), g_bytes_get_size(output)) : g_strdup("");
    const char *newline = strrchr(g_strchomp(text), '\n');
    const char *line = newline ? newline + 1 : text;
    if (!*line || strlen(line) > LONGEST_QUOTE)
        return ".";
    return story_format(story, ". Its last line: %s", line);
}

static void tell_spinners(struct story *story)
{
    const struct finding *finding = story->finding;
    unsigned told = 0;
    for (uint32_t i = 0; i < finding->threads->len && told < MOST_SPINNERS; i++) {
        const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        if (thread->state == THREAD_ENDED || thread->state == THREAD_BLOCKED)
            continue;
        const uint32_t location = last_location(finding, i, thread->location);
        story_tell(story, finding->steps, i, location,
                   story_format(story, "%s %s%s.", story_thread(story, i),
                                thread->spinning ? "spins" : "keeps running",
                                story_at(story, location)));
        told++;
    }
}

static void tell_sanitizer(struct story *story)
{
    const struct finding *finding = story->finding;
    const GArray *traces = finding->sanitizer.traces;
    const char *problem = story_keep(story, failure_words(finding));
    if (traces->len == 0)
        story_tell(story, finding->steps, INDEX_NONE, INDEX_NONE,
                   story_format(story, "%s.", problem));
    for (guint i = 0; i < MIN(traces->len, 2); i++) {
        const struct finding_trace *trace = FINDING_ITEM(traces, trace, i);
        const uint32_t location = stack_own_location(finding, trace->stack, INDEX_NONE);
        /* The sanitizer's thread numbers are not ours, and its addresses say nothing here. */
        g_autoptr(GRegex) details = g_regex_new(
            "^==\\d+==.*|^Address 0x\\w+ | (at|on) 0x.*| (by|of) (main )?thread.*| here:$|:$",
            G_REGEX_RAW, 0, NULL);
        char *title = g_regex_replace_literal(details, trace->title, -1, 0, "", 0, NULL);
        if (!story_keep(story, title) || (i > 0 && (location == INDEX_NONE || !*title)))
            continue;
        const char *at = story_at(story, location);
        const char *text =
            i == 0 ? story_format(story, "%s%s%s%s.", problem, *title ? ": " : "", title, at)
            : strstr(title, "in stack")
                ? story_format(story, "The memory is in the frame of the function%s.", at)
            : strstr(title, "freed") || strstr(title, "allocated")
                ? story_format(story, "The memory was %s%s.", title, at)
                : story_format(story, "%s%s.", title, at);
        story_tell(story, finding->steps, INDEX_NONE, location, text);
    }
}

static void tell_death(struct story *story)
{
    const struct finding *finding = story->finding;
    const uint32_t culprit = finding->culprit;
    const char *who = culprit == INDEX_NONE ? "The target" : story_thread(story, culprit);
    const bool crashed = finding->crash != INDEX_NONE || finding->failure.kind == FAILURE_SIGNAL;
    const uint32_t location = last_location(finding, culprit, finding->crash);
    const char *how = finding->failure.kind == FAILURE_SIGNAL
                          ? story_format(story, "is %s", story_keep(story, failure_words(finding)))
                      : crashed
                          ? "crashes"
                          : story_format(story, "exits with status %d", finding->failure.code);
    if (culprit != INDEX_NONE && finding->story->len <= finding->schedule->len)
        tell_last_influence(story, culprit);
    story_tell(
        story, finding->steps, culprit, location,
        story_format(story, "%s %s%s%s", who, how, story_at(story, location), last_words(story)));
}

static void conclude(struct story *story, const char *text)
{
    story_tell(story, story->finding->steps, INDEX_NONE, INDEX_NONE, text);
}

void explain_ending(struct story *story)
{
    const struct finding *finding = story->finding;
    switch (finding->failure.kind) {
    case FAILURE_DEADLOCK:
        explain_deadlock(story);
        break;
    case FAILURE_LIVELOCK:
        tell_spinners(story);
        conclude(story,
                 story_format(story, "Livelock: the run has not ended after %" PRIu64 " steps.",
                              finding->steps));
        break;
    case FAILURE_TIMEOUT:
        tell_spinners(story);
        conclude(story, story_format(story,
                                     "The run has not ended after %s of real time; if it "
                                     "needs longer, raise `--timeout`.",
                                     story_keep(story, duration_words(finding->target->timeout))));
        break;
    case FAILURE_SANITIZER:
        tell_sanitizer(story);
        break;
    case FAILURE_CHECK:
        conclude(story, finding->reason
                            ? story_format(story, "A check fails: %s", finding->reason)
                            : story_format(story, "The check fails%s", last_words(story)));
        break;
    default:
        tell_death(story);
    }
}
