/* Suggests function names for one that was not found. */
#include "binary.h"

enum { MAX_COMPARED = 128 };

struct suggestion {
    const char *name;
    size_t distance;
};

/* Levenshtein's distance between the names' first MAX_COMPARED bytes, ignoring case. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t row[MAX_COMPARED + 1];
    const size_t length = strnlen(to, MAX_COMPARED);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; i < MAX_COMPARED && from[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < length; j++) {
            const size_t changed = diagonal + (g_ascii_tolower(from[i]) != g_ascii_tolower(to[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(changed, MIN(row[j], diagonal) + 1);
        }
    }
    return row[length];
}

static gint compare_suggestions(gconstpointer a, gconstpointer b)
{
    const struct suggestion *left = a;
    const struct suggestion *right = b;
    if (left->distance != right->distance)
        return left->distance > right->distance ? 1 : -1;
    return strcmp(left->name, right->name);
}

static void suggest_from(const struct symbol_table *table, const char *wanted, GArray *suggestions)
{
    const size_t tolerance = strlen(wanted) / 2 + 1;
    for (size_t i = 0; i < table->count; i++) {
        if (!symbol_is_function(table, i))
            continue;
        struct suggestion suggestion = {symbol_name(table, i), 0};
        suggestion.distance = edit_distance(wanted, suggestion.name);
        /* A mangled or prefixed form of the name is as good as a slip of two letters. */
        if (strstr(suggestion.name, wanted))
            suggestion.distance = MIN(suggestion.distance, 2);
        if (suggestion.distance <= tolerance)
            g_array_append_val(suggestions, suggestion);
    }
}

GStrv sites_similar_symbols(const char *name, size_t limit)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    g_autoptr(GArray) suggestions = g_array_new(FALSE, FALSE, sizeof(struct suggestion));
    for (size_t i = 0; i < binaries->len; i++) {
        const struct binary *binary = g_ptr_array_index(binaries, i);
        for (size_t table = 0; table < SYMBOL_TABLES; table++)
            suggest_from(&binary->image.tables[table], name, suggestions);
    }
    g_array_sort(suggestions, compare_suggestions);
    GStrv names = g_new0(char *, MIN(limit, suggestions->len) + 1);
    for (size_t i = 0, count = 0; i < suggestions->len && count < limit; i++) {
        const char *next = g_array_index(suggestions, struct suggestion, i).name;
        if (count == 0 || strcmp(names[count - 1], next) != 0)
            names[count++] = g_strdup(next);
    }
    return names;
}
