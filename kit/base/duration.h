/* Durations, as people write and read them. */
#ifndef JOSTLE_DURATION_H
#define JOSTLE_DURATION_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Reads a duration such as 500ms, 30s or 2h, given for `option`, as nanoseconds. */
bool parse_duration(const char *option, const char *text, uint64_t *nanoseconds, GError **error);

/* Such as "20 ms" or "4.5 s". The caller frees it. */
char *duration_words(uint64_t nanoseconds);

#endif
