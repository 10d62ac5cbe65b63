/* What subcommands share. Each defines one `struct command` in command_NAME.c, with COMMAND. */
#ifndef JOSTLE_COMMAND_H
#define JOSTLE_COMMAND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { STATUS_PASSED = 0, STATUS_FAILED = 1, STATUS_ERROR = 125 };

#define JOSTLE_ERROR g_quark_from_static_string("jostle")
enum { ERROR_OTHER, ERROR_INTERRUPTED, ERROR_NEEDS_INPUT, ERROR_NEEDS_FRESH_RUNS };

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

/* Sets `error` to a sentence that gives the cause and the remedy. Returns false. */
G_GNUC_PRINTF(2, 3) bool fail(GError **error, const char *format, ...);

/* Parses the running subcommand's options and handles --help. `operands` gets the other words
 * before "--", and `rest` those after it, or NULL without one. The caller frees both. */
bool command_parse(int argc, char **argv, const GOptionEntry *entries, GStrv *operands, GStrv *rest,
                   GError **error);

/* Reads a duration such as 500ms, 30s or 2h, given for `option`, as nanoseconds. */
bool parse_duration(const char *option, const char *text, uint64_t *nanoseconds, GError **error);

/* Monotonic nanoseconds since the command started. */
uint64_t command_elapsed(void);

/* The signal that asked the command to stop, or 0. Once set, runner_run refuses to run. */
int command_interrupted(void);

/* Forgets that signal, so that the best result so far can be saved. Another is noticed again. */
void command_resume(void);

/* Runs the subcommand that argv names, and returns the exit status. */
int command_main(int argc, char **argv);

/* Prints "jostle: " and a line on standard error, with control characters made visible. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* The absolute path of a file installed with the command, given relative to the prefix, such as
 * "lib/libjostle.so". The caller frees it. */
char *command_installed_path(const char *relative);

#endif
