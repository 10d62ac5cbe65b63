/* Keeps the target's bytes harmless in a terminal, a report or a shell command. The caller frees
 * each `char *`. */
#ifndef JOSTLE_QUOTE_H
#define JOSTLE_QUOTE_H

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* Valid UTF-8 in which any control character but newline and tab is spelled out, as in \x1b. */
char *printable(const char *text, size_t size);
char *printable_text(const char *text);

/* The same as a new JSON string. Frees `text`. */
json_t *printable_json(char *text);

/* One word of a shell command, on one line. */
char *shell_word(const char *word);
char *shell_command(char *const *words);

/* "s" unless `count` is 1. */
const char *plural(uint64_t count);

#endif
