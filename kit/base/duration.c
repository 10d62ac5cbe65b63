#include "duration.h"

#include "message.h"

bool parse_duration(const char *option, const char *text, uint64_t *nanoseconds, GError **error)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    char *unit = NULL;
    const double number = g_ascii_strtod(text, &unit);
    const bool is_number = unit != text && strspn(text, "0123456789.") == (size_t)(unit - text);
    unit += strspn(unit, " ");
    for (size_t i = 0; is_number && i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(unit, units[i].name) == 0 && number * units[i].nanoseconds < 4e18) {
            *nanoseconds = (uint64_t)(number * units[i].nanoseconds);
            return true;
        }
    }
    return fail(error, "'%s' is not a duration for %s; write one such as 500ms, 30s or 2h", text,
                option);
}

char *duration_words(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(number, sizeof number, value < 999 ? "%.3g" : "%.0f", value);
    return g_strdup_printf("%s %s", number, units[unit]);
}
