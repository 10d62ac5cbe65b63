#include "story.h"
#include "base/quote.h"
#include "explain.h"
#include "finding/schema.h"
#include "stale.h"

/* Early interventions tend only to set the stage for the last, so they are told from the last back,
 * and in full only until there are enough sentences. */
enum { MOST_INTERVENTIONS = 6, ENOUGH_SENTENCES = 4 };

/* A larger number is likely an address or a hash, and a byte may be part of a secret. */
enum { LARGEST_TOLD_VALUE = 999999 };

const char *story_keep(struct story *story, char *text)
{
    g_ptr_array_add(story->texts, text);
    return text;
}

const char *story_format(struct story *story, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return story_keep(story, text);
}

const char *story_thread(struct story *story, uint32_t thread)
{
    return thread == INDEX_NONE
               ? "a thread"
               : story_format(story, "T%u", finding_thread_number(story->finding, thread));
}

const char *story_object(struct story *story, uint32_t object)
{
    return object == INDEX_NONE ? "it" : story_keep(story, object_words(story->finding, object));
}

const char *story_at(struct story *story, uint32_t location)
{
    const struct finding_frame *frame = location_frame(story->finding, location);
    if (location == INDEX_NONE || (frame && frame->file && is_system_source(frame->file)) ||
        (!frame &&
         FINDING_ITEM(story->finding->locations, location, location)->module == INDEX_NONE))
        return "";
    g_autoptr(GString) others = g_string_new(NULL);
    bool has_caller = false;
    FINDING_EACH (frame, other,
                  FINDING_ITEM(story->finding->locations, location, location)->frames) {
        if (!other->cited || !other->file)
            continue;
        g_autofree char *file = g_path_get_basename(other->file);
        g_string_append_printf(others, "%s%s ", others->len ? ", " : " (",
                               other < frame ? "through"
                               : has_caller  ? "from"
                                             : "called from");
        if (other->function && other->function_line)
            g_string_append_printf(others, "`%s` at ", other->function);
        g_string_append_printf(others, "%s:%u", file, other->line);
        has_caller = other > frame;
    }
    return story_format(story, " at %s%s%s",
                        story_keep(story, location_words(story->finding, location)), others->str,
                        others->len ? ")" : "");
}

/* A function that ends in a call leaves no frame of its own, so the line before has to do. */
const char *story_event_at(struct story *story, const struct finding_event *event,
                           uint32_t location)
{
    const struct finding *finding = story->finding;
    const char *at = story_at(story, location);
    const struct finding_event *before =
        event->step == STEP_NONE || location_is_own(finding, location)
            ? NULL
            : operation_before(finding, event->thread, event_index(finding, event));
    if (!before || story->evidence->has_interpreter || !location_is_own(finding, before->location))
        return at;
    return story_format(story, "%s (after %s)", at,
                        story_keep(story, location_words(finding, before->location)));
}

const char *story_value(struct story *story, const struct finding_event *read, uint64_t value)
{
    if (value > (read->footprint.size < sizeof(int) ? 1 : LARGEST_TOLD_VALUE))
        return "";
    return story_format(story, ", and %s %u", read->operation == OP_LOAD ? "gets" : "finds",
                        (unsigned)value);
}

/* A new thread or process is known only once the call has made it. */
static uint32_t object_of(const struct finding *finding, const struct finding_event *event)
{
    if (event->step == STEP_NONE ||
        (event->operation != OP_FORK && event->operation != OP_THREAD_CREATE))
        return event->object;
    for (guint i = event_index(finding, event); i < finding->events->len; i++) {
        const struct finding_event *after = FINDING_ITEM(finding->events, event, i);
        if (after->thread == event->thread && after->aspect == ASPECT_AFTER)
            return after->operation == event->operation ? after->object : INDEX_NONE;
    }
    return INDEX_NONE;
}

const char *story_return(struct story *story, const struct finding_event *event, uint32_t object)
{
    const uint32_t effects = operation_effects(event->operation);
    if ((event->aspect != ASPECT_AFTER && event->aspect != ASPECT_WOKEN) ||
        (effects & (EFFECT_INSTRUCTION | EFFECT_LOCK) && event->operation != OP_COND_WAIT) ||
        event->operation == OP_THREAD_START)
        return NULL;
    return story_format(
        story, "%s from %s", event->aspect == ASPECT_AFTER ? "returns" : "wakes",
        story_keep(story, operation_words(story->finding, event->operation, object, VERB_ING)));
}

const char *story_operation(struct story *story, const struct finding_event *event)
{
    event = story_whole_line(story, event);
    const char *returning = story_return(story, event, event->object);
    if (returning)
        return story_format(story, "%s%s", returning, story_at(story, event->location));
    const bool is_last = event->step == STEP_NONE ||
                         event_index(story->finding, event) + 1 == story->finding->events->len;
    if (operation_effects(event->operation) & EFFECT_LOCK && !is_last &&
        event[1].thread == event->thread && event_is_wait(&event[1]) &&
        !event_is_delay(story->finding, &event[1]))
        return story_format(story, "has to wait for %s%s", story_object(story, event->object),
                            story_at(story, event->location));
    if (event_fails_to_lock(story->finding, event))
        return story_format(story, "tries in vain to lock %s%s", story_object(story, event->object),
                            story_at(story, event->location));
    char *doing = operation_words(story->finding, event->operation,
                                  object_of(story->finding, event), VERB_PRESENT);
    /* As a compare-and-swap does that fails. */
    const bool changes_nothing = event->operation == OP_ATOMIC &&
                                 event->detail.flags == (HAS_VALUE_BEFORE | HAS_VALUE_AFTER) &&
                                 event->detail.before == event->detail.after;
    return story_format(story, "%s%s%s", story_keep(story, doing),
                        story_event_at(story, event, event->location),
                        changes_nothing ? " (its value stays the same)" : "");
}

struct finding_sentence *story_tell(struct story *story, uint64_t step, uint32_t thread,
                                    uint32_t location, const char *text)
{
    struct finding_sentence *sentence = FINDING_ADD(story->finding->story, sentence);
    sentence->text = g_strdup(text);
    sentence->step = step;
    sentence->thread = thread;
    sentence->location = location;
    return sentence;
}

/* A sentence without a text is dropped in the end. */
void story_absorb(struct story *story, const struct finding_event *event)
{
    event = story_whole_line(story, event);
    const guint number = GPOINTER_TO_UINT(g_hash_table_lookup(story->told, event));
    if (number)
        g_clear_pointer(&FINDING_ITEM(story->finding->story, sentence, number - 1)->text, g_free);
    g_hash_table_insert(story->told, (void *)event, NULL);
}

void story_tell_event(struct story *story, const struct finding_event *event, const char *text,
                      bool overrule)
{
    event = story_whole_line(story, event);
    if (!overrule && g_hash_table_contains(story->told, event))
        return;
    story_absorb(story, event);
    story_tell(story, event->step, event->thread, event->location, text);
    g_hash_table_insert(story->told, (void *)event, GUINT_TO_POINTER(story->finding->story->len));
}

void story_tell_operation(struct story *story, const struct finding_event *event)
{
    story_tell_event(story, event,
                     story_format(story, "%s %s.", story_thread(story, event->thread),
                                  story_operation(story, event)),
                     false);
}

uint32_t caller_of(struct finding *finding, const GArray *stack, uint32_t location)
{
    const struct finding_frame *callee = location_frame(finding, location);
    const struct finding_location inner = *FINDING_ITEM(finding->locations, location, location);
    const struct finding_frame *end = FINDING_ITEM(inner.frames, frame, inner.frames->len);
    if (callee + 1 < end) {
        struct finding_location *outer = FINDING_ADD(finding->locations, location);
        *outer =
            (struct finding_location){inner.module, inner.address, inner.offset, outer->frames};
        for (const struct finding_frame *frame = callee + 1; frame < end; frame++)
            *FINDING_ADD(outer->frames, frame) =
                (struct finding_frame){.function = g_strdup(frame->function),
                                       .file = g_strdup(frame->file),
                                       .line = frame->line,
                                       .column = frame->column,
                                       .function_line = frame->function_line};
        return finding->locations->len - 1;
    }
    for (guint i = 0; i + 1 < stack->len; i++)
        if (frames_share_line(location_frame(finding, g_array_index(stack, uint32_t, i)), callee))
            return g_array_index(stack, uint32_t, i + 1);
    return INDEX_NONE;
}

uint32_t best_location(struct story *story, uint32_t site, const GArray *stack, uint32_t operation)
{
    const struct finding *finding = story->finding;
    const uint32_t own = stack_own_location(finding, stack, site);
    if (own == INDEX_NONE || FINDING_ITEM(finding->locations, location, own)->module == INDEX_NONE)
        return own;
    return callers_locate_stack(story->evidence->callers,
                                location_is_own(finding, site) ? site : own, stack, operation);
}

/* An intervention comes before the event that has its step. */
static int compare_sentences(const void *left, const void *right)
{
    const struct finding_sentence *a = left;
    const struct finding_sentence *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    if (a->is_early != b->is_early)
        return a->is_early ? -1 : 1;
    return (a->intervention > b->intervention) - (a->intervention < b->intervention);
}

static void fold_repeats(struct story *story)
{
    GArray *sentences = story->finding->story;
    for (guint i = 0; i < sentences->len; i++) {
        struct finding_sentence *first = FINDING_ITEM(sentences, sentence, i);
        unsigned times = 1;
        for (; i + 1 < sentences->len && g_str_equal(first->text, first[1].text); times++) {
            story_keep(story, first[1].text);
            g_array_remove_index(sentences, i + 1);
        }
        if (times > 1)
            first->text =
                g_strdup_printf("%s This happens %s.", story_keep(story, first->text),
                                times == 2 ? "twice" : story_format(story, "%u times", times));
    }
}

/* A thread "goes on" only in the first sentence about it after the one that stops it. */
static void drop_late_resumptions(struct story *story)
{
    g_autoptr(GHashTable) stopped = g_hash_table_new(NULL, NULL);
    FINDING_EACH (sentence, sentence, story->finding->story) {
        void *thread = GUINT_TO_POINTER(sentence->thread);
        char *words = strstr(sentence->text, GOES_ON);
        if (!g_hash_table_remove(stopped, thread) && words)
            memmove(words, words + strlen(GOES_ON), strlen(words + strlen(GOES_ON)) + 1);
        if (sentence->intervention != INDEX_NONE)
            g_hash_table_add(stopped, thread);
    }
}

/* Turns the first "T2" about each thread into "T2 (worker)". */
static void introduce(struct story *story, struct finding_sentence *sentence)
{
    const char *label = story_format(story, "%s ", story_thread(story, sentence->thread));
    const char *found = strstr(sentence->text, label);
    if (sentence->thread == INDEX_NONE || !found ||
        !g_hash_table_add(story->introduced, GUINT_TO_POINTER(sentence->thread)))
        return;
    g_autofree char *name = thread_words(story->finding, sentence->thread);
    FINDING_EACH (sentence, earlier, story->finding->story)
        if (earlier <= sentence && strstr(earlier->text, name))
            return;
    g_autofree char *old = sentence->text;
    sentence->text =
        g_strdup_printf("%.*s%s %s", (int)(found - old), old, name, found + strlen(label));
}

/* Whether `next` happens while the thread that `stop` is about still stands still. */
static bool is_meanwhile(const struct finding *finding, const struct finding_sentence *stop,
                         const struct finding_sentence *next)
{
    if (stop->intervention == INDEX_NONE || stop->thread == INDEX_NONE ||
        next->thread == INDEX_NONE || next->thread == stop->thread ||
        FINDING_ITEM(finding->schedule, intervention, stop->intervention)->at.aspect ==
            ASPECT_BLOCK)
        return false;
    const guint end = finding_event_index(finding, next->step);
    for (guint i = finding_event_index(finding, stop->step); i < end; i++)
        if (FINDING_ITEM(finding->events, event, i)->thread == stop->thread &&
            !finding_is_stall(finding, stop->step, i))
            return false;
    return true;
}

static void tell_story(struct finding *finding, struct evidence *evidence)
{
    struct story story = {.finding = finding,
                          .texts = g_ptr_array_new_with_free_func(g_free),
                          .evidence = evidence,
                          .told = g_hash_table_new(NULL, NULL),
                          .told_acts = g_hash_table_new(NULL, NULL),
                          .receivers = g_hash_table_new(NULL, NULL),
                          .introduced = g_hash_table_new(NULL, NULL)};
    story.has_script_cycle = explain_script_waits(&story);
    const bool has_cycle = story.has_script_cycle || story_has_cycle(&story);
    const guint count = finding->schedule->len;
    const guint first = count - MIN(count, MOST_INTERVENTIONS);
    if (first > 0)
        story_tell(&story, 0, INDEX_NONE, INDEX_NONE,
                   story_format(&story,
                                "The schedule starts with %u more intervention%s, which "
                                "`jostle shrink` may be able to remove.",
                                first, plural(first)))
            ->intervention = 0;
    explain_stale_pointer(&story);
    const guint told_before = g_hash_table_size(story.told_acts);
    for (guint i = count; i-- > first;)
        explain_intervention(
            &story, i,
            !has_cycle && finding->story->len + g_hash_table_size(story.told_acts) - told_before <
                              ENOUGH_SENTENCES);
    explain_script_interruptions(&story);
    explain_races(&story);
    explain_retries(&story);
    explain_ending(&story);
    story_add_acts(&story);
    for (guint i = finding->story->len; i-- > 0;)
        if (!FINDING_ITEM(finding->story, sentence, i)->text)
            g_array_remove_index(finding->story, i);
    g_array_sort(finding->story, compare_sentences);
    drop_late_resumptions(&story);
    fold_repeats(&story);
    explain_lead(&story);
    explain_contrast(&story);
    for (guint i = 0; i < finding->story->len; i++) {
        struct finding_sentence *sentence = FINDING_ITEM(finding->story, sentence, i);
        introduce(&story, sentence);
        if (i > 0 && sentence->text[0] == 'T' && g_ascii_isdigit(sentence->text[1]) &&
            is_meanwhile(finding, sentence - 1, sentence))
            sentence->text = g_strconcat("Meanwhile ", story_keep(&story, sentence->text), NULL);
    }
    g_hash_table_unref(story.introduced);
    g_hash_table_unref(story.receivers);
    g_hash_table_unref(story.told_acts);
    g_hash_table_unref(story.told);
    g_ptr_array_unref(story.texts);
}

void explain(struct finding *finding, struct evidence *evidence)
{
    struct evidence *none = evidence ? NULL : evidence_new(finding, NULL);
    tell_story(finding, evidence ? evidence : none);
    g_clear_pointer(&none, evidence_free);
}
