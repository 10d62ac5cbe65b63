#include "sanitizer.h"
#include "code/go_symbols.h"
#include "finding/schema.h"
#include "finding/words.h"

enum { MOST_BYTES = 256 << 10, LONGEST_LINE = 4096, MOST_TRACES = 8 };

struct reader {
    struct finding *finding;
    sanitizer_locate *locate;
    void *context;
    GString *text;
    GRegex *frame;
    GRegex *named_frame;
    GRegex *problem;
    GRegex *go_frame;
    char *go_function; /* the line before a frame's place, in a report of Go's */
    char *title;       /* the latest line that was not a frame, until a stack takes it */
    bool in_trace;     /* frames go to the last trace */
    bool first_ended;  /* the first report's summary has been read */
};

static void add_to_trace(struct reader *reader, uint32_t location)
{
    GArray *traces = reader->finding->sanitizer.traces;
    if (reader->title && !reader->first_ended && traces->len < MOST_TRACES) {
        FINDING_ADD(traces, trace)->title = g_steal_pointer(&reader->title);
        reader->in_trace = true;
    }
    GArray *stack = reader->in_trace ? FINDING_ITEM(traces, trace, traces->len - 1)->stack : NULL;
    /* The sanitizer repeats an address for each call that is inlined there. */
    if (stack && location != INDEX_NONE &&
        (stack->len == 0 || g_array_index(stack, uint32_t, stack->len - 1) != location))
        g_array_append_val(stack, location);
}

/* A frame that the sanitizer has symbolized. It keeps its own words, and ends with its place in a
 * module or else starts with its address. */
static bool read_named_frame(struct reader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->named_frame, line, 0, &match))
        return false;
    g_autofree char *module = g_match_info_fetch(match, 1);
    g_autofree char *address = g_match_info_fetch(match, 2);
    add_to_trace(reader, reader->locate(reader->context, *module ? module : NULL,
                                        g_ascii_strtoull(address, NULL, 16)));
    const char *build = strstr(line, " (BuildId: ");
    g_string_append_len(reader->text, line, build ? build - line : -1);
    g_string_append_c(reader->text, '\n');
    return true;
}

/* A line that holds "(module+0xoffset)": a frame of a stack, a summary, or a global variable. */
static bool read_located_line(struct reader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->frame, line, 0, &match))
        return false;
    g_autofree char *start = g_match_info_fetch(match, 1);
    g_autofree char *module = g_match_info_fetch(match, 2);
    g_autofree char *offset = g_match_info_fetch(match, 3);
    const uint32_t location =
        reader->locate(reader->context, module, g_ascii_strtoull(offset, NULL, 16));
    if (strchr(start, '#'))
        add_to_trace(reader, location);
    if (location == INDEX_NONE) {
        g_string_append_printf(reader->text, "%s\n", line);
        return true;
    }
    const guint frames = FINDING_ITEM(reader->finding->locations, location, location)->frames->len;
    for (guint i = 0; i < MAX(frames, 1); i++) {
        g_autofree char *words = frame_words(reader->finding, location, i);
        g_string_append_printf(reader->text, "%s %s\n", start, words);
    }
    return true;
}

/* Go's race detector gives a function on one line, and its place on the next. */
static bool read_go_frame(struct reader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->go_frame, line, 0, &match))
        return false;
    g_string_append_printf(reader->text, "%s\n", line);
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_autofree char *number = g_match_info_fetch(match, 2);
    if (!number) {
        g_free(reader->go_function);
        reader->go_function = g_steal_pointer(&name);
        return true;
    }
    const char *program = "";
    FINDING_EACH (module, module, reader->finding->modules)
        program = go_symbols_exist(module->path) ? module->path : program;
    *FINDING_ADD(FINDING_ADD(reader->finding->locations, location)->frames, frame) =
        go_symbols_frame(program, reader->go_function ? reader->go_function : "?", name,
                         (uint32_t)g_ascii_strtoull(number, NULL, 10));
    add_to_trace(reader, reader->finding->locations->len - 1);
    return true;
}

static void read_problem(struct reader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!reader->finding->sanitizer.problem && g_regex_match(reader->problem, line, 0, &match))
        reader->finding->sanitizer.problem = g_match_info_fetch(match, 1);
}

static void read_line(struct reader *reader, const char *line)
{
    const bool is_summary = g_str_has_prefix(line, "SUMMARY: ");
    read_problem(reader, line);
    reader->first_ended |= is_summary;
    if (read_go_frame(reader, line) || read_named_frame(reader, line) ||
        read_located_line(reader, line))
        return;
    g_string_append_printf(reader->text, "%s\n", line);
    reader->in_trace = false;
    g_autofree char *bare = g_strstrip(g_strdup(line));
    /* A remark such as "==12==Hint: ..." says less than the line before it. */
    if (*bare && !(reader->title && g_str_has_prefix(bare, "==") && !strstr(bare, "ERROR: "))) {
        g_free(reader->title);
        reader->title = g_steal_pointer(&bare);
    }
}

void sanitizer_read(struct finding *finding, const char *report, size_t size,
                    sanitizer_locate *locate, void *context)
{
    g_autoptr(GRegex) frame = g_regex_new(
        "^(\\s*#\\d+|\\s*Location is global(?= '<null>')|SUMMARY: [^(]*[^( ](?: \\([a-z "
        "]+\\))?)[^(]*\\((.+?)\\+0x([0-9a-f]{1,16})\\)",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) problem = g_regex_new("(?|(?:ERROR|WARNING): (\\w+Sanitizer: .+?)(?: on | "
                                            "\\(|:|$)|(runtime error: .+)|WARNING: (DATA RACE))",
                                            G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) named_frame =
        g_regex_new("^\\s*#\\d+ (?|()0x([0-9a-f]{1,16}) in |(?!0x|<null> <null>).* "
                    "\\(([^()]+)\\+0x([0-9a-f]{1,16})\\))",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) go_frame = g_regex_new(
        "^(?|  (\\S.*)\\(\\)| {6}(\\S.*):(\\d+) \\+0x[0-9a-f]+)$", G_REGEX_RAW, 0, NULL);
    struct reader reader = {.finding = finding,
                            .locate = locate,
                            .context = context,
                            .text = g_string_new(NULL),
                            .frame = frame,
                            .named_frame = named_frame,
                            .problem = problem,
                            .go_frame = go_frame};
    size_t done = 0;
    while (done < size && reader.text->len < MOST_BYTES) {
        const char *newline = memchr(report + done, '\n', size - done);
        const size_t length = newline ? (size_t)(newline - report) - done : size - done;
        g_autofree char *line = g_strndup(report + done, MIN(length, LONGEST_LINE));
        read_line(&reader, line);
        done += length + 1;
    }
    if (done < size)
        g_string_append_printf(reader.text, "[%zu more bytes]\n", size - done);
    g_free(reader.title);
    g_free(reader.go_function);
    finding->sanitizer.text = g_string_free(reader.text, false);
}
