/* Reads the target's source files, for excerpts and for the names that a line gives things. */
#ifndef JOSTLE_SOURCE_H
#define JOSTLE_SOURCE_H

#include "finding/model.h"

/* A new array of the lines of a file; empty if it cannot be read. */
GPtrArray *source_read_lines(const char *file);

/* Copies into the finding the line of each of its locations, from the files that exist. They
 * replace any that it has. */
void source_add_excerpts(struct finding *finding);

/* Once it has its story: drops every line that the story does not quote. */
void source_keep_quoted(struct finding *finding);

/* The expression in `line` that `operation` acts on, such as "pool->mutex", or NULL unless the
 * line leaves no doubt. The caller frees it. */
char *source_object_name(const char *line, uint32_t operation);

/* Whether such a name starts with a package that a Go file imports, as `time.Second` does. */
bool source_names_package(const char *file, const char *name);

/* As source_object_name, for a line that calls a wrapper: the one argument whose name suits the
 * operation. */
char *source_argument_name(const char *line, uint32_t operation);

/* The same for a line of a script that calls `method`: its receiver. */
char *source_receiver_name(const char *line, const char *method);

/* The same for the one lock or queue on which the line makes an operation. */
char *source_script_object_name(const char *line, uint32_t operation);

#endif
