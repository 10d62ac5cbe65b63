/* The failing and the passing order, side by side. */
#include "base/quote.h"
#include "finding/words.h"
#include "html.h"

enum { LANES = 4 }; /* threads are told apart by this many colours and indents */

static unsigned lane_of(const struct finding *finding, uint32_t thread)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    FINDING_EACH (moment, moment, finding->contrast.moments)
        if (moment->thread < thread)
            g_hash_table_add(earlier, GUINT_TO_POINTER(moment->thread));
    return g_hash_table_size(earlier) % LANES;
}

static void write_text(GString *out, const char *text)
{
    g_autofree char *safe = printable_text(text);
    html_prose(out, safe);
}

static void write_moment(GString *out, const struct finding *finding,
                         const struct finding_moment *moment, const char *text, bool happens)
{
    const struct finding_frame *frame = location_frame(finding, moment->location);
    const char *line =
        frame && happens ? finding_source_line(finding, frame->file, frame->line) : NULL;
    g_string_append_printf(out, "<li class=\"lane%u%s%s\"><p>%s<b>",
                           lane_of(finding, moment->thread), moment->decides ? " decides" : "",
                           happens ? "" : " absent", happens ? "" : "Not in this run: ");
    if (moment->thread != INDEX_NONE)
        g_string_append_printf(out, "T%u", finding_thread_number(finding, moment->thread));
    g_string_append(out, "</b> ");
    write_text(out, text);
    g_string_append(out, "</p>");
    if (line) {
        g_autofree char *safe = printable_text(line + strspn(line, " \t"));
        html_element(out, "pre", safe);
    }
    g_string_append(out, "</li>\n");
}

static int in_passing_order(const void *left, const void *right)
{
    /* Those that the run never comes to have 0, and go last. */
    const uint32_t a = (*(const struct finding_moment *const *)left)->passing_order - 1;
    const uint32_t b = (*(const struct finding_moment *const *)right)->passing_order - 1;
    return (a > b) - (a < b);
}

void html_contrast(GString *out, const struct finding *finding)
{
    const struct finding_contrast *contrast = &finding->contrast;
    if (!contrast->change)
        return;
    g_autoptr(GPtrArray) passing = g_ptr_array_new();
    g_string_append(out, "<h2>Two orders</h2>\n<div class=\"contrast\">\n<section "
                         "class=\"fails\"><h3>This run fails</h3><ol>\n");
    FINDING_EACH (moment, moment, contrast->moments) {
        write_moment(out, finding, moment, moment->text, !moment->unreached);
        g_ptr_array_add(passing, moment);
    }
    g_autofree char *title = title_words(finding);
    g_string_append(out, "</ol><p class=\"outcome\">Ends in: ");
    write_text(out, title);
    g_string_append(out, "</p></section>\n<section class=\"passes\"><h3>It passes ");
    write_text(out, contrast->change);
    g_string_append(out, "</h3><ol>\n");
    g_ptr_array_sort(passing, in_passing_order);
    for (guint i = 0; i < passing->len; i++) {
        const struct finding_moment *moment = passing->pdata[i];
        write_moment(out, finding, moment,
                     moment->passing_text ? moment->passing_text : moment->text,
                     moment->passing_order > 0);
    }
    g_string_append(out, "</ol><p class=\"outcome\">Ends well</p></section>\n</div>\n");
}
