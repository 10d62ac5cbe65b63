#include "document.h"
#include "base/quote.h"
#include "finding/words.h"

#include <inttypes.h>

struct limits {
    unsigned frames;
    unsigned stacks;
    unsigned output_lines;
    unsigned sanitizer_lines;
    unsigned line_length;
};

static const struct limits all_limits[] = {
    [DOCUMENT_STORY] = {10, 0, 0, 0, 400},
    [DOCUMENT_BRIEF] = {10, 8, 12, 40, 400},
    [DOCUMENT_FULL] = {64, 200, 2000, 2000, 4000},
};

struct writer {
    const struct finding *finding;
    enum document_detail detail;
    const struct limits *limits;
    GArray *blocks;
};

static void clear_block(void *block)
{
    g_free(((struct block *)block)->text);
    g_free(((struct block *)block)->code);
}

static struct block *add(const struct writer *writer, enum block_kind kind, const char *text,
                         const char *code)
{
    const struct block block = {.kind = kind,
                                .text =
                                    text ? g_strdelimit(printable_text(text), "\n\t", ' ') : NULL,
                                .code = code && *code ? g_strchomp(printable_text(code)) : NULL};
    g_array_append_val(writer->blocks, block);
    return &g_array_index(writer->blocks, struct block, writer->blocks->len - 1);
}

static void add_title(const struct writer *writer)
{
    const struct finding *finding = writer->finding;
    g_autofree char *failure = title_words(finding);
    g_autofree char *command = shell_command(finding->target->argv);
    g_autofree char *title =
        finding->test ? g_strdup_printf("%s in test %s: %s", failure, finding->test, command)
                      : g_strdup_printf("%s: %s", failure, command);
    title[0] = g_ascii_toupper(title[0]);
    add(writer, BLOCK_TITLE, title, NULL);
}

static void describe_schedule(GString *text, const struct finding *finding)
{
    const struct finding_history *history = &finding->history;
    const guint count = finding->schedule->len;
    if (count == 0 && history->plain_failures)
        g_string_append(text, "The target fails on its own, with no intervention");
    else if (count == 0 && history->plain_runs)
        g_string_append_printf(text,
                               "It fails in jostle's default order, with no intervention, but "
                               "passed %u run%s without jostle",
                               history->plain_runs, plural(history->plain_runs));
    else if (count == 0)
        g_string_append(text, "It failed with no intervention");
    else
        g_string_append_printf(text, "It takes %u intervention%s", count, plural(count));
    if (count && history->found_interventions > count)
        g_string_append_printf(text, ", shrunk from %u", history->found_interventions);
    g_string_append_c(text, '.');
    if (history->reproduced < history->replays)
        g_string_append_printf(text,
                               " It does not repeat every time: %u of %u replays failed this way.",
                               history->reproduced, history->replays);
    if (finding->doubt)
        g_string_append_printf(text, " This is inconclusive: %s.", finding->doubt);
}

static void add_summary(const struct writer *writer, const struct report_entry *entry)
{
    const struct finding_history *history = &writer->finding->history;
    g_autoptr(GString) text = g_string_new(NULL);
    if (history->runs)
        g_string_printf(text, "Found in run %" PRIu64 " with seed %" PRIu64 ". ", history->runs,
                        history->seed);
    describe_schedule(text, writer->finding);
    if (entry->runs_seen)
        g_string_append_printf(text, " Seen in %" PRIu64 " of %" PRIu64 " runs (%.3g%%).",
                               entry->times_seen, entry->runs_seen,
                               100.0 * (double)entry->times_seen / (double)entry->runs_seen);
    if (entry->count > 1)
        g_string_append_printf(text, " %u findings have this cause.", entry->count);
    add(writer, BLOCK_PARAGRAPH, text->str, NULL);
}

/* Appends the first or the last `limit` lines of `text`, and says how many that leaves out. */
static void append_lines(const struct writer *writer, GString *out, const char *text,
                         unsigned limit, bool from_end)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    const guint count = g_strv_length(lines);
    const guint skipped = count > limit + 1 ? count - limit : 0;
    if (skipped && from_end)
        g_string_append_printf(out, "[%u earlier lines]\n", skipped);
    for (guint i = from_end ? skipped : 0; i < (from_end ? count : count - skipped); i++) {
        const bool cut = strlen(lines[i]) > writer->limits->line_length;
        const char *end =
            cut ? g_utf8_find_prev_char(lines[i], lines[i] + writer->limits->line_length) : NULL;
        g_string_append_len(out, lines[i], end ? end - lines[i] : -1);
        g_string_append(out, end ? " [...]\n" : "\n");
    }
    if (skipped && !from_end)
        g_string_append_printf(out, "[%u more lines]\n", skipped);
}

static void add_story(const struct writer *writer)
{
    const struct finding *finding = writer->finding;
    g_autoptr(GHashTable) quoted = g_hash_table_new(NULL, NULL);
    unsigned number = 0;
    FINDING_EACH (sentence, sentence, finding->story) {
        const struct finding_frame *frame = location_frame(finding, sentence->location);
        const char *line = frame ? finding_source_line(finding, frame->file, frame->line) : NULL;
        g_autoptr(GString) code = g_string_new(NULL);
        if (line && line[strspn(line, " \t{}")] && g_hash_table_add(quoted, (void *)line))
            g_string_printf(code, "%u | %s\n", frame->line, line + strspn(line, " \t"));
        const char *backtrace =
            sentence->intervention == INDEX_NONE || sentence->thread == INDEX_NONE
                ? NULL
                : FINDING_ITEM(finding->schedule, intervention, sentence->intervention)->backtrace;
        if (backtrace)
            append_lines(writer, code, backtrace, writer->limits->frames, false);
        struct block *block = add(writer, BLOCK_SENTENCE, sentence->text, code->str);
        block->number = ++number;
        block->sentence = sentence;
    }
}

struct stack_line {
    uint32_t location;
    guint frame;
    bool own;
    bool system;
};

static bool is_system(const struct finding_frame *frame)
{
    return frame->file ? is_system_source(frame->file)
                       : frame->function && g_str_has_prefix(frame->function, "__");
}

static GArray *stack_lines(const struct finding *finding, const GArray *stack)
{
    GArray *lines = g_array_new(true, false, sizeof(struct stack_line));
    for (guint i = 0; i < stack->len; i++) {
        const uint32_t location = g_array_index(stack, uint32_t, i);
        const GArray *frames = location == INDEX_NONE
                                   ? NULL
                                   : FINDING_ITEM(finding->locations, location, location)->frames;
        const guint count = frames ? frames->len : 0;
        for (guint j = 0; j < MAX(count, 1); j++) {
            const struct finding_frame *frame = count ? FINDING_ITEM(frames, frame, j) : NULL;
            const struct stack_line line = {location, j, frame && frame_is_own(frame),
                                            frame && is_system(frame)};
            g_array_append_val(lines, line);
        }
    }
    return lines;
}

char *document_stack(const struct finding *finding, const GArray *stack,
                     enum document_detail detail)
{
    const unsigned limit = all_limits[detail].frames;
    const bool skips =
        detail == DOCUMENT_BRIEF && stack_own_location(finding, stack, INDEX_NONE) != INDEX_NONE;
    g_autoptr(GArray) lines = stack_lines(finding, stack);
    GString *text = g_string_new(NULL);
    unsigned total = 0;
    for (guint i = 0; i < lines->len; i++) {
        const struct stack_line *line = &g_array_index(lines, struct stack_line, i);
        if ((skips && line->system && !line[1].own) || total++ >= limit)
            continue;
        g_autofree char *words = frame_words(finding, line->location, line->frame);
        g_string_append_printf(text, "%s\n", words);
    }
    if (total > limit)
        g_string_append_printf(text, "[%u more frame%s]\n", total - limit, plural(total - limit));
    return g_string_free(text, false);
}

static char *thread_listing(const struct writer *writer, const struct finding_thread *thread)
{
    /* One that has returned from `main` has only the program's entry left. */
    if (thread->operation == OP_PROCESS_EXIT && thread->stack->len <= 1 &&
        !thread->backtraces->len &&
        stack_own_location(writer->finding, thread->stack, INDEX_NONE) == INDEX_NONE &&
        !location_is_own(writer->finding, thread->location))
        return g_strdup("");
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(thread->backtraces->len, writer->limits->stacks); i++)
        append_lines(writer, text, g_array_index(thread->backtraces, char *, i),
                     writer->limits->frames, false);
    if (thread->backtraces->len > writer->limits->stacks)
        g_string_append_printf(text, "[%u more backtraces]\n",
                               thread->backtraces->len - writer->limits->stacks);
    const bool is_script = thread->backtraces->len && writer->detail == DOCUMENT_BRIEF;
    g_autofree char *stack =
        is_script ? g_strdup("") : document_stack(writer->finding, thread->stack, writer->detail);
    g_autofree char *site = !is_script && !*stack && thread->location != INDEX_NONE
                                ? frame_words(writer->finding, thread->location, 0)
                                : NULL;
    g_string_append(text, site ? site : stack);
    g_string_append(text, site ? "\n" : "");
    g_autofree char *statement = thread->started_at == INDEX_NONE
                                     ? NULL
                                     : location_words(writer->finding, thread->started_at);
    if (statement)
        g_string_append_printf(text, "started by the go statement at %s\n", statement);
    return g_string_free(text, false);
}

/* Threads that do the same thing in the same place. */
struct crowd {
    uint32_t first;
    unsigned count;
    char *state;
    char *listing;
};

static void free_crowd(void *data)
{
    struct crowd *crowd = data;
    g_free(crowd->state);
    g_free(crowd->listing);
    g_free(crowd);
}

static void join_crowd(const struct writer *writer, GPtrArray *crowds, GHashTable *known,
                       uint32_t index)
{
    const struct finding_thread *thread = FINDING_ITEM(writer->finding->threads, thread, index);
    g_autofree char *state = state_words(writer->finding, index);
    g_autofree char *listing = thread_listing(writer, thread);
    g_autofree char *key = g_strconcat(state, "\n", listing, NULL);
    struct crowd *crowd = g_hash_table_lookup(known, key);
    if (!crowd) {
        crowd = g_new(struct crowd, 1);
        *crowd = (struct crowd){index, 0, g_steal_pointer(&state), g_steal_pointer(&listing)};
        g_hash_table_insert(known, g_steal_pointer(&key), crowd);
        g_ptr_array_add(crowds, crowd);
    }
    crowd->count++;
}

static void add_threads(const struct writer *writer)
{
    const struct finding *finding = writer->finding;
    g_autoptr(GPtrArray) crowds = g_ptr_array_new_with_free_func(free_crowd);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (finding->culprit != INDEX_NONE)
        join_crowd(writer, crowds, known, finding->culprit);
    for (uint32_t i = 0; i < finding->threads->len; i++)
        if (i != finding->culprit && !FINDING_ITEM(finding->threads, thread, i)->keeps_house &&
            FINDING_ITEM(finding->threads, thread, i)->state != THREAD_ENDED)
            join_crowd(writer, crowds, known, i);
    if (crowds->len)
        add(writer, BLOCK_HEADING,
            finding_is_of_go(finding) ? "Goroutines at the end" : "Threads at the end", NULL);
    unsigned unlisted = 0;
    for (guint i = 0; i < crowds->len; i++) {
        const struct crowd *crowd = crowds->pdata[i];
        if (i >= writer->limits->stacks) {
            unlisted += crowd->count;
            continue;
        }
        g_autofree char *name = thread_words(finding, crowd->first);
        g_autofree char *text = crowd->count == 1
                                    ? g_strdup_printf("%s %s", name, crowd->state)
                                    : g_strdup_printf("%s %s; the same for %u more", name,
                                                      crowd->state, crowd->count - 1);
        add(writer, BLOCK_LISTING, text, crowd->listing);
    }
    g_autofree char *rest =
        g_strdup_printf("%u more thread%s: see the finding's file.", unlisted, plural(unlisted));
    if (unlisted)
        add(writer, BLOCK_PARAGRAPH, rest, NULL);
}

/* Where each fault struck. The story alone makes plain a preemption's place, and a script's. */
static void add_faults(const struct writer *writer)
{
    unsigned shown = 0;
    FINDING_EACH (intervention, intervention, writer->finding->schedule) {
        const bool is_in_script =
            intervention->backtrace ||
            (intervention->stack->len &&
             location_is_in_script(writer->finding,
                                   g_array_index(intervention->stack, uint32_t, 0)));
        if (!intervention->at.injector || (is_in_script && writer->detail == DOCUMENT_BRIEF) ||
            shown == writer->limits->stacks)
            continue;
        if (shown++ == 0)
            add(writer, BLOCK_HEADING, "Injected faults", NULL);
        g_autofree char *name = thread_words(writer->finding, intervention->thread);
        g_autofree char *text = g_strdup_printf("%s: %s %s", intervention->at.injector, name,
                                                intervention->fault ? intervention->fault : "");
        g_autofree char *stack =
            document_stack(writer->finding, intervention->stack, writer->detail);
        add(writer, BLOCK_LISTING, g_strchomp(text), stack);
    }
}

static void add_text(const struct writer *writer, const char *heading, const char *data,
                     size_t size, unsigned limit, bool from_end)
{
    g_autofree char *text = printable(data, size);
    g_autoptr(GString) lines = g_string_new(NULL);
    append_lines(writer, lines, text, limit, from_end);
    if (lines->len == 0)
        return;
    add(writer, BLOCK_HEADING, heading, NULL);
    add(writer, BLOCK_LISTING, NULL, lines->str);
}

static void add_replay(const struct writer *writer)
{
    g_autofree char *command = replay_command(writer->finding);
    FINDING_EACH (variable, variable, writer->finding->environment) {
        g_autofree char *text =
            variable->needed && !variable->value
                ? g_strdup_printf("The failure needs `%s`, whose value the finding does not keep. "
                                  "Set it, or search again with `--env %s`.",
                                  variable->name, variable->name)
                : NULL;
        if (text)
            add(writer, BLOCK_PARAGRAPH, text, NULL);
    }
    if (command)
        add(writer, BLOCK_COMMAND, "Replay it with:", command);
}

GArray *document_new(const struct report_entry *entry, enum document_detail detail)
{
    const struct finding *finding = entry->finding;
    const struct writer writer = {finding, detail, &all_limits[detail],
                                  g_array_new(false, false, sizeof(struct block))};
    g_array_set_clear_func(writer.blocks, clear_block);
    add_title(&writer);
    add_summary(&writer, entry);
    add_story(&writer);
    if (detail == DOCUMENT_STORY)
        return writer.blocks;
    add_faults(&writer);
    if (finding->failure.kind != FAILURE_CHECK || finding->reason)
        add_threads(&writer);
    if (finding->sanitizer.text)
        add_text(&writer, "Sanitizer report", finding->sanitizer.text,
                 strlen(finding->sanitizer.text), writer.limits->sanitizer_lines, false);
    if (finding->output)
        add_text(&writer, "The target's last output", g_bytes_get_data(finding->output, NULL),
                 g_bytes_get_size(finding->output), writer.limits->output_lines, true);
    add_replay(&writer);
    return writer.blocks;
}

void document_prose(GString *out, const char *text, prose_writer *plain, prose_writer *name)
{
    g_auto(GStrv) pieces = g_strsplit(text, "`", -1);
    for (guint i = 0; pieces[i]; i++) {
        if (i % 2 && pieces[i + 1] && *pieces[i]) {
            name(out, pieces[i]);
            continue;
        }
        if (i % 2)
            plain(out, pieces[i + 1] ? "``" : "`");
        plain(out, pieces[i]);
    }
}
