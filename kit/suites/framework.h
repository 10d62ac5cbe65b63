/* What jostle knows of a test runner, such as GoogleTest or pytest. The code calls it a framework,
 * because a runner here is what starts runs. Each is one file in frameworks/. */
#ifndef JOSTLE_FRAMEWORK_H
#define JOSTLE_FRAMEWORK_H

#include "workbench.h"

enum progress {
    PROGRESS_NONE,
    PROGRESS_STARTED,
    PROGRESS_UNSETTLED, /* it has ended, but its fixtures or its process have not */
    PROGRESS_PASSED,
    PROGRESS_SKIPPED,
    PROGRESS_FAILED,
    PROGRESS_SEARCHABLE, /* it passed with one thread, and yet has fibers to reorder */
    PROGRESS_FINALIZES   /* it passed with one thread, and left finalizers to run */
};

struct framework {
    const char *name;
    /* It is known by the name of its command, or by any of these texts in its executable. */
    const char *command;
    const char *const *other_commands; /* may be NULL */
    const char *const *marks;

    /* Adds the program's tests, or the programs that it leads to and theirs. For the main thread.
     */
    bool (*list)(struct workbench *bench, struct program *program, GError **error);

    /* The command that runs only the named tests; with `reporting`, one at a time and in a way that
     * read_line understands. NULL if the program's own command does. */
    GStrv (*select)(const struct program *program, const char *const *names, bool reporting);

    /* What a line of output says, and of which test: without `name`, of the one that is running.
     * NULL if several tests cannot be followed through one run. The caller frees the name. */
    enum progress (*read_line)(const char *line, char **name);

    /* Text in the output of a test that was run alone, and skipped itself; or NULL. */
    const char *skip_mark;

    bool starts_workers; /* a process for each test, with which it talks through a file */
    /* Loading is most of a run, and each test needs a snapshot of its own to save it. */
    bool loads_slowly;
    bool starts_threads; /* its first thread starts another for each test */
    guint batch_limit;   /* the most names that `select` should get, if it has a limit of its own */
};

extern const struct framework cargo_framework, catch2_v2_framework, catch2_v3_framework,
    criterion_framework, ctest_framework, go_framework, go_testing_framework, googletest_framework,
    junit_framework, libtest_framework, script_framework, shell_framework;

/* Finds the tests that the user's command would run. */
bool frameworks_discover(struct workbench *bench, GError **error);

/* For frameworks that lead to other programs. */

/* The framework whose mark is in the program's executable, or NULL. Sets program->executable. */
const struct framework *framework_of_executable(struct program *program);

/* Makes the program's whole command one test. */
void program_add_as_test(struct suite *suite, struct program *program, const char *name);

/* For the others. */

/* Whether the text is anywhere in the program's executable. */
bool program_holds(const struct program *program, const char *text);

/* Arms no memory sites in what this --sites pattern names, unless the user's own patterns do. */
void program_spare(struct program *program, const char *pattern);

/* How to read a runner's command line. An option that is no flag, and has no value attached, takes
 * the next word. */
struct grammar {
    const char *const *flags;
    const char *const *dropped; /* options that `select` gives itself, or that name a report file */
    bool drops_operands;        /* they choose tests */
};

/* A new builder that holds the program's command, without what the grammar drops. */
GStrvBuilder *command_without(const struct program *program, const struct grammar *grammar);

/* The value of the last such option in the program's command, or NULL. */
const char *command_option(const struct program *program, const char *option);

/* Runs `command` once in the program's place, and returns the lines of its output. With
 * `must_pass`, a run that fails is an error. */
GStrv listing_lines(struct workbench *bench, struct program *program, GStrvBuilder *command,
                    bool must_pass, GError **error);

/* Sets an error that says why a program's tests are not known, with the end of its output. */
bool listing_failed(const struct program *program, const char *why, const char *output,
                    GError **error);

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
