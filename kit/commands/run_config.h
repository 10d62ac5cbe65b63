/* A project's options for `jostle run`: lines of NAME = VALUE, with the long options' names. */
#ifndef JOSTLE_RUN_CONFIG_H
#define JOSTLE_RUN_CONFIG_H

#include <glib.h>
#include <stdbool.h>

#define DEFAULT_CONFIG "jostle.conf"

struct config_line {
    unsigned number;
    char *argument; /* as it would stand on the command line, such as "--time=5s" */
};

/* A new array of struct config_line, which frees their texts. `entries` are the known options. An
 * error starts with `name` and the line's number. */
GArray *config_parse(const char *name, const char *text, size_t size, const GOptionEntry *entries,
                     GError **error);

/* The same, from the file at `path`. */
GArray *config_read(const char *path, const GOptionEntry *entries, GError **error);

/* False if a check, or --setup, is among the words twice. They end at "--". */
bool check_given_once(char *const *words, size_t count, GError **error);

#endif
