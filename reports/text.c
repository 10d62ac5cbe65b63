/* For a terminal or a log. */
#include "document.h"

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define DIM "\033[2m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

enum { INDENT = 2, SENTENCE_INDENT = 5, CODE_INDENT = 2 };

static unsigned columns_of(const char *text)
{
    unsigned columns = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        const gunichar c = g_utf8_get_char(text);
        columns += g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
    }
    return columns;
}

/* Breaks `text`, which starts in column `indent`, at spaces. */
static char *wrapped(const char *text, unsigned indent, unsigned width)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    GString *out = g_string_new(NULL);
    unsigned column = indent;
    for (guint i = 0; words[i]; i++) {
        const unsigned length = columns_of(words[i]);
        if (i > 0 && width && column + 1 + length > width) {
            g_string_append_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (i > 0) {
            g_string_append_c(out, ' ');
            column++;
        }
        g_string_append(out, words[i]);
        column += length;
    }
    return g_string_free(out, false);
}

static void write_plain(GString *out, const char *piece)
{
    g_string_append(out, piece);
}

static void write_name(GString *out, const char *piece)
{
    g_string_append_printf(out, CYAN "`%s`" PLAIN, piece);
}

/* `style` is NULL for prose, in which only the names stand out. */
static void write_line(GString *out, const struct report *report, const char *text, unsigned indent,
                       const char *style)
{
    g_autofree char *lines = wrapped(text, indent, report->width);
    if (!report->colour)
        g_string_append(out, lines);
    else if (style)
        g_string_append_printf(out, "%s%s" PLAIN, style, lines);
    else
        document_prose(out, lines, write_plain, write_name);
    g_string_append_c(out, '\n');
}

static void write_code(GString *out, const char *code, unsigned indent, const char *style)
{
    g_auto(GStrv) lines = g_strsplit(code ? code : "", "\n", -1);
    for (char **line = lines; *line; line++)
        g_string_append_printf(out, "%*s%s%s%s\n", **line ? (int)indent : 0, "", style ? style : "",
                               *line, style ? PLAIN : "");
}

static void write_block(GString *out, const struct report *report, const struct block *block)
{
    const char *dim = report->colour ? DIM : NULL;
    switch (block->kind) {
    case BLOCK_TITLE:
        write_line(out, report, block->text, 0, RED);
        break;
    case BLOCK_PARAGRAPH:
        write_line(out, report, block->text, 0, NULL);
        break;
    case BLOCK_SENTENCE:
        g_string_append_printf(out, "%*u. ", SENTENCE_INDENT - 2, block->number);
        write_line(out, report, block->text, SENTENCE_INDENT, NULL);
        write_code(out, block->code, SENTENCE_INDENT + CODE_INDENT, dim);
        break;
    case BLOCK_HEADING:
        write_line(out, report, block->text, 0, BOLD);
        break;
    case BLOCK_LISTING:
        if (block->text) {
            g_string_append_printf(out, "%*s", INDENT, "");
            write_line(out, report, block->text, INDENT, NULL);
        }
        write_code(out, block->code, INDENT + CODE_INDENT, block->text ? dim : NULL);
        break;
    case BLOCK_COMMAND:
        write_line(out, report, block->text, 0, BOLD);
        write_code(out, block->code, INDENT, NULL);
        break;
    }
}

static bool starts_section(const struct block *block)
{
    if (block->kind == BLOCK_PARAGRAPH)
        return block[-1].kind != BLOCK_TITLE;
    return block->kind == BLOCK_SENTENCE ? block->number == 1 : block->kind != BLOCK_LISTING;
}

static void write_text(GString *out, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        g_autoptr(GArray) blocks =
            document_new(&report->entries[i], report->story_only ? DOCUMENT_STORY : DOCUMENT_BRIEF);
        for (guint j = 0; j < blocks->len; j++) {
            const struct block *block = &g_array_index(blocks, struct block, j);
            if ((i > 0 || j > 0) && starts_section(block))
                g_string_append_c(out, '\n');
            write_block(out, report, block);
        }
    }
}

REPORT_FORMAT(text) = {.name = "text", .write = write_text};
