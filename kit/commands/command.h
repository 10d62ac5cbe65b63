/* What subcommands share. Each defines one `struct command` in NAME.c, with COMMAND. */
#ifndef JOSTLE_COMMAND_H
#define JOSTLE_COMMAND_H

#include "record/verdict.h"

#include <glib.h>
#include <stdbool.h>

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    const char *examples;
    /* argv[0] is the name. Returns the exit status. If it sets `error`, main reports that, as a
     * result object too under --json, and exits with 125 or 128 plus the signal. */
    int (*run)(int argc, char **argv, GError **error);
};

#define COMMAND(id)                                                                             \
    static const struct command id;                                                             \
    __attribute__((                                                                             \
        used, section("jostle_commands"))) static const struct command *const id##_entry = &id; \
    static const struct command id

/* Parses the running subcommand's options and handles --help. `operands` gets the other words
 * before "--", and `rest` those after it, or NULL without one. The caller frees both. */
bool command_parse(int argc, char **argv, const GOptionEntry *entries, GStrv *operands, GStrv *rest,
                   GError **error);

/* Runs the subcommand that argv names, and returns the exit status. */
int command_main(int argc, char **argv);

#endif
