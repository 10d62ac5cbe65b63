/* The differential tester: runs small programs on the kernel and under jostle, and compares what
 * they see. docs/differential.md has the method. Exits with 1 if any differs. */
#include "tester.h"

#include <err.h>
#include <stdio.h>
#include <sys/epoll.h>

enum {
    /* Enough that starting jostle costs little, and few enough that a run's tables stay small. */
    BATCH = 250,
    /* Of each batch, so many are run again and left to hang. */
    HANGING = 4,
    /* Explaining a deadlock costs jostle as much as a batch, so these wait for company. */
    HANGING_AT_ONCE = 20
};

static struct {
    char *jostle;
    char **wanted;
    int programs;
    int seed;
    int patience;
    gboolean show;
    gboolean whole;
    gboolean progress;
} options = {.jostle = "build/bin/jostle", .programs = 1000, .seed = 1, .patience = 20};

static struct {
    unsigned programs, hanging, steps, waits, wakes, ties, races, unrepeatable, different;
    GHashTable *kinds; /* of the differences that have been printed */

} tally;

static struct {
    size_t count;
    struct program programs[HANGING_AT_ONCE];
    unsigned numbers[HANGING_AT_ONCE];
} hanging;

/* Once a program has asked the kernel for signals, or for exclusive events, jostle waits in another
 * way for the rest of the run. So those have batches of their own. */
static struct batch {
    size_t count;
    struct program programs[BATCH];
    unsigned numbers[BATCH];
} usual, special;

static void count_steps(const struct program *program, const struct trace *trace)
{
    for (size_t row = 0; row < program->step_count; row++) {
        tally.steps += trace->rows[row].taken;
        for (size_t i = 0; i < MAX_ACTORS; i++) {
            const struct outcome *outcome = &trace->rows[row].actors[i];
            tally.waits += outcome->state == ACTOR_BLOCKED && outcome->step == row;
            tally.wakes += outcome->state == ACTOR_RETURNED && outcome->step != row;
        }
    }
}

static void report(struct program program, struct comparison *comparison, unsigned number)
{
    if (!options.whole)
        shrink(&program, comparison);
    g_autofree char *kind = describe_difference(&program, comparison);
    printf("# %u: %s\n", number, kind);
    program_print(&program, &comparison->kernel, &comparison->jostle);
    if (!comparison->jostle.complete) {
        execute_under_jostle(&program, 1, &comparison->jostle);
        g_auto(GStrv) lines = g_strsplit(execution_complaint(), "\n", 0);
        for (char **line = lines; *line; line++)
            printf("#   %s\n", *line);
    }
    putchar('\n');
}

/* `number` is the program's seed, or its place in the files. */
static void judge(const struct program *program, struct comparison *comparison, unsigned number)
{
    if (options.show) {
        program_print(program, &comparison->kernel, &comparison->jostle);
        putchar('\n');
    }
    const bool differed = comparison->agreement == DIFFERENT;
    if (!is_beyond_kernel(program, comparison)) {
        tally.races += differed && comparison->agreement == SAME;
        tally.ties += comparison->agreement == TIED;
        return;
    }
    g_autofree char *kind = describe_difference(program, comparison);
    if (!g_hash_table_contains(tally.kinds, kind)) {
        g_autofree struct comparison *alone = compare_all(program, 1);
        if (!is_beyond_kernel(program, alone)) {
            printf("# %u differed only the first time: %s\n", number, kind);
            program_print(program, &comparison->kernel, &comparison->jostle);
            putchar('\n');
            tally.unrepeatable++;
            return;
        }
        g_hash_table_add(tally.kinds, g_steal_pointer(&kind));
        report(*program, alone, number);
    } else if (options.whole) {
        report(*program, comparison, number);
    } else {
        printf("# %u, too: %s\n\n", number, kind);
    }
    tally.different++;
}

/* With nothing due in an hour, jostle must call such an end a deadlock. */
static bool ends_blocked(const struct program *program, const struct trace *trace)
{
    bool blocked = false;
    for (size_t i = 0; i < MAX_ACTORS; i++)
        blocked |= trace->rows[program->step_count].actors[i].state == ACTOR_BLOCKED;
    return blocked && !(program_topics(program) & TOPIC_HOUR);
}

static void test_hanging(void)
{
    if (hanging.count == 0)
        return;
    g_autofree struct comparison *comparisons = compare_all(hanging.programs, hanging.count);
    for (size_t i = 0; i < hanging.count; i++)
        judge(&hanging.programs[i], &comparisons[i], hanging.numbers[i]);
    tally.hanging += (unsigned)hanging.count;
    hanging.count = 0;
}

static void add_hanging(struct program program, unsigned number)
{
    program.hangs = true;
    hanging.programs[hanging.count] = program;
    hanging.numbers[hanging.count++] = number;
    if (hanging.count == HANGING_AT_ONCE)
        test_hanging();
}

static void test_batch(const struct program *given, size_t count, const unsigned *numbers)
{
    g_autofree struct program *programs = g_memdup2(given, count * sizeof *given);
    for (size_t i = 0; i < count; i++)
        programs[i].hangs = false;
    g_autofree struct comparison *comparisons = compare_all(programs, count);
    size_t hanging_count = 0;
    for (unsigned i = 0; i < count; i++) {
        count_steps(&programs[i], &comparisons[i].kernel);
        const bool may_hang = hanging_count < HANGING && comparisons[i].agreement == SAME &&
                              ends_blocked(&programs[i], &comparisons[i].kernel);
        judge(&programs[i], &comparisons[i], numbers[i]);
        if (may_hang || given[i].hangs) {
            add_hanging(programs[i], numbers[i]);
            hanging_count++;
        }
    }
    tally.programs += (unsigned)count;
    if (options.progress)
        fprintf(stderr, "# %u programs so far\n", tally.programs);
}

static void flush(struct batch *batch)
{
    if (batch->count)
        test_batch(batch->programs, batch->count, batch->numbers);
    batch->count = 0;
}

static bool is_special(const struct program *program)
{
    bool found = false;
    for (const struct step *step = program->steps; step < program->steps + program->step_count;
         step++) {
        const char *name = call_at(step->call)->name;
        found |= g_str_has_prefix(name, "async") || strcmp(name, "mq-notify") == 0 ||
                 (strcmp(name, "epoll-add") == 0 && (step->arguments[2] & EPOLLEXCLUSIVE));
    }
    return found;
}

static void add_to_batch(const struct program *program, unsigned number)
{
    struct batch *batch = is_special(program) ? &special : &usual;
    batch->programs[batch->count] = *program;
    batch->numbers[batch->count++] = number;
    if (batch->count == BATCH)
        flush(batch);
}

static void test_files(char **paths)
{
    g_autoptr(GArray) programs = g_array_new(false, false, sizeof(struct program));
    for (; *paths; paths++)
        programs_read(*paths, programs);
    for (unsigned i = 0; i < programs->len; i++)
        add_to_batch(&g_array_index(programs, struct program, i), i + 1);
}

static bool has_call_like(const struct program *program, const char *pattern)
{
    bool found = false;
    for (size_t i = 0; i < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        const struct call *call = call_at(step->call);
        g_autofree char *text = g_strjoin(
            " ", call->name, call_argument_count(call) ? step_word(step, 0)->name : NULL, NULL);
        found |= g_pattern_match_simple(pattern, text);
    }
    return found;
}

static void test_seeds(unsigned first, unsigned count)
{
    for (unsigned seed = first; seed - first < count; seed++) {
        const struct program program = program_generate(seed);
        bool wanted = true;
        for (char **pattern = options.wanted; wanted && pattern && *pattern; pattern++)
            wanted = has_call_like(&program, *pattern);
        if (wanted)
            add_to_batch(&program, seed);
    }
}

static void read_options(int *argc, char ***argv)
{
    const GOptionEntry entries[] = {
        {"jostle", 0, 0, G_OPTION_ARG_FILENAME, &options.jostle, "The command to test", "PATH"},
        {"programs", 0, 0, G_OPTION_ARG_INT, &options.programs, "How many to make (1000)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &options.seed, "That of the first program (1)", "N"},
        {"patience", 0, 0, G_OPTION_ARG_INT, &options.patience, "Until jostle counts as stuck (20)",
         "SECONDS"},
        {"with", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.wanted,
         "Run only those with such a step, as in 'close pipe*'; repeatable", "PATTERN"},
        {"progress", 0, 0, G_OPTION_ARG_NONE, &options.progress,
         "Count the programs after each batch", NULL},
        {"show", 0, 0, G_OPTION_ARG_NONE, &options.show, "Print every program", NULL},
        {"no-shrink", 0, 0, G_OPTION_ARG_NONE, &options.whole, "Print differences whole", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("[FILE...]");
    g_option_context_set_summary(context, "Runs programs on the kernel and under jostle, and "
                                          "compares. They come from the files, or from seeds.");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, argc, argv, &error))
        errx(2, "%s", error->message);
    if (options.programs < 1 || options.patience < 1 || options.seed < 0)
        errx(2, "--programs and --patience must be above 0, and --seed cannot be negative");
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    read_options(&argc, &argv);
    execution_start(options.jostle, options.patience);
    tally.kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (argc > 1)
        test_files(argv + 1);
    else
        test_seeds((unsigned)options.seed, (unsigned)options.programs);
    flush(&usual);
    flush(&special);
    test_hanging();
    printf("# %u programs took %u steps; %u blocked, and %u of those were woken; %u programs were "
           "also left to hang\n",
           tally.programs, tally.steps, tally.waits, tally.wakes, tally.hanging);
    printf("# %u had two waiters that Linux can serve in either order; %u had a race that Linux "
           "can settle either way; %u differed only "
           "once\n",
           tally.ties, tally.races, tally.unrepeatable);

    printf("# %u differ\n", tally.different);
    return tally.different > 0;
}
