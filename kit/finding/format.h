/* A finding's two files, as text. Parsing takes any bytes, within fixed limits on memory. An error
 * is the middle of a sentence, such as "line 3 is not JSON". */
#ifndef JOSTLE_FINDING_FORMAT_H
#define JOSTLE_FINDING_FORMAT_H

#include "model.h"

#define FINDING_FILE "finding.json"
#define TIMELINE_FILE "timeline.json"

enum { FINDING_VERSION = 3, FINDING_MAX_BYTES = 256 << 20, FINDING_MAX_DEPTH = 32 };

/* The caller frees the text. */
char *finding_to_json(const struct finding *finding);
char *timeline_to_json(const struct finding *finding);

struct finding *finding_from_json(const char *text, size_t size, GError **error);

/* Replaces the finding's events. A timeline that belongs to another finding gives none. */
bool timeline_from_json(struct finding *finding, const char *text, size_t size, GError **error);

#endif
