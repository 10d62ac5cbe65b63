/* jostle debug: replays a finding under gdb, live or from an rr recording. */
#include "base/message.h"
#include "base/scratch.h"
#include "command.h"
#include "debug/bundle.h"
#include "debug/gdb.h"
#include "finding/finding.h"
#include "replay/consent.h"

#include <unistd.h>

enum { STOP_AT_FAILURE = INT_MIN };

static bool debug_new_recording(const struct finding *finding, const struct gdb_request *request,
                                GError **error)
{
    g_autoptr(rr_t) rr = rr_probe(RR_EITHER, error);
    g_autoptr(recording_t) recording =
        rr ? recording_make(rr, finding, environ, request->folder, error) : NULL;
    return recording && gdb_debug_recording(rr, recording, request->folder, request, error);
}

static bool debug_received_recording(const struct finding *finding, const struct rr *rr,
                                     const struct recording *recording,
                                     const struct gdb_request *request, GError **error)
{
    if (!consent_obtain(finding, "as recorded in its rr trace, which can hold any program", error))
        return false;
    if (finding->folder)
        return gdb_debug_recording(rr, recording, finding->folder, request, error);
    g_autoptr(scratch_t) unpacked = scratch_new(error);
    return unpacked && bundle_unpack(finding->path, unpacked, error) &&
           gdb_debug_recording(rr, recording, unpacked, request, error);
}

static bool debug(const struct finding *finding, const struct gdb_request *request, bool recorded,
                  bool live, GError **error)
{
    g_autoptr(recording_t) recording = NULL;
    if (finding->received && !live && !bundle_find_recording(finding, &recording, error))
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(rr_t) rr = recording ? rr_probe(recording->counters, &problem) : NULL;
    if (rr)
        return debug_received_recording(finding, rr, recording, request, error);
    if (problem)
        say("running the target again, since the bundle's trace cannot be replayed here: %s",
            problem->message);
    return recorded ? debug_new_recording(finding, request, error)
                    : gdb_debug_live(finding, request, error);
}

static bool check_stop(const struct finding *finding, int stop, GError **error)
{
    const guint count = finding->schedule->len;
    if (stop == STOP_AT_FAILURE || (stop > 0 && (guint)stop <= count))
        return true;
    return fail(error, "there is no intervention %d, as the finding has %u; %s", stop, count,
                count ? "count from 1" : "leave out --stop");
}

static bool shows_at_exit(const struct finding *finding)
{
    return (finding->failure.kind == FAILURE_CHECK && !finding->reason) || hosted_is_leak(finding);
}

static int run_debug(int argc, char **argv, GError **error)
{
    int stop = STOP_AT_FAILURE;
    gboolean recorded = false, live = false;
    const GOptionEntry entries[] = {
        {"stop", 0, 0, G_OPTION_ARG_INT, &stop, "Stop at intervention N instead of the failure",
         "N"},
        {"rr", 0, 0, G_OPTION_ARG_NONE, &recorded,
         "Record the replay under rr first, so that gdb can run backwards", NULL},
        {"live", 0, 0, G_OPTION_ARG_NONE, &live,
         "Run the target again even if the bundle has an rr trace", NULL},
        CONSENT_OPTION,
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) extra = NULL;
    if (!command_parse(argc, argv, entries, &paths, &extra, error))
        return STATUS_ERROR;
    if (!paths || !paths[0] || paths[1]) {
        fail(error, "debug takes one finding, as in: jostle debug jostle-out/deadlock-3f9a");
        return STATUS_ERROR;
    }
    g_autoptr(finding_t) finding = finding_load(paths[0], error);
    g_autofree char *gdb = finding && check_stop(finding, stop, error) ? gdb_probe(error) : NULL;
    g_autoptr(scratch_t) folder = gdb && gdb_check_ptrace(error) ? scratch_new(error) : NULL;
    if (!folder)
        return STATUS_ERROR;
    const struct gdb_request request = {.stop = (unsigned)MAX(stop, 0),
                                        .at_exit = shows_at_exit(finding),
                                        .extra = extra,
                                        .folder = folder};
    return debug(finding, &request, recorded, live, error) ? STATUS_PASSED : STATUS_ERROR;
}

COMMAND(debug_command) = {
    .name = "debug",
    .usage = "FINDING [-- GDB-ARGUMENTS...]",
    .summary = "Replay under gdb, stopped at the failure or at an intervention",
    .examples = "  jostle debug jostle-out/deadlock-3f9a --stop 1\n"
                "  jostle debug jostle-out/signal-77c2 -- -batch -ex 'bt full'\n"
                "  jostle debug deadlock.tar.gz\n",
    .run = run_debug,
};
