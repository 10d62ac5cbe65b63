/* A script's backtrace as text: a title, then "PATH:LINE:in 'NAME'" for each frame, innermost
 * first. Library frames are abridged, so that the application's own lines stand out. */
#ifndef JOSTLE_BACKTRACE_H
#define JOSTLE_BACKTRACE_H

#include <jostle.h>

struct backtrace {
    unsigned frames;
    unsigned in_library; /* how many of the latest frames are a library's */
    bool left_library;
    size_t length;
    char text[4096];
};

void backtrace_start(struct backtrace *backtrace, const char *title);
void backtrace_add(struct backtrace *backtrace, const char *path, int line, const char *name);
void backtrace_note(struct backtrace *backtrace, enum jostle_note_kind kind);

/* Where this thread's suspended fibers or tasks stopped. That is written down as each stops,
 * because by the time of a failure its memory may have been freed. NULL when there are too many. */
struct backtrace *suspended_add(const void *key);
void suspended_remove(const void *key);
void suspended_note_all(void);

/* For a script of the standard library or of an installed package, the end of its path, which is
 * enough to name it. NULL for one of the application's. */
const char *library_script(const char *path);

#endif
