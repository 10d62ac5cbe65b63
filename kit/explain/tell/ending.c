/* How the run ends. */
#include "base/duration.h"
#include "base/quote.h"
#include "explain/code/script.h"
#include "finding/schema.h"
#include "record/symptom.h"
#include "story.h"

enum { REACH = 8, MOST_SPINNERS = 3, MOST_COLLECTING = 2, LONGEST_QUOTE = 200, LONGEST_HELPER = 8 };

void story_tell_unseen(struct story *story, uint32_t thread)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) seen_later = g_hash_table_new(NULL, NULL);
    const struct finding_event *own = operation_before(finding, thread, finding->events->len);
    for (unsigned distance = 0; own && distance < REACH;
         distance++, own = operation_before(finding, thread, event_index(finding, own))) {
        if (!g_hash_table_add(seen_later, (void *)own->footprint.start) ||
            own->operation != OP_LOAD)
            continue;
        for (guint i = event_index(finding, own); i < finding->events->len; i++) {
            const struct finding_event *other = FINDING_ITEM(finding->events, event, i);
            if (!event_is_operation(other) || !events_conflict(own, other))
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

static uint32_t last_location(struct story *story, uint32_t index, uint32_t otherwise)
{
    if (index == INDEX_NONE)
        return otherwise;
    const struct finding *finding = story->finding;
    const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    const struct script_act *act = story_last_act(story, index);
    /* A call that exits is no act, and only the backtrace has it. */
    const bool exits = index == finding->culprit && finding->failure.kind == FAILURE_EXIT;
    if (act && finding->crash == INDEX_NONE && !(exits && thread->backtraces->len))
        return thread->backtraces->len ? script_act_location(act) : INDEX_NONE;
    return stack_own_location(finding, thread->stack, otherwise);
}

/* Ends a sentence, and quotes the line of the output that most likely says why. */
static const char *last_words(struct story *story)
{
    g_autofree char *complaint =
        story->finding->output ? last_complaint(story->finding->output) : NULL;
    if (!complaint || !*complaint || strlen(complaint) > LONGEST_QUOTE)
        return ".";
    return story_format(story, ". The output says: %s",
                        story_keep(story, printable_text(complaint)));
}

/* Output may give only the end of a path, so a file that the run is known to have wins. */
static uint32_t locate_symptom(struct finding *finding, const struct symptom *symptom)
{
    if (!symptom->file || !symptom->line)
        return INDEX_NONE;
    g_autofree char *file = g_canonicalize_filename(symptom->file, finding->target->directory);
    g_autofree char *tail = g_strconcat("/", symptom->file, NULL);
    const char *known = NULL;
    FINDING_EACH (location, location, finding->locations)
        FINDING_EACH (frame, frame, location->frames)
            if (frame->file &&
                (g_str_equal(frame->file, file) || (!known && g_str_has_suffix(frame->file, tail))))
                known = frame->file;
    *FINDING_ADD(FINDING_ADD(finding->locations, location)->frames, frame) =
        (struct finding_frame){.file = g_strdup(known ? known : file), .line = symptom->line};
    return finding->locations->len - 1;
}

/* Returns its line, or INDEX_NONE. */
static uint32_t tell_symptom(struct story *story, const struct symptom *symptom)
{
    const uint32_t location = locate_symptom(story->finding, symptom);
    const char *what = symptom->what ? symptom->what : "";
    const bool is_exception =
        *what && !g_str_equal(what, "assertion") && !g_str_equal(what, "panic");
    const char *test = symptom->test ? story_format(story, "The test `%s` fails", symptom->test)
                                     : "The target fails";
    const char *how = is_exception   ? story_format(story, " with `%s`", what)
                      : !*what       ? ""
                      : *what == 'a' ? " an assertion"
                                     : " with a panic";
    const char *message = symptom->message && *symptom->message
                              ? story_format(story, ": %.*s", LONGEST_QUOTE,
                                             story_keep(story, printable_text(symptom->message)))
                              : ".";
    if (is_exception)
        explain_script_raise(story, what, location);
    story_tell(story, story->finding->steps, INDEX_NONE, location,
               story_format(story, "%s%s%s%s", test, how, story_at(story, location), message));
    return location;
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
        uint32_t loop = story_script_loop(story, i);
        /* Without details there is only the last backtrace, whose innermost line may be a gem's. */
        if (loop == INDEX_NONE && thread->backtraces->len)
            loop =
                script_locate(story->finding, g_array_index(thread->backtraces, char *, 0), false);
        const uint32_t location =
            loop != INDEX_NONE ? loop
                               : last_location(story, i,
                                               sampled ? g_array_index(thread->stack, uint32_t, 0)
                                                       : thread->location);
        story_tell(story, finding->steps, i, location,
                   story_format(story, "%s %s%s.", story_thread(story, i),
                                thread->spinning ? "spins" : "keeps running",
                                story_at(story, location)));
        told++;
    }
}

/* No intervention accounts for such a stop, which may be all that the failure needs. */
static void tell_waits_for_collector(struct story *story)
{
    const struct finding *finding = story->finding;
    unsigned told = 0;
    for (uint32_t i = 0; i < finding->threads->len && told < MOST_COLLECTING; i++) {
        const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        if (i == finding->culprit || !goroutine_awaits_collector(finding, thread))
            continue;
        uint64_t step = 0;
        FINDING_EACH (event, event, finding->events)
            step = event->thread == i ? event->step : step;
        const uint32_t location = stack_own_location(finding, thread->stack, INDEX_NONE);
        story_tell(story, step, i, location,
                   story_format(story,
                                "%s allocates memory%s, and Go stops it there for the garbage "
                                "collector.",
                                story_thread(story, i), story_at(story, location)));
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
    for (guint i = 1; first && i < traces->len && (i == 1 || strstr(first[i].title, "allocated"));
         i++)
        tell_other_access(story, first + i);
}

/* A helper that only calls abort or exit does not show why, so its caller's line is given. */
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

static void tell_death(struct story *story, bool has_symptom)
{
    const struct finding *finding = story->finding;
    const bool is_runtimes = finding->culprit != INDEX_NONE &&
                             finding->failure.kind == FAILURE_EXIT &&
                             FINDING_ITEM(finding->threads, thread, finding->culprit)->keeps_house;
    const uint32_t culprit = is_runtimes ? INDEX_NONE : finding->culprit;
    const char *who = culprit == INDEX_NONE ? "The target" : story_thread(story, culprit);
    const bool crashed = finding->crash != INDEX_NONE || finding->failure.kind == FAILURE_SIGNAL;
    const uint32_t exit_line = crashed ? INDEX_NONE : story_script_exit(story, culprit);
    const uint32_t location = exit_line != INDEX_NONE
                                  ? exit_line
                                  : telling_location(story->finding, culprit,
                                                     last_location(story, culprit, finding->crash));
    const char *how = finding->failure.kind == FAILURE_SIGNAL
                          ? story_format(story, "is %s", story_keep(story, failure_words(finding)))
                      : crashed
                          ? "crashes"
                          : story_format(story, "exits with status %d", finding->failure.code);
    story_tell(story, finding->steps, culprit, location,
               story_format(story, "%s %s%s%s", who, how, story_at(story, location),
                            has_symptom ? "." : last_words(story)));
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
    const enum failure_kind kind = finding->failure.kind;
    const bool says_why = kind == FAILURE_EXIT || kind == FAILURE_SIGNAL || kind == FAILURE_CHECK;
    g_autoptr(GArray) symptoms = symptoms_read(says_why ? finding->output : NULL);
    const struct symptom *symptom = failure_symptom(&finding->failure, symptoms);
    const uint32_t failed_at = symptom ? tell_symptom(story, symptom) : INDEX_NONE;
    if (!explain_freed_memory(story) && says_why)
        explain_bad_value(story, failed_at);
    if (says_why) {
        explain_last_timeout(story);
        tell_waits_for_collector(story);
    }
    switch (kind) {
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
    case FAILURE_LEAK:
        if (kind == FAILURE_LEAK && !finding->sanitizer.text)
            explain_deadlock(story);
        else
            tell_sanitizer(story);
        break;
    case FAILURE_CHECK:
        tell_check(story);
        break;
    default:
        tell_death(story, symptom != NULL);
    }
}
