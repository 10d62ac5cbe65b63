/* A finding: a failure, what replays it, and all that reports show of it. */
#ifndef JOSTLE_FINDING_H
#define JOSTLE_FINDING_H

#include "model.h"

typedef struct finding finding_t; /* for g_autoptr */

void finding_free(struct finding *finding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(finding_t, finding_free)

/* Saves it atomically as a new folder in `directory`, and returns that folder's path. */
char *finding_save(struct finding *finding, const char *directory, GError **error);

/* Atomically replaces the finding that this command saved in `folder`. */
bool finding_update(struct finding *finding, const char *folder, GError **error);

/* The same for one that it loaded from there, which a power cut must not lose. */
bool finding_replace(struct finding *finding, const char *folder, GError **error);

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

#endif
