/* A finding: a failure, what replays it, and all that reports show of it. */
#ifndef JOSTLE_FINDING_H
#define JOSTLE_FINDING_H

#include "finding_model.h"

#include <stdio.h>

typedef struct finding finding_t; /* for g_autoptr */

/* How the search came to it. Pointers are copied from. */
struct finding_origin {
    uint64_t seed;
    uint64_t runs;
    double seconds;
    uint32_t found_interventions; /* before shrinking */
    uint32_t replays;             /* fresh runs made to confirm it */
    uint32_t reproduced;          /* and how many of those failed in the same way */
    const char *const *keep_env;  /* names given to --env, or NULL */
    const char *const *needs_env; /* names without which it does not fail, or NULL */
    uint64_t times_seen;          /* under --keep-going, of `runs_seen` runs; else 0 */
    uint64_t runs_seen;
    GHashTable *usual_sites; /* from finding_usual_sites, or NULL */
};

/* The set of sites that `plan` reaches without its interventions, which costs a run. NULL if that
 * does not pass, or if the explanation of this plan has no use for it. */
GHashTable *finding_usual_sites(struct runner *runner, const struct run_plan *plan);

/* Symbolizes the runner's latest run, which was traced and failed. */
struct finding *finding_from_run(const struct target *target, struct runner *runner,
                                 const struct run_result *result,
                                 const struct finding_origin *origin);
void finding_free(struct finding *finding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(finding_t, finding_free)

/* Saves it atomically as a new folder in `directory`, and returns that folder's path. */
char *finding_save(struct finding *finding, const char *directory, GError **error);

/* Atomically replaces the finding that this command saved in, or loaded from, `folder`. */
bool finding_update(struct finding *finding, const char *folder, GError **error);

/* `path` is a finding's folder, its JSON file, or a bundle. */
struct finding *finding_load(const char *path, GError **error);

/* Whether it was loaded from a folder that finding_update can rewrite. */
bool finding_is_in_folder(const struct finding *finding);

/* Adds the finding at `path`, or else each one, perhaps none, in a folder such as --out. */
bool finding_load_all(GPtrArray *findings, const char *path, GError **error);

/* Reads the events of a loaded finding. Without its timeline's file a finding has no events, which
 * is not an error. */
bool finding_load_timeline(struct finding *finding, GError **error);

struct failure finding_failure(const struct finding *finding);

/* The terminal report, ending with the command that replays it if it has been saved. */
void finding_print(const struct finding *finding, FILE *stream);

/* Only its title and its story. */
void finding_print_story(const struct finding *finding, FILE *stream);

#endif
