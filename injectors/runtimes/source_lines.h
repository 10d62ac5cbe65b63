/* What is known of each line that a script has run. A file is read when its first line runs. For
 * the thread that has the turn; everything returned lasts as long as the process. */
#ifndef JOSTLE_SOURCE_LINES_H
#define JOSTLE_SOURCE_LINES_H

#include "mentions.h"

struct source_line {
    const struct source_file *file;
    int number;
    uint64_t place;   /* see interpreter_site */
    const char *text; /* up to the end of the file; NULL without the source */

    /* How often it has run since another thread last ran it. */
    uint32_t thread;
    uint64_t hits;
    uint64_t next_reported;

    size_t mention_count;
    struct mention mentions[];
};

/* `locate` gives the path at which the file can be read now, and is called only for a new file. It
 * may be NULL. */
struct source_line *source_line_at(enum language language, const char *path, int number,
                                   const char *(*locate)(void));

/* The mention on which Ruby's `method` is called; NULL unless there is just one. */
const struct mention *source_line_receiver(const struct source_line *line, const char *method);

#endif
