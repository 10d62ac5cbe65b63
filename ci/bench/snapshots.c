/* What skipping start-up gains, and what a run of a server costs once the search has settled. */
#include "bench.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#define SCRIPTS "source/ci/bench/scripts/"

/* The runs that learn which sites matter and take the snapshots. */
enum { SETTLING_RUNS = 40 };

struct subject {
    const char *name; /* starts with the executable that it needs */
    const char *command;
    const char *preparation; /* or NULL */
    double target;
};

static const struct subject programs[] = {
    {"node, a small script", "node " SCRIPTS "reads.js", NULL, 5},
    {"pytest, a test that writes a file", "pytest -q -p no:cacheprovider test_writes.py",
     "cp " SCRIPTS "test_writes.py .", 5},
    {"java, two threads", "java -cp . Counter", "javac -d . " SCRIPTS "Counter.java", 3},
    {"go, a small test", "./counter.test", "go test -c -o counter.test " SCRIPTS "counter_test.go",
     2},
};

static const struct subject servers[] = {
    {"postgres, two clients", "sh postgres.sh 16401", "sh postgres.sh 16401 prepare", 3},
    {"redis-server, two clients", "sh redis.sh 16402", NULL, 3},
    {"nginx, two workers", "sh nginx.sh 16403", NULL, 3},
    {"memcached, two clients", "bash memcached.sh 16404", NULL, 3},
    {"sqlite3, three writers", "sh sqlite.sh", NULL, 3},
    {"ffmpeg, two threads",
     "ffmpeg -nostdin -v error -f lavfi -i testsrc=d=1 -threads 2 -c:v mpeg4 -f null -", NULL, 3},
};

/* `user` goes before each command. */
static bool prepare(const struct subject *subject, const char *user)
{
    g_autofree char *executable = g_strndup(subject->name, strcspn(subject->name, ","));
    g_autofree char *path = g_find_program_in_path(executable);
    const char *only = g_getenv("BENCH_PROGRAM");
    if (only && !g_str_equal(only, executable))
        return false;
    if (!path)
        printf("  skipped: %s is not installed\n", executable);
    else if (subject->preparation)
        measure("%s %s", user, subject->preparation);
    return path;
}

static struct measurement search(const char *user, const char *command, int runs)
{
    const struct measurement result = measure(
        "%s jostle run --json --no-shrink --jobs 1 --seed 1 --time 0 --timeout 5m --runs %d -- %s",
        user, runs, command);
    /* A search that is inconclusive is timed all the same. */
    if (result.status == 0 || (result.status == 125 && isfinite(result.runs)))
        return result;
    printf("  %s: exit status %d, where a pass was due\n", command, result.status);
    return (struct measurement){.seconds = NAN, .cpu_seconds = NAN, .runs = NAN};
}

/* Of one settled run. The first search fills the cache. With one seed, the last repeats the second
 * and goes on. */
static struct measurement settled_run(const char *user, const char *command, int runs)
{
    search(user, command, 2);
    const struct measurement few = search(user, command, SETTLING_RUNS);
    const struct measurement many = search(user, command, SETTLING_RUNS + runs);
    return (struct measurement){.seconds = (many.seconds - few.seconds) / (many.runs - few.runs),
                                .cpu_seconds =
                                    (many.cpu_seconds - few.cpu_seconds) / (many.runs - few.runs)};
}

static double plain_cpu_seconds(const char *user, const char *command)
{
    double seconds[5];
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++) {
        const struct measurement run = measure("%s %s", user, command);
        seconds[i] = run.status == 0 ? run.cpu_seconds : NAN;
    }
    return median(seconds, G_N_ELEMENTS(seconds));
}

static double member(const struct measurement *measurement, const char *key, char **text)
{
    json_t *result = json_loads(measurement->out, 0, NULL);
    const json_t *value = json_object_get(result, key);
    const double number = json_is_number(value) ? json_number_value(value) : NAN;
    if (text)
        *text = g_strdup(json_string_value(value));
    json_decref(result);
    return number;
}

/* The target changes files, so each of its runs after the first few starts from a snapshot. With
 * all its strategies, the search would end before that. */
static double count_replays(void)
{
    enum { SEEDS = 10, RUNS_BEFORE_SNAPSHOTS = 16 };
    measure("sh -c 'mkdir old; printf real | tee old/changed >old/removed'");
    for (int seed = 1; seed <= SEEDS; seed++) {
        const struct measurement found =
            measure("jostle run --json --jobs 1 --seed %d --runs 1000 --strategy reverse -- "
                    "build/tests/targets/snapshots/settled files late-race",
                    seed);
        g_autofree char *finding = NULL;
        member(&found, "finding", &finding);
        if (finding && found.runs > RUNS_BEFORE_SNAPSHOTS) {
            const struct measurement replay =
                measure("jostle replay --json --times 100 %s", finding);
            return member(&replay, "reproduced", NULL);
        }
    }
    return NAN;
}

void bench_snapshots(void)
{
    for (const struct subject *program = programs; program < programs + G_N_ELEMENTS(programs);
         program++) {
        if (!prepare(program, ""))
            continue;
        const struct measurement run =
            settled_run("", program->command, setting("BENCH_SETTLED_RUNS", 200));
        show_at_least(program->name, plain_seconds(program->command) / run.seconds, "times",
                      program->target);
        show("  the same by processor time",
             plain_cpu_seconds("", program->command) / run.cpu_seconds, "times");
    }
    if (!g_getenv("BENCH_PROGRAM"))
        show_at_least("replays that repeat a finding from a snapshot", count_replays(), "of 100",
                      100);
}

void bench_servers(void)
{
    /* PostgreSQL refuses to run as root, and nginx would change its user. */
    g_autofree char *folder = g_canonicalize_filename("servers", NULL);
    g_autofree char *user = g_strdup_printf(
        "%s env -C servers 'HOME=%s' 'XDG_CACHE_HOME=%s/cache'",
        geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups" : "", folder, folder);
    measure("sh -c 'chmod go+x .; mkdir -m 777 servers; "
            "cp " SCRIPTS "*.sh source/tests/targets/programs/redis.sh servers'");
    double logarithms = 0;
    int count = 0;
    for (const struct subject *server = servers; server < servers + G_N_ELEMENTS(servers);
         server++) {
        if (!prepare(server, user))
            continue;
        const double ratio =
            settled_run(user, server->command, setting("BENCH_SETTLED_RUNS", 60)).cpu_seconds /
            plain_cpu_seconds(user, server->command);
        show_at_most(server->name, ratio, "times", server->target);
        logarithms += log(ratio);
        count++;
    }
    if (count)
        show_at_most("geometric mean", exp(logarithms / count), "times", 1.5);
}
