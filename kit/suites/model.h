/* A test suite: its programs, their tests, and what became of each. Plain data, owned by the suite.
 * While jobs run, a test belongs to the job that has taken it from the agenda. */
#ifndef JOSTLE_SUITE_MODEL_H
#define JOSTLE_SUITE_MODEL_H

#include "replay/trial.h"

/* What it points to must outlive the suite. */
struct suite_settings {
    struct trial_settings trial; /* its target is the user's command */
    struct budget budget;        /* the time is for the whole suite, and the runs for each test */
    const GRegex *only;          /* may be NULL, like the rest */
    const GRegex *skip;
    const char *list; /* shell commands, for a runner that jostle does not know */
    const char *each;
};

/* One command that holds tests. `cargo test` and CTest lead to several. */
struct program {
    const struct framework *framework;
    struct target *target;
    guint executable;      /* the runner's place in the command, after any wrapper such as `nice` */
    char *name;            /* what the tool that led here calls it, or NULL */
    bool qualifies;        /* that name goes before each of its tests' */
    GStrv site_filters;    /* the user's, after any that leave its runner's libraries out */
    GStrv keep_env;        /* the variables whose values its findings keep */
    const char *script;    /* that of --each, or NULL */
    const char *skip_mark; /* in place of its framework's, or NULL */
    int skip_status;       /* an exit status that means the same, or 0 */
    GStrv all_names;       /* of every test in its executable, if `select` needs them; else NULL */
    guint test_count;
    bool isolated;         /* loading its tests changes files or takes a port */
    bool is_shared;        /* runs are forked from its loaded process */
    uint64_t load_time;    /* nanoseconds that listing its tests took */
    struct arming *arming; /* of all its runs, if they share a loaded process; else NULL */
};

enum diagnosis {
    DIAGNOSIS_RACE,   /* it passes in some orders and fails in others */
    DIAGNOSIS_TIMING, /* it fails when a thread is late, and needs nothing else */
    DIAGNOSIS_ALWAYS  /* no run of it passed */
};

struct test_failure {
    const struct finding *finding;
    enum diagnosis diagnosis;
};

struct test {
    char *name;
    const char *own_name; /* the end of `name`, which is what its runner knows it by */
    struct program *program;

    enum verdict verdict;
    char *message;    /* why it is inconclusive, or NULL */
    bool skipped;     /* by its runner */
    bool searched;    /* it had something to reorder */
    bool isolated;    /* it changes files or takes a port */
    GArray *failures; /* of struct test_failure, one a cause; NULL for none */
    uint64_t runs;
    uint64_t schedules;
    uint64_t spent; /* nanoseconds */

    /* How far its search has come. */
    bool screened;
    bool finished;
    bool ran_undisturbed;   /* and passed, among other tests */
    bool was_not_skipped;   /* in some run of its search */
    bool only_finalizes;    /* it has passed with one thread, and is searched if time is spare */
    bool still_finding;     /* its recent runs reached new orderings */
    uint32_t chances;       /* a bit for each injector that had one */
    uint64_t patience;      /* how long a run may take, if longer than usual; else 0 */
    struct target *target;  /* runs it alone; NULL until that is needed */
    struct trial *trial;    /* owns the findings; NULL until then, and once it has passed */
    GPtrArray *regressions; /* those of the suite's that it has still to replay, or NULL */
    GPtrArray *ignored;     /* the findings of --ignore that apply to it, once it has a trial */

    /* The agenda's own, under its lock. */
    uint64_t busy; /* a bit for each of the trial's jobs that is in use */
    double due;
};

struct suite {
    const struct suite_settings *settings;
    GPtrArray *programs;
    GPtrArray *tests;       /* those that were chosen, in their runner's order */
    GPtrArray *other_tests; /* those that --only, --skip or --shard left out */
    GPtrArray *remarks;     /* of char *, for the summary */
    GPtrArray *regressions; /* of struct finding: all that --regressions gave */
    uint64_t deadline;      /* by self_elapsed; centuries away for none */
    double seconds;
};

struct suite *suite_new(const struct suite_settings *settings);
void suite_free(struct suite *suite);

typedef struct suite suite_t; /* for g_autoptr */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(suite_t, suite_free)

/* A program with the options, folder and environment of `like`, and this command. */
struct program *suite_add_program(struct suite *suite, const struct target *like,
                                  const char *const *command);

/* Sets a variable that the program's tool gives it, and that its findings will therefore need. */
void program_set_variable(struct program *program, const char *name, const char *value);

/* Gives the program the folder and the whole environment with which its tool started it. */
void program_move(struct program *program, const char *folder, char *const *environment);

/* The suite owns the result. */
struct test *suite_add_test(struct suite *suite, struct program *program, const char *name);

/* Leaves out the tests of the other shards. `shard` is from 0. */
void suite_keep_shard(struct suite *suite, unsigned shard, unsigned shards);

/* Adds a fact to the summary, once. The caller serialises the calls. */
G_GNUC_PRINTF(2, 3) void suite_remark(struct suite *suite, const char *format, ...);

/* Moves the deadline back, for time that is not the search's. */
void suite_add_time(struct suite *suite, uint64_t nanoseconds);

/* Nanoseconds until the deadline. */
uint64_t suite_time_left(const struct suite *suite);

struct suite_counts {
    guint failed;
    guint inconclusive;
    guint passed; /* which include the next two */
    guint skipped;
    guint searched;
    uint64_t runs;
};

struct suite_counts suite_count(const struct suite *suite);
enum verdict suite_verdict(const struct suite *suite);

/* The tests as reports list them: failed, inconclusive, then from the least searched to the most,
 * and last those with nothing to reorder. The caller frees the array. */
GPtrArray *suite_ranked_tests(const struct suite *suite);

const char *diagnosis_name(enum diagnosis diagnosis);

/* What follows a test's name, such as "has a race". */
const char *diagnosis_words(enum diagnosis diagnosis);

#endif
