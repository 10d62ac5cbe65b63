/* What tests share: paths, a scratch folder, and running the built command.
 *
 * Call these from a test's own thread. Everything returned lives until the test ends, so a test
 * frees nothing. A helper that cannot do its job fails the test. */
#ifndef JOSTLE_TEST_SUPPORT_H
#define JOSTLE_TEST_SUPPORT_H

#include <criterion/criterion.h>
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A NULL-terminated list of strings. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

G_GNUC_PRINTF(1, 2) const char *formatted(const char *format, ...);

/* Absolute paths: built_path("repros/fiber-pool"), source_path("README.md"), and
 * target_path("NAME") for the program built from tests/targets/NAME.c. */
const char *built_path(const char *relative);
const char *source_path(const char *relative);
const char *target_path(const char *name);

/* In the test's own folder, where commands run. "." is the folder itself. */
const char *scratch_path(const char *relative);

/* `path` is absolute or relative to the scratch folder. Writing makes missing folders, and returns
 * the absolute path; text that starts with "#!" becomes executable. */
const char *write_text(const char *path, const char *text);
const char *read_text(const char *path);
bool file_exists(const char *path);

struct invocation {
    const char *const *argv;
    const char *const *env; /* "NAME=VALUE" sets and "NAME" unsets; may be NULL */
    const char *input;      /* piped to standard input; NULL for /dev/null */
    const char *directory;  /* NULL for the scratch folder */
    unsigned seconds;       /* until SIGALRM ends it; 0 for 120 */
    bool unprivileged; /* if the test runs as root, run as nobody, who gets the scratch folder */
};

struct outcome {
    int status; /* the exit status, or 128 plus the signal */
    const char *out;
    const char *err;
    json_t *result;          /* standard output, if it is a JSON object; else NULL */
    const char *description; /* the command and all of the above, for an assertion's message */
};

/* Runs a command to its end, with the built jostle first on PATH, and with TMPDIR and
 * XDG_CACHE_HOME set to "tmp" and "cache" in the scratch folder. */
const struct outcome *invoke(const struct invocation *invocation);

/* INVOKE(.argv = WORDS("jostle", "run", "--", "cat"), .input = "text") */
#define INVOKE(...) invoke(&(const struct invocation){__VA_ARGS__})
#define RUN(...) INVOKE(.argv = WORDS(__VA_ARGS__))
#define JOSTLE(...) RUN("jostle", __VA_ARGS__)
#define SHELL(script) RUN("sh", "-ec", script)

/* Sets a variable for every later command of this test. */
void set_variable(const char *name, const char *value);

/* Skips the test where this user may not make the namespaces that isolation needs. */
void require_namespaces(void);

/* For tests/runtimes: from here on, "ruby" is Ruby 4, with the async and io-event gems. */
void use_ruby4(void);

/* Opens a copy of tests/browser/DRIVER in Chromium, in the "light" or "dark" scheme, and returns
 * what it logged. Skips the test where there is no Chromium. */
const char *browse(const char *driver, const char *scheme);

/* A member of the result object, which must have it. */
const char *result_string(const struct outcome *outcome, const char *key);
int64_t result_integer(const struct outcome *outcome, const char *key);

void assert_status(const struct outcome *outcome, int status);
void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);

/* Exit status 125, and standard error has `part`. */
void assert_refused(const struct outcome *outcome, const char *part);

/* `jostle run --json --jobs 1 --seed 1 ARGUMENTS`; the arguments may give other jobs or a seed. */
const struct outcome *search_with(const char *const *arguments);
#define SEARCH(...) search_with(WORDS(__VA_ARGS__))

/* Each runs SEARCH on its arguments and returns the outcome. A NULL kind accepts any.
 *     assert_replays(finding_of(assert_found("deadlock", "--runs", "50", "--", program)), 20);
 *     assert_passes("--runs", "500", "--", fixed_program); */
#define assert_found(kind, ...) require_failure(SEARCH(__VA_ARGS__), kind)
#define assert_passes(...) require_pass(SEARCH(__VA_ARGS__))
const struct outcome *require_failure(const struct outcome *outcome, const char *kind);
const struct outcome *require_pass(const struct outcome *outcome);

/* The absolute path of the finding that a search in the scratch folder saved. */
const char *finding_of(const struct outcome *outcome);

/* Each of `times` replays fails in the saved way. */
void assert_replays(const char *finding, unsigned times);

#endif
