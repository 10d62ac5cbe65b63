/* jostle bundle: makes one file to attach to a bug report. */
#include "debug/bundle.h"
#include "base/message.h"
#include "base/scratch.h"
#include "base/self.h"
#include "command.h"
#include "debug/trace_contents.h"
#include "explain/code/source.h"
#include "finding/environment.h"
#include "finding/finding.h"
#include "replay/consent.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool keep_variable(struct finding *finding, const char *name, GError **error)
{
    FINDING_EACH (variable, variable, finding->environment) {
        if (!g_str_equal(variable->name, name))
            continue;
        if (!variable->value)
            variable->value = g_strdup(g_getenv(name));
        return variable->value ||
               fail(error, "%s is not set; give it the value that the target had", name);
    }
    return fail(error, "the target had no variable %s when it failed; check the name after --env",
                name);
}

static bool unwritable(const char *output, const char *cause, GError **error)
{
    return fail(error, "cannot write %s: %s; name another file with -o", output, cause);
}

/* Written beside its place and then renamed, so that no half of a bundle is ever left. */
static bool save(const struct bundle *bundle, const char *output, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *partial = g_strconcat(output, ".XXXXXX", NULL);
    const int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return unwritable(output, g_strerror(errno), error);
    g_autofree char *contents = bundle_write(bundle, fd, &problem);
    const off_t size = lseek(fd, 0, SEEK_END);
    if (contents && (fsync(fd) != 0 || rename(partial, output) != 0))
        fail(&problem, "%s", g_strerror(errno));
    close(fd);
    if (problem) {
        unlink(partial);
        return unwritable(output, problem->message, error);
    }
    g_autofree char *size_words = g_format_size((guint64)size);
    fputs(contents, stderr);
    if (!bundle->recording)
        say("the bundle has no rr trace: %s", bundle->why_none);
    say("wrote %s (%s)%s; check the list above before you publish it", output, size_words,
        bundle->recording ? ", with an rr trace that shows the failure" : "");
    return true;
}

static bool check_output(const char *output, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(output);
    if (g_file_test(output, G_FILE_TEST_EXISTS) && !g_file_test(output, G_FILE_TEST_IS_REGULAR))
        return unwritable(output, "it is not a plain file", error);
    if (g_file_test(output, G_FILE_TEST_EXISTS) && !g_str_has_suffix(output, "gz"))
        return unwritable(output, "it exists, and is not named as a bundle is", error);
    return access(folder, W_OK) == 0 || unwritable(output, g_strerror(errno), error);
}

static GStrv kept_names(const struct finding *finding)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->value)
            g_strv_builder_add(names, variable->name);
    return g_strv_builder_end(names);
}

static bool make_bundle(struct finding *finding, const char *output, bool traced,
                        enum trace_may_hold allowed, GError **error)
{
    g_autoptr(scratch_t) folder = scratch_new(error);
    if (!folder)
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(rr_t) rr = traced ? rr_probe(RR_EITHER, &problem) : NULL;
    if (rr && finding->received && !consent_obtain(finding, NULL, error))
        return false;
    if (rr)
        say("recording a replay under rr");
    g_autoptr(recording_t) recording =
        rr ? recording_make(rr, finding, NULL, folder, &problem) : NULL;
    if (self_interrupted())
        return fail(error, "interrupted, so no bundle was written");
    if (recording && !trace_check_contents(finding, recording, allowed, &problem))
        g_clear_pointer(&recording, recording_free);
    /* A complaint may name a file, and an earlier release did not mask paths. */
    g_autoptr(GString) why_none = g_string_new(problem ? problem->message : "--no-trace was given");
    g_auto(GStrv) kept = kept_names(finding);
    environment_redact(why_none, environ, (const char *const *)kept);
    environment_mask_paths(finding, environ, (const char *const *)kept);
    g_free(finding->path);
    finding->path = g_path_get_basename(output);
    const struct bundle bundle = {.finding = finding,
                                  .rr = rr,
                                  .recording = recording,
                                  .why_none = why_none->str,
                                  .folder = folder};
    return save(&bundle, output, error);
}

static int run_bundle(int argc, char **argv, GError **error)
{
    g_autofree char *output = NULL;
    g_auto(GStrv) names = NULL;
    gboolean untraced = false, with_source = false, with_secrets = false;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The file to write", "FILE.tar.gz"},
        {"env", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &names,
         "Put this variable's present value in the bundle; repeatable", "NAME"},
        {"no-trace", 0, 0, G_OPTION_ARG_NONE, &untraced,
         "Leave out the rr trace, which holds the program and what it read", NULL},
        {"with-source", 0, 0, G_OPTION_ARG_NONE, &with_source,
         "Keep the trace even if it holds scripts or other source code", NULL},
        {"with-secrets", 0, 0, G_OPTION_ARG_NONE, &with_secrets,
         "Keep the trace whatever it holds, source code and secrets too", NULL},
        CONSENT_OPTION,
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) rest = NULL;
    if (!command_parse(argc, argv, entries, &paths, &rest, error))
        return STATUS_ERROR;
    if (!paths || !paths[0] || paths[1] || rest || !output) {
        fail(error, "bundle takes one finding and a file to write, as in: jostle bundle "
                    "jostle-out/deadlock-3f9a -o deadlock.tar.gz");
        return STATUS_ERROR;
    }
    g_autoptr(finding_t) finding = finding_load(paths[0], error);
    bool ready = finding && finding_load_timeline(finding, error) && check_output(output, error);
    for (char **name = names; ready && name && *name; name++)
        ready = keep_variable(finding, *name, error);
    if (ready) /* one that 0.1.0 saved holds more */
        source_keep_quoted(finding);
    const enum trace_may_hold allowed = with_secrets  ? TRACE_ANYTHING
                                        : with_source ? TRACE_SOURCE
                                                      : TRACE_PROGRAMS_AND_DATA;
    return ready && make_bundle(finding, output, !untraced, allowed, error) ? STATUS_PASSED
                                                                            : STATUS_ERROR;
}

COMMAND(bundle) = {
    .name = "bundle",
    .usage = "FINDING -o FILE.tar.gz",
    .summary = "Make one file for a bug report, with an rr trace where rr works",
    .examples = "  jostle bundle jostle-out/deadlock-3f9a -o deadlock.tar.gz\n"
                "  jostle bundle jostle-out/exit-77c2 --env POOL_SIZE -o exit.tar.gz\n",
    .run = run_bundle,
};
