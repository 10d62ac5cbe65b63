#include "inner_blocks.h"

#include "finding/words.h"

/* What opens a block after the assignment, or NULL if the function is no block. */
static const char *opener_for(const char *function)
{
    if (g_str_has_prefix(function, "block "))
        return "\\{|\\bdo\\b";
    if (g_str_equal(function, "<lambda>"))
        return "\\blambda\\b";
    return g_str_equal(function, "<genexpr>") || g_str_has_suffix(function, "comp>") ? "\\bfor\\b"
                                                                                     : NULL;
}

/* A longer block that has this line among its own looks the same, and loses a true assignment. */
static bool is_outside_block(const struct finding *finding, uint32_t location, const char *name)
{
    const struct finding_frame *frame = location_frame(finding, location);
    const char *opener = frame && frame->function ? opener_for(frame->function) : NULL;
    const char *line = opener ? finding_source_line(finding, frame->file, frame->line) : NULL;
    if (!line || !*name)
        return false;
    g_autofree char *quoted = g_regex_escape_string(name, -1);
    g_autofree char *pattern =
        g_strdup_printf("^\\s*%s\\s*[-+*|&]*=(?!=).*?(?:%s)(?!.*(?<![\\w@$])%s\\s*[-+*|&]*=(?!=))",
                        quoted, opener, quoted);
    return g_regex_match_simple(pattern, line, G_REGEX_RAW, 0);
}

void inner_blocks_drop_assignments(struct finding *finding, const struct callers *callers)
{
    g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
    FINDING_EACH (event, event, finding->events) {
        if (event->operation != OP_MAY_WRITE)
            continue;
        void *key = (void *)((uint64_t)event->location << 32 | event->detail.name), *verdict;
        if (!g_hash_table_lookup_extended(verdicts, key, NULL, &verdict)) {
            verdict = GUINT_TO_POINTER(is_outside_block(finding, event->location,
                                                        callers_text(callers, event->detail.name)));
            g_hash_table_insert(verdicts, key, verdict);
        }
        event->is_internal |= verdict != NULL;
    }
}
