/* Errors, and what the command tells its user on standard error. Any thread may call these. */
#ifndef JOSTLE_MESSAGE_H
#define JOSTLE_MESSAGE_H

#include <glib.h>
#include <stdbool.h>

#define JOSTLE_ERROR g_quark_from_static_string("jostle")
enum {
    ERROR_OTHER,
    ERROR_INTERRUPTED,
    ERROR_NEEDS_INPUT,
    ERROR_NEEDS_FRESH_RUNS,
    ERROR_UNCONFIRMED
};

/* Sets `error` to a sentence that gives the cause and the remedy. Returns false. */
G_GNUC_PRINTF(2, 3) bool fail(GError **error, const char *format, ...);

/* Prints "jostle: " and a line on standard error, with control characters made visible. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* Says its message. What follows a colon and a line break is a program's output, and is said line
 * by line. */
void say_error(const GError *error);

#endif
