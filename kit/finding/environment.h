/* Which parts of the environment a finding may hold. Findings get published, so it lists every
 * name, but keeps a value only from a short safe list, on request, or when it is a plain switch. */
#ifndef JOSTLE_FINDING_ENVIRONMENT_H
#define JOSTLE_FINDING_ENVIRONMENT_H

#include "model.h"

/* Whether the name is on the safe list. */
bool environment_is_safe(const char *name);

/* Whether its name or its shape suggests a secret. */
bool environment_may_be_secret(const char *name, const char *value);

/* `keep` holds the names given to --env, and may be NULL. */
bool environment_keeps(const char *name, const char *value, const char *const *keep);

/* Fills in the finding's list. A value that holds a secret is kept only if `keep` names it.
 * `needed` may be NULL too. */
void environment_record(struct finding *finding, char *const *environment, const char *const *keep,
                        const char *const *needed);

/* Marks variables, in a finding that has its list, as needed. */
void environment_mark_needed(struct finding *finding, const char *const *needed);

/* Replaces with ${NAME} each value that the finding does not keep and that could be a secret, and
 * with ${part of NAME} each part of a likely one. Hides whatever else has a secret's shape. */
void environment_redact(GString *text, char *const *environment, const char *const *keep);

/* The same for likely secrets in the story, and in the names and source lines behind it. */
void environment_redact_explanation(struct finding *finding, char *const *environment,
                                    const char *const *keep);

/* The target's environment, with a variable for each password that was typed into its command. The
 * caller frees it. */
GStrv environment_with_typed(const struct target *target);

/* Replaces with ${jostle:NAME} each likely secret in the command, its options and its input. A
 * password that was typed into it gets a new name, which environment_record then lists. */
void environment_mask(struct target *target, char *const *environment, const char *const *keep);

/* The same in the working folder and the paths of modules and sources, once those files have been
 * read. A replay needs none of these variables. */
void environment_mask_paths(struct finding *finding, char *const *environment,
                            const char *const *keep);

/* A new copy of such a path, restored from the command's own environment. NULL if that lacks a
 * variable, or if `path` is NULL. */
char *environment_unmask_path(const char *path);

/* Puts them back, in a copy of the finding's target, from that copy's environment. Returns the name
 * of one that it lacks, or NULL. */
const char *environment_unmask(const struct finding *finding, struct target *target);

/* A new environment: `base`, which may be NULL, with the finding's kept values. They replace those
 * of `base` only if `overwrite`. */
GStrv environment_restore(const struct finding *finding, char *const *base, bool overwrite);

#endif
