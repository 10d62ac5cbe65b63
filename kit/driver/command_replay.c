/* jostle replay: runs a saved schedule again. */
#include "command.h"
#include "finding_replay.h"

#include <jansson.h>
#include <unistd.h>

struct tally {
    uint32_t runs;
    uint32_t reproduced;
    char *difference; /* of the first run that did not reproduce it */
};

static void print_result(const char *verdict, enum failure_kind kind, const struct tally *tally)
{
    json_auto_t *result = json_pack("{sssIsI}", "verdict", verdict, "runs", (json_int_t)tally->runs,
                                    "reproduced", (json_int_t)tally->reproduced);
    if (kind != FAILURE_NONE)
        json_object_set_new(result, "kind", json_string(failure_kind_name(kind)));
    if (tally->difference)
        json_object_set_new(result, "message", json_string(tally->difference));
    json_dumpf(result, stdout, 0);
    putchar('\n');
}

/* Shows what this run did, which for a faithful replay is what the finding says. */
static void show_run(const struct finding *finding, const struct replay *replay,
                     struct runner *runner, const struct run_result *result)
{
    g_autoptr(finding_t) seen = replay_finding(finding, replay, runner, result);
    seen->history.runs = 0;
    finding_print(seen, stderr);
    fputc('\n', stderr);
}

static bool replay_times(struct finding *finding, struct replay *replay, struct runner *runner,
                         uint32_t times, struct tally *tally, GError **error)
{
    while (tally->runs < times) {
        replay->plan.traced = tally->reproduced == 0;
        replay->plan.log_capacity = tally->reproduced && tally->difference ? 0 : MAX_EVENTS;
        const struct run_result *result = runner_run(runner, &replay->plan, error);
        if (!result)
            return false;
        tally->runs++;
        if (replay_reproduced(finding, result)) {
            if (tally->reproduced++ == 0)
                show_run(finding, replay, runner, result);
        } else if (!tally->difference) {
            finding_load_timeline(finding, NULL);
            tally->difference = replay_difference(finding, replay, result);
        }
    }
    return true;
}

static int replay_saved(struct finding *finding, struct replay *replay, struct runner *runner,
                        uint32_t times, bool json, GError **error)
{
    struct tally tally = {0};
    const bool finished = replay_times(finding, replay, runner, times, &tally, error);
    g_autofree char *difference = tally.difference;
    if (!finished)
        return STATUS_ERROR;
    if (tally.reproduced)
        fprintf(stderr, "jostle: reproduced in %u of %u replay%s\n", tally.reproduced, tally.runs,
                tally.runs == 1 ? "" : "s");
    if (difference)
        fprintf(stderr, "jostle: %s\n", difference);
    if (json)
        print_result(tally.reproduced ? "failed" : "error",
                     tally.reproduced ? finding->failure.kind : FAILURE_NONE, &tally);
    return tally.reproduced ? STATUS_FAILED : STATUS_ERROR;
}

static int run_replay(int argc, char **argv, GError **error)
{
    int times = 1;
    gboolean json = false;
    const GOptionEntry entries[] = {
        {"times", 0, 0, G_OPTION_ARG_INT, &times, "Replay it N times (default 1)", "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the result object on standard output",
         NULL},
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) command = NULL;
    if (!command_parse(argc, argv, entries, &paths, &command, error))
        return STATUS_ERROR;
    if (!paths || !paths[0] || paths[1] || times < 1) {
        fail(error,
             times < 1 ? "--times needs a number from 1 up"
                       : "replay takes one finding, as in: jostle replay jostle-out/deadlock-3f9a");
        return STATUS_ERROR;
    }
    g_autoptr(finding_t) finding = finding_load(paths[0], error);
    g_autoptr(replay_t) replay = finding ? replay_new(finding, command, environ, error) : NULL;
    struct runner *runner = replay ? runner_new(replay->target, 0, error) : NULL;
    if (!runner)
        return STATUS_ERROR;
    const int status = replay_saved(finding, replay, runner, (uint32_t)times, json, error);
    runner_free(runner);
    return status;
}

COMMAND(replay) = {
    .name = "replay",
    .usage = "FINDING [--times N] [--json] [-- COMMAND...]",
    .summary = "Run a saved schedule again; with COMMAND, on another build",
    .examples = "  jostle replay jostle-out/deadlock-3f9a --times 100\n"
                "  jostle replay jostle-out/deadlock-3f9a -- ./build-fixed/server-test\n",
    .run = run_replay,
};
