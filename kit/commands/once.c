/* jostle once: a single run with the real streams and files, which is what preloading the library
 * by hand comes to. */
#include "base/message.h"
#include "base/self.h"
#include "command.h"
#include "replay/conclude.h"
#include "run_options.h"
#include "sites/sites.h"

#include <inttypes.h>

#define OPTIONS_VARIABLE "JOSTLE_OPTIONS"

/* The command line, with "--seed=7" for each "seed=7" in the variable. */
static GStrv merge_options(char **argv, GError **error)
{
    const char *text = g_getenv(OPTIONS_VARIABLE);
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) problem = NULL;
    if (text && !g_shell_parse_argv(text, NULL, &words, &problem) &&
        problem->code != G_SHELL_ERROR_EMPTY_STRING) {
        fail(error, "cannot read " OPTIONS_VARIABLE " (%s); write it as in \"seed=7 inject=stall\"",
             problem->message);
        return NULL;
    }
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_add(all, argv[0]);
    for (char **word = words; word && *word; word++) {
        g_autofree char *option = g_strconcat(**word == '-' ? "" : "--", *word, NULL);
        g_strv_builder_add(all, option);
    }
    g_strv_builder_addv(all, (const char **)argv + 1);
    return g_strv_builder_end(all);
}

static int status_of(const struct failure *failure)
{
    if (failure->kind == FAILURE_SIGNAL)
        return 128 + failure->code;
    return failure->kind == FAILURE_EXIT ? failure->code : failure->kind != FAILURE_NONE;
}

static int run_and_conclude(const struct run_options *options, struct runner *runner,
                            GError **error)
{
    const uint64_t seed = options->hunt.search.seed;
    const struct run_plan plan = {
        .picker = {.kind = PICKER_CHANCE, .seed = (uint32_t)hash_mix(1, seed)},
        .arming = arming_new(options->hunt.site_filters),
        .log_capacity = MAX_EVENTS,
        .traced = true,
    };
    const struct run_result *result = runner_run(runner, &plan, error);
    const int status = result ? status_of(&result->failure) : STATUS_ERROR;
    if (result && result->failure.kind == FAILURE_NONE) {
        say("passed one run with seed %" PRIu64 " and %u intervention%s", seed,
            result->totals.fired, result->totals.fired == 1 ? "" : "s");
    } else if (result) {
        const struct failed_run failed = {
            .runner = runner, .result = result, .runs = 1, .seconds = (double)self_elapsed() / 1e9};
        const struct conclusion_settings settings = {.target = options->target,
                                                     .out = options->out,
                                                     .keep_env =
                                                         (const char *const *)options->keep_env,
                                                     .seed = seed,
                                                     .shrink_time = options->shrink_time};
        finding_free(conclude(&failed, &settings, error));
    }
    arming_unref(plan.arming);
    return status;
}

static int run_once(int argc, char **argv, GError **error)
{
    (void)argc;
    g_auto(GStrv) words = merge_options(argv, error);
    struct run_options options = {0};
    int status = STATUS_ERROR;
    if (words && run_options_parse(&options, (int)g_strv_length(words), words, error)) {
        /* Replays of it are captured and isolated like any others. */
        struct target direct = *options.target;
        direct.own_streams = true;
        direct.isolation = ISOLATION_NEVER;
        struct runner *runner = runner_new(&direct, 0, error);
        if (runner)
            status = run_and_conclude(&options, runner, error);
        runner_free(runner);
    }
    run_options_clear(&options);
    return status;
}

COMMAND(once) = {
    .name = "once",
    .usage = "-- COMMAND...",
    .summary = "Make one disturbed run with the real input, output and files",
    .examples = "  jostle once --seed 7 --inject stall -- ./program\n"
                "  LD_PRELOAD=libjostle.so " OPTIONS_VARIABLE
                "=\"seed=7 inject=stall\" ./program\n",
    .run = run_once,
};
