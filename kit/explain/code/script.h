/* Places in Ruby or Python code, from the backtraces that injectors note: a title, then lines such
 * as "app.rb:14:in 'save'". */
#ifndef JOSTLE_SCRIPT_H
#define JOSTLE_SCRIPT_H

#include "finding/model.h"

/* The whole path of a file as a script's frame names it. A JVM's are named from the root of their
 * packages, which is looked for where Maven and Gradle keep it. The caller frees the path. */
char *script_source_path(const struct finding *finding, const char *file);

/* Puts the innermost line of the program's own that each backtrace has on top of the matching
 * stack, as a location in no module. Comes before the finding gets its excerpts, which then
 * cover the other backtraces too. */
void script_add_locations(struct finding *finding);

/* A backtrace's innermost frame, or with `own` the innermost whose file exists, as a new location.
 * INDEX_NONE if there is none. */
uint32_t script_locate(struct finding *finding, const char *backtrace, bool own);

#endif
