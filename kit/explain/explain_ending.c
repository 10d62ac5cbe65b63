/* How the run ends. */
#include "base/duration.h"
#include "base/quote.h"
#include "story.h"

enum { REACH = 8, MOST_SPINNERS = 3, LONGEST_QUOTE = 200, LONGEST_HELPER = 8 };

static uint64_t first_intervention_step(const struct finding *finding)
{
    return finding->schedule->len ? FINDING_ITEM(finding->schedule, intervention, 0)->step : 0;
}

static bool writes_to(const struct finding_event *event, uint32_t object)
{
    return event_is_operation(event) && event->object == object &&
           operation_effects(event->operation) & EFFECT_WRITE;
}

void story_tell_unseen(struct story *story, uint32_t thread)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) seen_later = g_hash_table_new(NULL, NULL);
    const struct finding_event *own = operation_before(finding, thread, finding->events->len);
    for (unsigned distance = 0; own && distance < REACH;
         distance++, own = operation_before(finding, thread, event_index(finding, own))) {
        if (!g_hash_table_add(seen_later, GUINT_TO_POINTER(own->object)) ||
            own->operation != OP_LOAD)
            continue;
        for (guint i = event_index(finding, own); i < finding->events->len; i++) {
            const struct finding_event *other = FINDING_ITEM(finding->events, event, i);
            if (!writes_to(other, own->object) || !events_conflict(own, other))
                continue;
            story_tell_operation(story, own);
            story_tell_event(story, other,
                             story_format(story, "%s %s; %s never reads it again.",
                                          story_thread(story, other->thread),
                                          story_operation(story, other),
                                          story_thread(story, thread)),
                             true);
            return;
        }
    }
}

/* Tells the last value that `thread` took from another, which is likely the one that was wrong. */
static void tell_last_influence(struct story *story, uint32_t thread)
{
    const struct finding *finding = story->finding;
    const struct finding_event *own = operation_before(finding, thread, finding->events->len);
    for (unsigned distance = 0; own && distance < REACH;
         distance++, own = operation_before(finding, thread, event_index(finding, own))) {
        if (!(operation_effects(own->operation) & EFFECT_INSTRUCTION) || own->object == INDEX_NONE)
            continue;
        for (guint i = event_index(finding, own); i-- > 0;) {
            const struct finding_event *other = FINDING_ITEM(finding->events, event, i);
            if (!writes_to(other, own->object))
                continue;
            if (other->thread == thread)
                break;
            if (other->step >= first_intervention_step(finding))
                story_tell_operation(story, other);
            story_tell_operation(story, own);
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

/* Ends a sentence, and quotes the output's last line unless that is long. */
static const char *last_words(struct story *story)
{
    GBytes *output = story->finding->output;
    g_autofree char *text =
        output ? printable(g_bytes_get_data(output, NULL), g_bytes_get_size(output)) : g_strdup("");
    const char *newline = strrchr(g_strchomp(text), '\n');
    const char *line = newline ? newline + 1 : text;
    if (!*line || strlen(line) > LONGEST_QUOTE)
        return ".";
    return story_format(story, ". The last output is: %s", line);
}

static void tell_spinners(struct story *story)
{
    const struct finding *finding = story->finding;
    unsigned told = 0;
    for (uint32_t i = 0; i < finding->threads->len && told < MOST_SPINNERS; i++) {
        const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        if (thread->state == THREAD_ENDED || thread->state == THREAD_BLOCKED)
            continue;
        const bool sampled = !thread->spinning && thread->stack->len;
        const uint32_t location = last_location(
            finding, i, sampled ? g_array_index(thread->stack, uint32_t, 0) : thread->location);
        story_tell(story, finding->steps, i, location,
                   story_format(story, "%s %s%s.", story_thread(story, i),
                                thread->spinning ? "spins" : "keeps running",
                                story_at(story, location)));
        told++;
    }
}

/* A stack's title without its addresses, and without the sanitizer's own thread numbers. */
static const char *plain_title(struct story *story, const struct finding_trace *trace)
{
    g_autoptr(GRegex) details = g_regex_new("^==\\d+==.*|.*runtime error.*|^Thread T.*| (at|on) "
                                            "0x.*| (by |of |in )?(main )?thread.*| here:$|:$",
                                            G_REGEX_RAW, 0, NULL);
    char *title = g_regex_replace_literal(details, trace->title, -1, 0, "", 0, NULL);
    return title ? story_keep(story, title) : "";
}

static void tell_other_access(struct story *story, const struct finding_trace *trace)
{
    const uint32_t location = stack_own_location(story->finding, trace->stack, INDEX_NONE);
    const char *title = plain_title(story, trace);
    const char *at = story_at(story, location);
    const char *text =
        strstr(title, "in stack")
            ? story_format(story, "That memory is in the stack frame of the function%s.", at)
        : g_ascii_islower(*title) ? story_format(story, "That memory was %s%s.", title, at)
                                  : story_format(story, "%s%s.", title, at);
    if (location != INDEX_NONE && *title)
        story_tell(story, story->finding->steps, INDEX_NONE, location, text);
}

static void tell_sanitizer(struct story *story)
{
    const struct finding *finding = story->finding;
    const GArray *traces = finding->sanitizer.traces;
    const struct finding_trace *first = traces->len ? FINDING_ITEM(traces, trace, 0) : NULL;
    const uint32_t location =
        first ? stack_own_location(finding, first->stack, INDEX_NONE) : INDEX_NONE;
    const char *title = first ? plain_title(story, first) : "";
    story_tell(story, finding->steps, INDEX_NONE, location,
               story_format(story, "%s%s%s%s.", story_keep(story, failure_words(finding)),
                            *title ? ": " : "", title, story_at(story, location)));
    if (first && traces->len > 1)
        tell_other_access(story, first + 1);
}

/* A line that only gives up says nothing about why; the line that called it does. */
static uint32_t telling_location(struct finding *finding, uint32_t thread, uint32_t location)
{
    const struct finding_frame *frame = location_frame(finding, location);
    const char *line = frame ? finding_source_line(finding, frame->file, frame->line) : NULL;
    if (thread == INDEX_NONE || !line || frame->line > frame->function_line + LONGEST_HELPER ||
        !g_regex_match_simple("^\\s*(std::)?(abort|_?exit)\\(\\w*\\);$", line, G_REGEX_RAW, 0))
        return location;
    const uint32_t caller =
        caller_of(finding, FINDING_ITEM(finding->threads, thread, thread)->stack, location);
    return location_is_own(finding, caller) ? caller : location;
}

static void tell_death(struct story *story)
{
    const struct finding *finding = story->finding;
    const uint32_t culprit = finding->culprit;
    const char *who = culprit == INDEX_NONE ? "The target" : story_thread(story, culprit);
    const bool crashed = finding->crash != INDEX_NONE || finding->failure.kind == FAILURE_SIGNAL;
    const uint32_t location =
        telling_location(story->finding, culprit, last_location(finding, culprit, finding->crash));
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

/* The output's first line that --fail-on-output matches, or NULL. */
static const char *bad_line(struct story *story)
{
    const struct finding *finding = story->finding;
    const char *pattern = finding->target->fail_on_output;
    g_autoptr(GRegex) regex =
        pattern ? g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;
    gsize size = 0;
    const char *output = finding->output ? g_bytes_get_data(finding->output, &size) : NULL;
    int start;
    if (!regex || !output || !g_regex_match_full(regex, output, (gssize)size, 0, 0, &match, NULL) ||
        !g_match_info_fetch_pos(match, 0, &start, NULL))
        return NULL;
    const char *before = memrchr(output, '\n', (size_t)start);
    const char *line = before ? before + 1 : output;
    const size_t rest = MIN(size - (size_t)(line - output), LONGEST_QUOTE);
    const char *end = memchr(line, '\n', rest);
    return story_keep(story, printable(line, end ? (size_t)(end - line) : rest));
}

static void tell_check(struct story *story)
{
    const struct finding *finding = story->finding;
    const char *line = bad_line(story);
    if (finding->reason)
        conclude(story, story_format(story, "A check fails: %s", finding->reason));
    else if (line || !finding->target->check)
        conclude(story, story_format(story, "The output matches `--fail-on-output`%s%s",
                                     line ? ": " : ".", line ? line : ""));
    else
        conclude(story, story_format(story, "The `--check` command fails%s", last_words(story)));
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
        conclude(story, "Livelock: threads keep running, but the run does not end.");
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
        tell_check(story);
        break;
    default:
        tell_death(story);
    }
}
