/* jostle run: searches for a failure, and saves it. */
#include "base/message.h"
#include "base/self.h"
#include "command.h"
#include "replay/conclude.h"
#include "replay/match.h"
#include "run_options.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 64 << 20, INPUT_PATIENCE_MILLISECONDS = 1000 };

struct session {
    struct run_options options;
    GPtrArray *findings;
    GPtrArray *folders;
    uint64_t earlier_runs; /* of regression schedules */
    struct hunt *hunt;     /* NULL if one of those ended the search */
};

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

static bool check_out(const char *out, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(out, NULL);
    while (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autofree char *child = path;
        path = g_path_get_dirname(child);
    }
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *probe = g_build_filename(path, ".jostle-XXXXXX", NULL);
    /* Even root cannot write everywhere that access() says it can. */
    if (*out && is_folder && g_mkdtemp(probe) && rmdir(probe) == 0)
        return true;
    return fail(error, "cannot save findings in '%s' (%s); choose a writable folder with --out",
                out,
                g_strerror(!*out       ? ENOENT
                           : is_folder ? errno
                                       : ENOTDIR));
}

static bool on_failure(const struct sighting *sighting, void *data, GError **error)
{
    struct session *session = data;
    const struct run_options *options = &session->options;
    const struct conclusion_settings settings = {options->target, options->out,
                                                 (const char *const *)options->keep_env,
                                                 options->hunt.search.seed, options->shrink_time};
    for (guint i = 0; i < session->findings->len; i++)
        if (finding_failure(session->findings->pdata[i]).cause == sighting->result->failure.cause)
            return true;
    struct sighting counted = *sighting;
    counted.runs += session->earlier_runs;
    char *folder = NULL;
    struct finding *finding = conclude(&counted, &settings, &folder, error);
    if (!finding)
        return false;
    g_ptr_array_add(session->findings, finding);
    g_ptr_array_add(session->folders, folder);

    return true;
}

static bool replay_and_hunt(struct session *session, GError **error)
{
    const struct run_options *options = &session->options;
    uint64_t runs = 0;
    session->earlier_runs = 0;
    if (options->regressions && !finding_replay_regressions(options->regressions, options->target,
                                                            &options->hunt, &runs, error))
        return false;
    session->earlier_runs = runs;
    if (session->findings->len > 0 && !options->hunt.keep_going)
        return true;
    session->hunt = hunt_run(options->target, &options->hunt, error);
    return session->hunt;
}

static bool search(struct session *session, GError **error)
{
    struct run_options *options = &session->options;
    options->hunt.on_failure = on_failure;
    options->hunt.data = session;
    options->target->input_pending = has_input();
    say("searching with seed %" PRIu64, options->hunt.search.seed);
    if (replay_and_hunt(session, error))
        return true;
    if (!g_error_matches(*error, JOSTLE_ERROR, ERROR_NEEDS_INPUT))
        return false;
    g_clear_error(error);
    return read_input(options->target, error) && replay_and_hunt(session, error);
}

static void record_rates(const struct session *session, const struct hunt *hunt)
{
    const uint64_t runs = hunt_runs(hunt);
    say("%u distinct failure%s in %" PRIu64 " runs:", session->findings->len,
        session->findings->len == 1 ? "" : "s", runs);
    for (guint i = 0; i < session->findings->len; i++) {
        struct finding *finding = session->findings->pdata[i];
        const uint64_t times = hunt_times_seen(hunt, finding->failure.cause);
        finding->history.times_seen = times;
        finding->history.runs_seen = runs;
        finding_update(finding, session->folders->pdata[i], NULL);
        say("  %8" PRIu64 "  %6.2f%%  %s", times, 100.0 * (double)times / (double)runs,
            (const char *)session->folders->pdata[i]);
    }
}

static json_t *describe_finding(const struct session *session, guint index)
{
    const struct finding *finding = session->findings->pdata[index];
    g_autofree char *folder = g_utf8_make_valid(session->folders->pdata[index], -1);
    return json_pack("{sssIsfsssI}", "kind", failure_kind_name(finding->failure.kind), "runs",
                     (json_int_t)finding->history.runs, "seconds", finding->history.seconds,
                     "finding", folder, "interventions", (json_int_t)finding->schedule->len);
}

static void print_json(const struct session *session, const struct hunt *hunt)
{
    const bool failed = session->findings->len > 0;
    json_auto_t *result = json_pack("{ss}", "verdict", failed ? "failed" : "passed");
    json_object_update_new(result, failed ? describe_finding(session, 0)
                                          : json_pack("{sIsf}", "runs", (json_int_t)hunt_runs(hunt),
                                                      "seconds", hunt_seconds(hunt)));
    if (failed && session->options.hunt.keep_going) {
        json_t *all = json_array();
        for (guint i = 0; i < session->findings->len; i++) {
            const struct finding *finding = session->findings->pdata[i];
            json_t *one = describe_finding(session, i);
            json_object_set_new(one, "count",
                                json_integer((json_int_t)finding->history.times_seen));
            json_array_append_new(all, one);
        }
        json_object_set_new(result, "failures", all);
        json_object_set_new(result, "total_runs", json_integer((json_int_t)hunt_runs(hunt)));
    }
    json_dumpf(result, stdout, JSON_REAL_PRECISION(7));
    putchar('\n');
}

static int finish(const struct session *session, const struct hunt *hunt)
{
    const struct run_options *options = &session->options;
    const bool failed = session->findings->len > 0;
    if (!failed)
        say("passed %" PRIu64 " run%s in %.2f s", hunt_runs(hunt), hunt_runs(hunt) == 1 ? "" : "s",
            hunt_seconds(hunt));
    else if (options->hunt.keep_going)
        record_rates(session, hunt);
    if (!failed || options->hunt.keep_going)
        hunt_print_summary(hunt);
    uint64_t ignored = 0;
    for (guint i = 0; hunt && i < options->ignored->len; i++)
        ignored += hunt_times_seen(hunt, g_array_index(options->ignored, uint64_t, i));
    if (ignored)
        say("  ignored: %" PRIu64 " failing run%s", ignored, ignored == 1 ? "" : "s");
    if (options->json)
        print_json(session, hunt);
    return failed ? STATUS_FAILED : STATUS_PASSED;
}

static int run_search(int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    struct session session = {.findings = findings, .folders = folders};
    int status = STATUS_ERROR;
    if (run_options_parse(&session.options, argc, argv, error) &&
        check_out(session.options.out, error) && search(&session, error))
        status = finish(&session, session.hunt);
    g_clear_pointer(&session.hunt, hunt_free);
    run_options_clear(&session.options);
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
