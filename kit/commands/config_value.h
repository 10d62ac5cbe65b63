/* What a value in an options file means, given how people quote and comment theirs. */
#ifndef JOSTLE_CONFIG_VALUE_H
#define JOSTLE_CONFIG_VALUE_H

#include <glib.h>

enum value_kind {
    VALUE_PLAIN,   /* a number, a name or a path */
    VALUE_COMMAND, /* for a shell, which has quotes and comments of its own */
    VALUE_PATTERN  /* any character may be meant, and one that is misread would never match */
};

/* The value that `text`, all that follows the equals sign, stands for. NULL if that is in doubt.
 * The caller frees it. */
char *config_value(const char *text, enum value_kind kind, GError **error);

#endif
