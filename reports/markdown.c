/* CommonMark, ready to paste in an issue. */
#include "document.h"

/* The joiner after "@" keeps a forge from notifying whoever has that name. */
static void write_plain(GString *out, const char *piece)
{
    for (; *piece; piece++) {
        if (strchr("\\`*_[]<>&#~|$!", *piece) || (*piece == ':' && piece[1] == '/'))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *piece);
        if (*piece == '@')
            g_string_append(out, "&#8288;");
    }
}

static void write_name(GString *out, const char *piece)
{
    g_string_append_printf(out, "`%s`", piece);
}

static void write_prose(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    document_prose(out, text + strspn(text, " "), write_plain, write_name);
    g_string_append(out, "\n\n");
}

/* The fence is longer than any run of backticks inside it. */
static void write_code(GString *out, const char *code, int indent)
{
    if (!code)
        return;
    size_t longest = 2;
    for (const char *run = code; (run = strchr(run, '`')); run += strspn(run, "`"))
        longest = MAX(longest, strspn(run, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    g_auto(GStrv) lines = g_strsplit(code, "\n", -1);
    g_string_append_printf(out, "%*s%stext\n", indent, "", fence);
    for (char **line = lines; *line; line++)
        g_string_append_printf(out, "%*s%s\n", indent, "", *line);
    g_string_append_printf(out, "%*s%s\n\n", indent, "", fence);
}

static void write_block(GString *out, const struct block *block)
{
    g_autofree char *marker =
        block->kind == BLOCK_SENTENCE ? g_strdup_printf("%u. ", block->number) : NULL;
    const char *before = block->kind == BLOCK_TITLE     ? "## "
                         : block->kind == BLOCK_HEADING ? "### "
                                                        : "";
    if (block->text)
        write_prose(out, marker ? marker : before, block->text);
    write_code(out, block->code, marker ? (int)strlen(marker) : 0);
}

static void write_markdown(GString *out, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        g_autoptr(GArray) blocks = document_new(&report->entries[i], DOCUMENT_BRIEF);
        for (guint j = 0; j < blocks->len; j++)
            write_block(out, &g_array_index(blocks, struct block, j));
    }
    g_string_truncate(out, out->len - (out->len > 0));
}

REPORT_FORMAT(markdown) = {.name = "md", .write = write_markdown};
