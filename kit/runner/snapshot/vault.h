/* A keeper's side of a snapshot (protocol/snapshot.h): all that a fork of the templates would not
 * bring back. Only the keeper calls these. One that returns false has put the reason in the shared
 * memory, and the vault is then good only to be freed. */
#ifndef JOSTLE_VAULT_H
#define JOSTLE_VAULT_H

#include "trees.h"

struct vault;

/* Just before the run that is to be a snapshot starts, among its files and in its network. */
struct vault *vault_new(struct shared *shared);

/* The templates are the caller's to kill. */
void vault_free(struct vault *vault);

/* Once the run has stopped. `add_trees` names the files that are the runs' own. */
bool vault_fill(struct vault *vault, const char *(*add_trees)(struct trees *trees, void *data),
                void *data);

/* Starts a run, when no process of the last is left. */
bool vault_resume(struct vault *vault);

/* Kills the processes of a run that are children of the templates, and waits for that. */
bool vault_end_run(struct vault *vault);

/* Whether the process is a template of a vault that has been filled. `vault` may be NULL. */
bool vault_holds(const struct vault *vault, pid_t pid);

#endif
