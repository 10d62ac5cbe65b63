#include "message.h"

#include <stdio.h>
#include <string.h>

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(JOSTLE_ERROR, ERROR_OTHER, format, arguments));
    va_end(arguments);
    return false;
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new("jostle: ");
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(line, "\\x%02x", character);
        else
            g_string_append_unichar(line, character);
    }
    fprintf(stderr, "%s\n", line->str);
}

void say_error(const GError *error)
{
    const char *output = strstr(error->message, ":\n");
    if (!output) {
        say("%s", error->message);
        return;
    }
    say("%.*s:", (int)(output - error->message), error->message);
    g_auto(GStrv) lines = g_strsplit(output + strlen(":\n"), "\n", -1);
    for (char **line = lines; *line; line++)
        say("  %s", g_strdelimit(*line, "\t", ' '));
}
