/* jostle run: searches for a failure, and saves it. */
#include "base/message.h"
#include "base/self.h"
#include "command.h"
#include "run_options.h"
#include "suites/go_tool.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 64 << 20, INPUT_PATIENCE_MILLISECONDS = 1000 };

static bool await_input(bool *said, GError **error)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (!self_interrupted() && poll(&input, 1, INPUT_PATIENCE_MILLISECONDS) <= 0) {
        if (!*said && !self_interrupted())
            say("waiting for the end of standard input, which the target reads; if it needs none, "
                "add </dev/null");
        *said = true;
    }
    return !self_interrupted() || fail(error, "interrupted");
}

static bool read_input(struct target *target, GError **error)
{
    g_autoptr(GByteArray) input = g_byte_array_new();
    guint8 buffer[1 << 16];
    bool said = false;
    for (ssize_t length = 1; length != 0;) {
        if (!await_input(&said, error))
            return false;
        length = read(STDIN_FILENO, buffer, sizeof buffer);
        if (length < 0)
            return fail(error, "cannot read standard input (%s); redirect it from /dev/null",
                        g_strerror(errno));
        if (input->len + (size_t)length > MAX_INPUT_BYTES)
            return fail(error, "standard input is longer than %d MB; have the target read a file",
                        MAX_INPUT_BYTES >> 20);
        g_byte_array_append(input, buffer, (guint)length);
    }
    target->input_pending = false;
    if (input->len)
        target->input = g_byte_array_free_to_bytes(g_steal_pointer(&input));
    return true;
}

/* Input is read only if the target reads it: a pipe that was merely inherited may never end, and
 * may hold the rest of a script. */
static bool has_input(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode) &&
           !S_ISDIR(status.st_mode);
}

static int run_trial(const struct run_options *options, GError **error)
{
    const struct trial_settings settings = run_options_trial(options);
    g_autoptr(trial_t) trial = trial_new(&settings, error);
    if (!trial || !trial_continue(trial, options->budget, error))
        return STATUS_ERROR;
    trial_print_summary(trial);
    if (options->json) {
        json_auto_t *result = trial_json(trial);
        json_dumpf(result, stdout, JSON_REAL_PRECISION(7));
        putchar('\n');
    }
    return verdict_status(trial_outcome(trial).verdict);
}

static int search(const struct run_options *options, GError **error)
{
    options->target->input_pending = has_input();
    say("searching with seed %" PRIu64, options->hunt.search.seed);
    const int status = run_trial(options, error);
    if (!g_error_matches(*error, JOSTLE_ERROR, ERROR_NEEDS_INPUT))
        return status;
    g_clear_error(error);
    return read_input(options->target, error) ? run_trial(options, error) : STATUS_ERROR;
}

static int run_search(int argc, char **argv, GError **error)
{
    struct run_options options = {0};
    int status = STATUS_ERROR;
    if (run_options_parse(&options, argc, argv, error) && run_options_check_out(&options, error) &&
        go_tool_resolve(options.target, error))
        status = search(&options, error);
    run_options_clear(&options);
    return status;
}

COMMAND(run) = {
    .name = "run",
    .usage = "-- COMMAND...",
    .summary = "Run until it fails or the budget ends; confirm, shrink and save the failure",
    .examples = "  jostle run -- ./program\n"
                "  jostle run --time 10m --inject all -- make test\n"
                "  jostle run --inject finalizer:hook=block_hook,call=run_finalizers -- ./server\n",
    .run = run_search,
};
