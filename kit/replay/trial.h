/* The whole test of one target: replays its regression schedules, searches, confirms, shrinks and
 * saves each failure, and gives the verdict. One thread calls these functions.
 *
 *     g_autoptr(trial_t) trial = trial_new(&settings, &error);
 *     if (trial && trial_continue(trial, budget, &error))
 *         verdict = trial_outcome(trial).verdict;
 */
#ifndef JOSTLE_TRIAL_H
#define JOSTLE_TRIAL_H

#include "finding/finding.h"
#include "hunt/hunt.h"
#include "record/verdict.h"

#include <jansson.h>

/* What it points to must outlive the trial. */
struct trial_settings {
    const struct target *target;
    struct hunt_settings hunt; /* without its callback, which the trial sets */
    const char *out;           /* the folder for findings */
    const char *regressions;   /* a folder of findings to replay first, or NULL */
    const char *const *keep_env;
    uint64_t shrink_time; /* nanoseconds for each failure; 0 for no shrinking */
    bool quiet;           /* do not print each failure as it is found */
};

struct trial;

struct trial *trial_new(const struct trial_settings *settings, GError **error);
void trial_free(struct trial *trial);

typedef struct trial trial_t; /* for g_autoptr */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trial_t, trial_free)

/* Searches for `budget` more; see hunt_continue. It may be called again, and builds on what the
 * earlier calls learnt. False if jostle could not test, or was interrupted before any failure. */
bool trial_continue(struct trial *trial, struct budget budget, GError **error);

/* For a caller that makes the runs one at a time, with hunt_step. Failures go to the trial. */
struct hunt *trial_hunt(struct trial *trial);

/* For the same caller: the time for each step of concluding a later failure; one regression
 * schedule; and the end of the search, when a trial that kept going saves its rates. */
void trial_limit_steps(struct trial *trial, uint64_t nanoseconds);
bool trial_replay(struct trial *trial, const struct finding *regression, struct runner *runner,
                  GError **error);
void trial_stop(struct trial *trial);

/* Points into the trial, and holds until that continues. */
struct trial_outcome {
    /* VERDICT_ERROR if an option asked for something, such as an injector, that no run tested. */
    enum verdict verdict;
    const char *message;        /* why it neither passed nor failed, or NULL */
    const GPtrArray *findings;  /* of struct finding, one a cause, each saved in its `folder` */
    struct hunt_summary search; /* with the regressions' runs */
    double seconds;             /* since jostle started */
};

struct trial_outcome trial_outcome(const struct trial *trial);

/* The result object, as `jostle run --json` prints it. The caller owns it. */
json_t *trial_json(const struct trial *trial);

/* Says the verdict, and what was exercised. */
void trial_print_summary(const struct trial *trial);

#endif
