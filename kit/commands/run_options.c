#include "run_options.h"

#include "base/duration.h"
#include "base/message.h"
#include "command.h"
#include "finding/finding.h"
#include "run_config.h"
#include "runner/injectors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

enum { MAX_JOBS = 1024, MAX_CPUS = 1024, MAX_SHARDS = 1 << 20 };

/* As the user typed them. */
struct words {
    char *time, *runs, *seed, *jobs, *mode, *cpus, *timeout, *shard, *shrink_time;
    GStrv inject, no_inject, ok_exits, ignore, operands, command;
    gboolean no_shrink, keep_going, no_isolate, clients, leaks, json;
};

static void clear_words(struct words *words)
{
    char *const singles[] = {words->time,    words->runs,  words->seed,
                             words->jobs,    words->mode,  words->cpus,
                             words->timeout, words->shard, words->shrink_time};
    const GStrv lists[] = {words->inject, words->no_inject, words->ok_exits,
                           words->ignore, words->operands,  words->command};
    for (size_t i = 0; i < G_N_ELEMENTS(singles); i++)
        g_free(singles[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
}

/* Values are taken as file names so that GLib leaves their bytes alone. */
#define VALUE(name, place, placeholder, help)                       \
    {                                                               \
        name, 0, 0, G_OPTION_ARG_FILENAME, place, help, placeholder \
    }
#define VALUES(name, place, placeholder, help)                            \
    {                                                                     \
        name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, place, help, placeholder \
    }
#define FLAG(name, place, help)                          \
    {                                                    \
        name, 0, 0, G_OPTION_ARG_NONE, place, help, NULL \
    }

static bool read_words(struct words *words, struct run_options *options, int argc, char **argv,
                       GError **error)
{
    struct target *target = options->target;
    struct suite_options *suite = &options->suite;
    enum { SUITE_ENTRIES = 5 };
    const GOptionEntry entries[] = {
        VALUE("only", &suite->only, "REGEX", "Search only the tests whose names match"),
        VALUE("skip", &suite->skip, "REGEX", "Leave out the tests whose names match"),
        VALUE("junit", &suite->junit, "FILE", "Write JUnit XML, with a case for each test"),
        VALUE("list", &suite->list, "CMD", "For another runner: print the names of the tests"),
        VALUE("each", &suite->each, "CMD", "For another runner: run the test named $1"),
        VALUE("time", &words->time, "DURATION", "Budget for the search; 0 is no limit (60s)"),
        VALUE("runs", &words->runs, "N", "Budget in runs; the first budget to end stops it"),
        VALUE("seed", &words->seed, "N", "With --jobs 1, one seed gives one search (random)"),
        VALUE("jobs", &words->jobs, "N", "Runs in parallel (usable cores)"),
        VALUES("inject", &words->inject, "NAME[:KEY=VALUE,...]",
               "Add or tune an injector, or 'all'"),
        VALUES("no-inject", &words->no_inject, "NAME", "Turn an injector off"),
        VALUE("mode", &words->mode, "controlled|free",
              "One thread at a time, or in parallel (controlled)"),
        VALUE("cpus", &words->cpus, "N", "Processors that the target sees (4)"),
        VALUE("timeout", &words->timeout, "DURATION", "Real-time limit of one run (30s)"),
        VALUE("out", &options->out, "DIR", "Where findings go (jostle-out)"),
        FLAG("no-shrink", &words->no_shrink, "Save the failure as found"),
        VALUE("shrink-time", &words->shrink_time, "DURATION", "Limit on shrinking a failure (20s)"),
        FLAG("keep-going", &words->keep_going, "Use the whole budget, and group failures by cause"),
        VALUE("shard", &words->shard, "I/N", "Search one of N disjoint parts, from 1"),
        VALUES("env", &options->keep_env, "NAME", "Keep this variable's value in the finding"),
        VALUE("setup", &target->setup, "CMD", "Run this before each run"),
        VALUE("check", &target->check, "CMD", "Run this after each, with its output as input"),
        VALUES("ok-exit", &words->ok_exits, "N", "An exit status that is no failure"),
        VALUE("fail-on-output", &target->fail_on_output, "REGEX", "Output that is a failure"),
        FLAG("leaks", &words->leaks, "Leaked memory, or a leaked goroutine, is a failure"),
        VALUES("ignore", &words->ignore, "FINDING", "Search past this known failure"),
        FLAG("no-isolate", &words->no_isolate,
             "Let runs use real files and ports, and signal any process"),
        FLAG("clients", &words->clients, "Clients will connect from outside"),
        VALUES("sites", &options->sites, "[+|-]MODULE[:FUNCTION]",
               "Where to preempt in machine code"),
        VALUES("strategy", &options->strategies, "NAME", "Use only this strategy"),
        VALUE("regressions", &options->regressions, "DIR", "Replay the findings in DIR first"),
        VALUE("config", &options->config, "FILE",
              "Take options from FILE (" DEFAULT_CONFIG ", if it exists)"),
        FLAG("json", &words->json, "Print the result object on standard output"),
        {0},
    };
    /* One file may serve both commands, so `run` takes the suite's options from it, unused. */
    const bool all = options->for_suite || options->has_file_lines;
    if (!command_parse(argc, argv, entries + (all ? 0 : SUITE_ENTRIES), &words->operands,
                       &words->command, error))
        return false;
    if (!options->config && g_file_test(DEFAULT_CONFIG, G_FILE_TEST_EXISTS))
        options->config = g_strdup(DEFAULT_CONFIG);
    if (options->config && !(options->from_config = config_read(options->config, entries, error)))
        return false;
    if (words->command && words->operands[0])
        return fail(error, "'%s' is not an option; put the whole command after --",
                    words->operands[0]);
    target->argv = g_strdupv(words->command ? words->command : words->operands);
    if (options->for_suite) /* which checks its own command, since --each needs none */
        return true;
    return (target->argv[0] && *target->argv[0]) ||
           fail(error, "there is no program to run; name one, as in: jostle run -- ./program");
}

/* Leaves `number` alone if there is no text. */
static bool parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
                         uint64_t *number, GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, least, most, number, NULL) ||
           fail(error, "'%s' is not valid for %s; give a whole number from %" PRIu64 " to %" PRIu64,
                text, option, least, most);
}

static bool parse_shard(const char *text, struct search_settings *search, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text ? text : "1/1", "/", 2);
    uint64_t index = 0, count = 0;
    if (g_strv_length(parts) != 2 || !parse_number("", parts[1], 1, MAX_SHARDS, &count, NULL) ||
        !parse_number("", parts[0], 1, count, &index, NULL))
        return fail(
            error, "'%s' is not valid for --shard; give I/N with I from 1 to N, such as 2/8", text);
    search->shard = (unsigned)index - 1;
    search->shards = (unsigned)count;
    return true;
}

static bool parse_budget(const struct words *words, struct run_options *options, GError **error)
{
    struct hunt_settings *hunt = &options->hunt;
    cpu_set_t usable;
    uint64_t jobs =
        sched_getaffinity(0, sizeof usable, &usable) == 0 ? (uint64_t)CPU_COUNT(&usable) : 1;
    uint32_t seed = 0;
    hunt->search.seed = getrandom(&seed, sizeof seed, 0) > 0 ? seed : 0;
    if (!parse_duration("--time", words->time ? words->time : "60s", &options->budget.time,
                        error) ||
        !parse_duration("--shrink-time", words->shrink_time ? words->shrink_time : "20s",
                        &options->shrink_time, error) ||
        !parse_number("--runs", words->runs, 1, INT64_MAX, &options->budget.runs, error) ||
        !parse_number("--seed", words->seed, 0, UINT64_MAX, &hunt->search.seed, error) ||
        !parse_number("--jobs", words->jobs, 1, MAX_JOBS, &jobs, error) ||
        !parse_shard(words->shard, &hunt->search, error))
        return false;
    hunt->search.jobs = (unsigned)jobs;
    hunt->keep_going = words->keep_going;
    if (words->no_shrink)
        options->shrink_time = 0;
    return true;
}

static bool parse_target(const struct words *words, struct run_options *options, GError **error)
{
    struct target *target = options->target;
    uint64_t cpus = target->cpus;
    if (!parse_number("--cpus", words->cpus, 1, MAX_CPUS, &cpus, error) ||
        (words->timeout && !parse_duration("--timeout", words->timeout, &target->timeout, error)))
        return false;
    target->free_mode = g_strcmp0(words->mode, "free") == 0;
    if (words->mode && !target->free_mode && strcmp(words->mode, "controlled") != 0)
        return fail(error, "'%s' is not a mode; give controlled or free", words->mode);
    for (char **text = words->ok_exits; text && *text; text++) {
        uint64_t status = 0;
        if (!parse_number("--ok-exit", *text, 0, UINT8_MAX, &status, error))
            return false;
        g_array_append_vals(target->ok_exits, &(int){(int)status}, 1);
    }
    for (char **name = options->keep_env; name && *name; name++)
        if (strchr(*name, '='))
            return fail(
                error, "--env takes only a name, and sets nothing; put NAME=VALUE before 'jostle'");
    target->cpus = (uint32_t)cpus;
    target->clients = words->clients;
    target->leaks = words->leaks;
    target->isolation = words->no_isolate ? ISOLATION_NEVER : ISOLATION_ON_DEMAND;
    target->environment = g_get_environ();
    target->directory = g_get_current_dir();
    target->random_seed = hash_mix(1, options->hunt.search.seed);
    /* The next whole second: after every file that exists, and at the same phase in every search.
     */
    target->realtime = (g_get_real_time() / G_USEC_PER_SEC + 1) * G_USEC_PER_SEC * 1000;
    return injectors_choose(target, words->inject, words->no_inject, error);
}

static bool find_sweeps(struct run_options *options, GError **error)
{
    const GArray *uses = options->target->injectors;
    options->hunt.search.delaying_injectors = search_delaying_injectors(options->target);
    for (guint i = 0; i < uses->len && i < MAX_INJECTORS; i++) {
        const struct injector_use *use = &g_array_index(uses, struct injector_use, i);
        const struct jostle_injector *injector = injector_find(use->name, use->plugin, error);
        if (!injector)
            return false;
        options->hunt.search.sweep_injectors |= (uint32_t)injector->sweeps << i;
        options->hunt.search.buffering_injectors |= (uint32_t)g_str_equal(use->name, "store-buffer")
                                                    << i;
        options->hunt.search.has_all_injectors |=
            injector->tier == JOSTLE_WITH_ALL && !use->by_name;
        options->hunt.search.named_injectors |= (uint32_t)use->by_name << i;
    }
    return true;
}

static bool load_ignored(char *const *paths, GPtrArray *findings, GError **error)
{
    for (; paths && *paths; paths++)
        if (!finding_load_all(findings, *paths, error))
            return false;
    return true;
}

static bool parse_arguments(struct run_options *options, int argc, char **argv, GError **error)
{
    __attribute__((cleanup(clear_words))) struct words words = {0};
    options->target = target_new();
    options->target->edition = LATEST_EDITION;
    options->ignored = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    if (!read_words(&words, options, argc, argv, error) || !parse_budget(&words, options, error) ||
        !parse_target(&words, options, error) || !find_sweeps(options, error) ||
        !load_ignored(words.ignore, options->ignored, error))
        return false;
    if (!options->out)
        options->out = g_strdup("jostle-out");
    options->json = words.json;
    options->hunt.ignored = options->ignored;
    options->hunt.site_filters = (const char *const *)options->sites;
    options->hunt.search.strategies = (const char *const *)options->strategies;
    return true;
}

/* Starts afresh with the first `count` lines of the file, which the command line can override. */
static bool parse_with(struct run_options *options, const GArray *lines, guint count, int argc,
                       char **argv, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, argv[0]);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(words, g_array_index(lines, struct config_line, i).argument);
    for (int i = 1; i <= argc; i++)
        g_ptr_array_add(words, i < argc ? argv[i] : NULL);
    run_options_clear(options);
    options->has_file_lines = true;
    return parse_arguments(options, (int)words->len - 1, (char **)words->pdata, error);
}

bool run_options_parse(struct run_options *options, int argc, char **argv, GError **error)
{
    if (!check_given_once(argv, (size_t)argc, error) ||
        !parse_arguments(options, argc, argv, error))
        return false;
    g_autoptr(GArray) lines = g_steal_pointer(&options->from_config);
    if (!lines || lines->len == 0)
        return true;
    g_autofree char *config = g_strdup(options->config);
    if (parse_with(options, lines, lines->len, argc, argv, NULL)) {
        say("taking options from %s", config);
        return true;
    }
    /* The command line alone was fine, so the fault comes in with some line. */
    guint count = 1;
    while (parse_with(options, lines, count, argc, argv, error) && count < lines->len)
        count++;
    g_prefix_error(error, "%s:%u: ", config,
                   g_array_index(lines, struct config_line, count - 1).number);
    return !*error;
}

struct trial_settings run_options_trial(const struct run_options *options)
{
    return (struct trial_settings){.target = options->target,
                                   .hunt = options->hunt,
                                   .out = options->out,
                                   .regressions = options->regressions,
                                   .keep_env = (const char *const *)options->keep_env,
                                   .shrink_time = options->shrink_time};
}

/* Even root cannot write everywhere that access() says it can. A file with no name is by far the
 * quicker proof, where the file system has them. */
static bool can_write_in(const char *folder)
{
    const int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0)
        return close(fd) == 0;
    g_autofree char *probe = g_build_filename(folder, ".jostle-XXXXXX", NULL);
    return g_mkdtemp(probe) && rmdir(probe) == 0;
}

bool run_options_check_out(const struct run_options *options, GError **error)
{
    const char *out = options->out;
    g_autofree char *path = g_canonicalize_filename(out, NULL);
    while (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autofree char *child = path;
        path = g_path_get_dirname(child);
    }
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (*out && is_folder && can_write_in(path))
        return true;
    return fail(error, "cannot save findings in '%s' (%s); choose a writable folder with --out",
                out,
                g_strerror(!*out       ? ENOENT
                           : is_folder ? errno
                                       : ENOTDIR));
}

void run_options_clear(struct run_options *options)
{
    target_free(options->target);
    g_free(options->out);
    g_strfreev(options->keep_env);
    g_strfreev(options->sites);
    g_strfreev(options->strategies);
    if (options->ignored)
        g_ptr_array_unref(options->ignored);
    g_free(options->regressions);
    g_free(options->config);
    if (options->from_config)
        g_array_unref(options->from_config);
    const struct suite_options *suite = &options->suite;
    char *const texts[] = {suite->only, suite->skip, suite->junit, suite->list, suite->each};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    *options = (struct run_options){.for_suite = options->for_suite};
}
