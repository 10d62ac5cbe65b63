/* A run's output, for the checks that must see all of it. It is kept in memory up to a limit. Past
 * that its middle is dropped, or moves to the launch's `overflow` file if a check will need it. */
#ifndef JOSTLE_OUTPUT_H
#define JOSTLE_OUTPUT_H

#include "launch.h"

/* For the keeper, now and then while a run lasts. False if there was no need. */
bool output_trim(const struct launch *launch);

/* Once a run is over: a descriptor, which stays the launch's, of a file that holds all of its
 * output. -1 if some could not be kept; totals.output_error then says why. */
int output_whole(const struct launch *launch);

/* NULL on error. */
GRegex *output_pattern(const char *pattern, GError **error);

/* Sets `digest` to that of the wordings of the lines that match, which is 0 only if none does.
 * False if the pattern could not be tried on all of the text. */
bool output_match(const GRegex *pattern, GBytes *text, uint64_t *digest, GError **error);

/* Throws away what has been kept on disk. */
void output_empty_overflow(const struct launch *launch);

#endif
