/* Rust's test harness, in a binary that `cargo test` or `rustc --test` built. A test's name is its
 * path, such as tests::adds. */
#include "suites/framework.h"

#define FLAGS                                                                                  \
    TEXTS("--ignored", "--include-ignored", "--exact", "--nocapture", "--no-capture", "-q",    \
          "--quiet", "--show-output", "--test", "--bench", "--list", "--exclude-should-panic", \
          "--force-run-in-process", "--report-time", "--ensure-time", "--shuffle", "--fail-fast")
#define REPORT_OPTIONS "--list", "-q", "--quiet", "--format", "--color", "--logfile"

static const struct grammar listing = {.flags = FLAGS, .dropped = TEXTS(REPORT_OPTIONS)};
static const struct grammar selecting = {
    .flags = FLAGS,
    .dropped = TEXTS(REPORT_OPTIONS, "--exact", "--skip", "--test-threads", "--report-time"),
    .drops_operands = true};

/* The harness and the standard library have hundreds of conflicts of their own, which would come
 * before a test's. Where the crates' symbols are in the older style, the newer ones are those of
 * the code that came with the compiler, and no test's code is inlined there. */
static void spare_harness(struct program *program)
{
    program_spare(program, "*:_ZN4test*");
    if (program_holds(program, "_ZN4core3ops8function6FnOnce9call_once") &&
        !program_holds(program, "_ZN4test16test_main_static"))
        program_spare(program, "*:_R*");
}

static bool list(struct workbench *bench, struct program *program, GError **error)
{
    spare_harness(program);
    g_autoptr(GStrvBuilder) command = command_without(program, &listing);
    g_strv_builder_add(command, "--list");
    g_auto(GStrv) lines = listing_lines(bench, program, command, true, error);
    for (char **line = lines; line && *line; line++) {
        if (g_str_has_suffix(*line, ": test") || g_str_has_suffix(*line, ": benchmark")) {
            *strrchr(*line, ':') = '\0';
            suite_add_test(bench->suite, program, *line);
        }
    }
    return lines;
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    (void)reporting;
    g_autoptr(GStrvBuilder) command = command_without(program, &selecting);
    g_strv_builder_add_many(command, "--test-threads=1", "--exact", NULL);
    g_strv_builder_addv(command, (const char **)names);
    return g_strv_builder_end(command);
}

/* "test NAME ... " comes before a test, and its result after whatever it prints. */
static enum progress read_line(const char *line, char **name)
{
    const char *dots = g_str_has_prefix(line, "test ") ? strstr(line, " ... ") : NULL;
    const char *result = dots ? dots + strlen(" ... ") : line;
    if (dots) {
        const char *start = line + strlen("test ");
        *name = g_strndup(start, strcspn(start, " "));
    }
    if (g_str_equal(result, "ok"))
        return PROGRESS_PASSED;
    if (g_str_equal(result, "FAILED"))
        return PROGRESS_FAILED;
    if (!dots)
        return PROGRESS_NONE;
    return g_str_equal(result, "ignored") || g_str_has_prefix(result, "ignored, ")
               ? PROGRESS_SKIPPED
               : PROGRESS_STARTED;
}

const struct framework libtest_framework = {
    .name = "Rust's test harness",
    .marks = TEXTS("RUST_TEST_THREADS"),
    .list = list,
    .select = select_tests,
    .read_line = read_line,
    .starts_threads = true,
};
