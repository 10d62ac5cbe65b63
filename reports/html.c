/* One page that needs nothing else: the report, and a timeline that timeline.js draws. */
#include "html.h"

#include "base/embed.h"
#include "base/quote.h"
#include "document.h"
#include "finding/words.h"

#include <inttypes.h>

EMBED(timeline_script, "reports/timeline.js");
EMBED(page_style, "reports/page.css");

enum { EXCERPT_CONTEXT = 2 };

/* Of a run that never ends, the timeline has each site's first few rounds, and this many steps
 * around each sentence. */
enum { SHOWN_ROUNDS = 4, SHOWN_AROUND = 20 };

static void write_plain(GString *out, const char *piece)
{
    g_autofree char *escaped = g_markup_escape_text(piece, -1);
    g_string_append(out, escaped);
}

void html_element(GString *out, const char *tag, const char *text)
{
    g_string_append_printf(out, "<%s>", tag);
    write_plain(out, text);
    g_string_append_printf(out, "</%s>", tag);
}

static void write_name(GString *out, const char *piece)
{
    html_element(out, "code", piece);
}

void html_prose(GString *out, const char *text)
{
    document_prose(out, text, write_plain, write_name);
}

/* Cuts the path in each line of a stack down to its last folder. Frees `stack`. */
static char *shorten_paths(char *stack)
{
    g_autoptr(GRegex) folders = g_regex_new("(?<=  |^)/\\S+/(?=[^/\\s]+/[^/\\s]+:\\d+)",
                                            G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    char *shorter = g_regex_replace_literal(folders, stack, -1, 0, ".../", 0, NULL);
    if (shorter)
        g_free(stack);
    return shorter ? shorter : stack;
}

static char *page_stack(const struct finding *finding, const GArray *stack)
{
    return shorten_paths(document_stack(finding, stack, DOCUMENT_FULL));
}

static json_t *index_value(uint32_t index)
{
    return json_integer((int32_t)index);
}

static json_t *location_data(const struct finding *finding, uint32_t location)
{
    g_autoptr(GArray) alone = g_array_new(false, false, sizeof location);
    g_array_append_val(alone, location);
    const struct finding_frame *frame = location_frame(finding, location);
    json_t *lines = json_array();
    for (uint32_t i = 0; frame && i <= 2 * EXCERPT_CONTEXT; i++) {
        const uint32_t number = frame->line - EXCERPT_CONTEXT + i;
        const char *line = finding_source_line(finding, frame->file, number);
        if (line)
            json_array_append_new(lines,
                                  json_pack("[Iob]", (json_int_t)number,
                                            printable_json(g_strdup(line)), number == frame->line));
    }
    return json_pack("{sososo}", "place", printable_json(location_words(finding, location)),
                     "stack", printable_json(page_stack(finding, alone)), "lines", lines);
}

/* The stack that was taken at the moment that a sentence is about, or "". */
static char *sentence_stack(const struct finding *finding, const struct finding_sentence *sentence)
{
    if (sentence->thread == INDEX_NONE)
        return g_strdup("");
    if (sentence->intervention != INDEX_NONE)
        return page_stack(
            finding, FINDING_ITEM(finding->schedule, intervention, sentence->intervention)->stack);
    return sentence->step < finding->steps
               ? g_strdup("")
               : page_stack(finding,
                            FINDING_ITEM(finding->threads, thread, sentence->thread)->stack);
}

static bool is_stalled(const struct finding *finding, const struct finding_intervention *fault)
{
    const guint index = finding_event_index(finding, fault->step);
    return index < finding->events->len && finding_is_stall(finding, fault->step, index);
}

static json_t *tables_data(const struct finding *finding)
{
    json_t *threads = json_array();
    json_t *locations = json_array();
    json_t *story = json_array();
    for (uint32_t i = 0; i < finding->threads->len; i++)
        json_array_append_new(
            threads, json_pack("{sososo}", "name", printable_json(thread_words(finding, i)),
                               "state", printable_json(state_words(finding, i)), "stack",
                               printable_json(page_stack(
                                   finding, FINDING_ITEM(finding->threads, thread, i)->stack))));
    for (uint32_t i = 0; i < finding->locations->len; i++)
        json_array_append_new(locations, location_data(finding, i));
    FINDING_EACH (sentence, sentence, finding->story)
        json_array_append_new(story, json_pack("{sosIsososbso}", "text",
                                               printable_json(g_strdup(sentence->text)), "step",
                                               (json_int_t)sentence->step, "thread",
                                               index_value(sentence->thread), "location",
                                               index_value(sentence->location), "intervenes",
                                               sentence->intervention != INDEX_NONE, "stack",
                                               printable_json(sentence_stack(finding, sentence))));
    json_t *interventions = json_array();
    FINDING_EACH (intervention, intervention, finding->schedule)
        json_array_append_new(interventions,
                              json_pack("{sIsosb}", "step", (json_int_t)intervention->step,
                                        "thread", index_value(intervention->thread), "stops",
                                        intervention->at.aspect != ASPECT_BLOCK &&
                                            (intervention->action != ACTION_VALUE ||
                                             is_stalled(finding, intervention))));
    return json_pack("{sosososo}", "threads", threads, "locations", locations, "story", story,
                     "interventions", interventions);
}

/* Which of the page's colours an event gets. */
static const char *event_class(const struct finding_event *event)
{
    const uint32_t effects = operation_effects(event->operation);
    if (event->aspect == ASPECT_BLOCK)
        return event_is_wait(event) ? "wait" : "end";
    if (effects & EFFECT_INSTRUCTION)
        return effects & EFFECT_WRITE ? "write" : "read";
    return effects & EFFECT_LOCK ? "lock" : "call";
}

/* Whether the event is one more round of a spin, far from anything that the story tells. */
static bool is_folded(const struct finding *finding, const struct finding_event *event)
{
    if ((finding->failure.kind != FAILURE_LIVELOCK && finding->failure.kind != FAILURE_TIMEOUT) ||
        event->occurrence <= SHOWN_ROUNDS)
        return false;
    FINDING_EACH (sentence, sentence, finding->story)
        if (MAX(sentence->step, event->step) - MIN(sentence->step, event->step) < SHOWN_AROUND)
            return false;
    return true;
}

/* Six numbers an event, as timeline.js reads them. Events that read alike share an entry of
 * `operations`. */
static GString *events_data(const struct finding *finding, json_t *operations)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    GString *numbers = g_string_new(NULL);
    FINDING_EACH (event, event, finding->events) {
        if (is_folded(finding, event))
            continue;
        void *key = (void *)((uint64_t)event->object << 16 | (uint64_t)event->operation << 8 |
                             event->aspect);
        if (!g_hash_table_contains(known, key)) {
            g_hash_table_insert(known, key, GSIZE_TO_POINTER(json_array_size(operations)));
            json_array_append_new(operations, json_pack("{soss}", "text",
                                                        printable_json(event_words(finding, event)),
                                                        "class", event_class(event)));
        }
        g_string_append_printf(numbers, "%s%" PRIu64 ",%" PRIu64 ",%u,%u,%zu,%" PRId64,
                               numbers->len ? "," : "", event->step, event->time, event->thread,
                               event->location, GPOINTER_TO_SIZE(g_hash_table_lookup(known, key)),
                               (int64_t)event->waker);
    }
    return numbers;
}

static void write_timeline(GString *out, const struct finding *finding)
{
    json_auto_t *tables = tables_data(finding);
    json_t *operations = json_array();
    g_autoptr(GString) events = events_data(finding, operations);
    json_object_set_new(tables, "operations", operations);
    g_autofree char *text = json_dumps(tables, JSON_COMPACT);
    /* No "<" may stand in a script element, lest the target's text end it. */
    g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
    g_autofree char *safe = g_strjoinv("\\u003c", pieces);
    g_string_append_printf(out,
                           "<section class=\"timeline\"><script type=\"application/json\">"
                           "{\"tables\":%s,\"events\":[%s]}</script></section>\n",
                           safe, events->str);
}

static void write_block(GString *out, const struct block *block)
{
    static const char *const tags[] = {
        [BLOCK_TITLE] = "h1",   [BLOCK_PARAGRAPH] = "p", [BLOCK_SENTENCE] = "p",
        [BLOCK_HEADING] = "h2", [BLOCK_LISTING] = "p",   [BLOCK_COMMAND] = "h2"};
    if (block->text) {
        g_string_append_printf(out, "<%s>", tags[block->kind]);
        html_prose(out, block->text);
        g_string_append_printf(out, "</%s>", tags[block->kind]);
    }
    /* A listing without a text is the target's own output. */
    g_autofree char *code = block->code && block->text && block->kind != BLOCK_COMMAND
                                ? shorten_paths(g_strdup(block->code))
                                : g_strdup(block->code);
    if (code)
        html_element(out, "pre", code);
    g_string_append_c(out, '\n');
}

static void write_entry(GString *out, const struct report_entry *entry)
{
    g_autoptr(GArray) blocks = document_new(entry, DOCUMENT_FULL);
    const struct block *block = &g_array_index(blocks, struct block, 0);
    const struct block *end = block + blocks->len;
    g_string_append(out, "<article>\n");
    for (; block < end && block->kind < BLOCK_SENTENCE; block++)
        write_block(out, block);
    g_string_append(out, "<ol class=\"story\">\n");
    for (; block < end && block->kind == BLOCK_SENTENCE; block++) {
        g_string_append(out, block->sentence->intervention == INDEX_NONE
                                 ? "<li>"
                                 : "<li class=\"intervenes\">");
        write_block(out, block);
        g_string_append(out, "</li>\n");
    }
    g_string_append(out, "</ol>\n");
    html_contrast(out, entry->finding);
    if (entry->finding->events->len)
        write_timeline(out, entry->finding);
    for (; block < end; block++)
        write_block(out, block);
    g_string_append(out, "</article>\n");
}

void html_begin(GString *out, const char *title, const char *style, const char *script)
{
    /* The policy lets nothing run but this script, and lets nothing load. */
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    g_string_append_printf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n<title>jostle: ",
        hash);
    g_autofree char *safe_title = printable_text(title);
    write_plain(out, safe_title);
    g_string_append_printf(out, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n", page_style,
                           style);
}

void html_end(GString *out, const char *script)
{
    g_string_append_printf(out, "<script>%s</script>\n</body>\n</html>\n", script);
}

static void write_html(GString *out, const struct report *report)
{
    g_autofree char *failure = report->count == 1 ? title_words(report->entries[0].finding)
                                                  : g_strdup_printf("%zu failures", report->count);
    html_begin(out, failure, "", timeline_script);
    for (size_t i = 0; i < report->count; i++)
        write_entry(out, &report->entries[i]);
    if (report->count == 0)
        g_string_append(out, "<p>No findings.</p>\n");
    html_end(out, timeline_script);
}

REPORT_FORMAT(html) = {.name = "html", .needs_events = true, .write = write_html};
