#include "rr.h"

#include "base/message.h"
#include "base/scratch.h"
#include "base/tool.h"

#define FORK "rr.soft (github.com/sidkshatriya/rr.soft)"
#define SOFTWARE_OPTION "--software-counters"

enum { PROBE_SECONDS = 60 };

static const struct {
    const char *sign;
    const char *cause;
    const char *remedy;
} troubles[] = {
    {"perf_event_paranoid", "the kernel keeps its performance counters from this user",
     "run 'sudo sysctl kernel.perf_event_paranoid=1', or install " FORK},
    {"Permission denied to use 'perf_event_open'", "performance counters are not allowed here",
     "give the container --security-opt seccomp=unconfined, or install " FORK},
    {"Unable to open performance counter", "this machine has no performance counters",
     "install " FORK ", which needs none"},
    {"CPU type", "this rr does not know the processor", "install a newer rr, or " FORK},
    /* Some versions only warn of this one, and then record traces that do not replay. */
    {"SpecLockMap", "the processor's SpecLockMap makes its counters inexact",
     "run rr's zen_workaround.py as root, or install " FORK},
    {"PTRACE_SEIZE", "ptrace is not allowed here", "see 'jostle doctor'"},
};

char *rr_complaint(const char *output)
{
    /* A failed assertion has its text on a line of its own. */
    return tool_line(output, strstr(output, "-> Assertion") ? "-> Assertion" : "[FATAL");
}

static void add_command(const struct rr *rr, GStrvBuilder *builder, const char *command)
{
    g_strv_builder_add_many(builder, rr->path, command, NULL);
    if (rr->counters == RR_SOFTWARE)
        g_strv_builder_add(builder, "-W");
}

GStrv rr_record_words(const struct rr *rr, const char *trace, enum rr_counting counting)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_command(rr, builder, "record");
    /* The buffer would rewrite the same instructions as jostle does. */
    g_strv_builder_add_many(builder, "--no-syscall-buffer", "-o", trace, NULL);
    if (rr->counters == RR_SOFTWARE && counting != COUNT_EVERYWHERE)
        g_strv_builder_add(builder, counting == COUNT_IN_LIBC ? "--scs=minimal"
                                                              : "--scs=no-dyn-instrumentation");
    return g_strv_builder_end(builder);
}

void rr_add_replay_words(const struct rr *rr, GStrvBuilder *builder)
{
    add_command(rr, builder, "replay");
}

static bool replay_through(const struct rr *rr, const char *trace, unsigned seconds, char **output)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    rr_add_replay_words(rr, builder);
    g_strv_builder_add_many(builder, "--autopilot", "--no-redirect-output", trace, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return tool_run((const char *const *)words, seconds, output);
}

static bool check_known_troubles(const char *output, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++)
        if (strstr(output, troubles[i].sign))
            return fail(error, "rr cannot record, because %s; %s", troubles[i].cause,
                        troubles[i].remedy);
    return true;
}

static bool try_recording(const struct rr *rr, GError **error)
{
    g_autoptr(scratch_t) folder = scratch_new(error);
    if (!folder)
        return false;
    g_autofree char *trace = g_build_filename(folder, "trace", NULL);
    g_auto(GStrv) record = rr_record_words(rr, trace, COUNT_NOWHERE);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)record);
    g_strv_builder_add(builder, "/bin/true");
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *recorded = NULL;
    g_autofree char *replayed = NULL;
    const bool works = tool_run((const char *const *)words, PROBE_SECONDS, &recorded) &&
                       replay_through(rr, trace, PROBE_SECONDS, &replayed);
    if (!check_known_troubles(recorded, error))
        return false;
    g_autofree char *complaint = rr_complaint(replayed ? replayed : recorded);
    return works || fail(error, "rr cannot %s /bin/true (%s); try a newer rr, or another machine",
                         replayed ? "replay" : "record", complaint);
}

static bool is_fork(const struct rr *rr)
{
    g_autofree char *help = NULL;
    tool_run((const char *const[]){rr->path, "help", NULL}, PROBE_SECONDS, &help);
    return strstr(help, SOFTWARE_OPTION);
}

static bool choose_counters(struct rr *rr, enum rr_counters wanted, GError **error)
{
    const bool has_software = wanted != RR_HARDWARE && is_fork(rr);
    if (wanted == RR_SOFTWARE && !has_software)
        return fail(error, "%s has no software counters; install " FORK, rr->path);
    rr->counters = RR_HARDWARE;
    if (wanted != RR_SOFTWARE && try_recording(rr, has_software ? NULL : error))
        return true;
    rr->counters = RR_SOFTWARE;
    return has_software && try_recording(rr, error);
}

struct rr *rr_probe(enum rr_counters wanted, GError **error)
{
    g_autofree char *found = g_find_program_in_path("rr");
    if (!found) {
        fail(error, "rr is not on PATH; install %s",
             wanted == RR_SOFTWARE ? FORK
                                   : "rr, or on a machine without performance counters " FORK);
        return NULL;
    }
    struct rr *rr = g_new0(struct rr, 1);
    rr->path = g_canonicalize_filename(found, NULL);
    g_autofree char *version = NULL;
    tool_run((const char *const[]){rr->path, "--version", NULL}, PROBE_SECONDS, &version);
    rr->version = g_strchomp(tool_line(version, "version"));
    if (choose_counters(rr, wanted, error))
        return rr;
    rr_free(rr);
    return NULL;
}

void rr_free(struct rr *rr)
{
    if (!rr)
        return;
    g_free(rr->path);
    g_free(rr->version);
    g_free(rr);
}

bool rr_pack_and_check(const struct rr *rr, const char *trace, unsigned seconds, GError **error)
{
    g_autofree char *packed = NULL;
    g_autofree char *replayed = NULL;
    if (tool_run((const char *const[]){rr->path, "pack", trace, NULL}, seconds, &packed) &&
        replay_through(rr, trace, seconds, &replayed))
        return true;
    g_autofree char *complaint = rr_complaint(replayed ? replayed : packed);
    return replayed
               ? fail(error,
                      "rr's recording does not replay (%s); a thread may be blocking or looping "
                      "where jostle cannot see it, so use 'jostle debug' instead",
                      complaint)
               : fail(error, "rr cannot pack its recording (%s); make room in TMPDIR", complaint);
}
