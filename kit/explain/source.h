/* Reads the target's source files, for excerpts and for the names that a line gives things. */
#ifndef JOSTLE_SOURCE_H
#define JOSTLE_SOURCE_H

#include "finding/model.h"

/* Copies into the finding the line of each of its locations, from the files that exist. */
void source_add_excerpts(struct finding *finding);

/* Once it has its story: drops every line that the story does not quote. */
void source_keep_quoted(struct finding *finding);

/* The log counts every open as a change. Makes it a look where the excerpts show it only reads. */
void source_find_read_only_opens(struct finding *finding);

/* The expression in `line` that `operation` acts on, such as "pool->mutex", or NULL unless the
 * line leaves no doubt. The caller frees it. */
char *source_object_name(const char *line, uint32_t operation);

#endif
