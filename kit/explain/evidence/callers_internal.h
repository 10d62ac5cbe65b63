/* What callers.c, for native code, and callers_script.c share. */
#ifndef JOSTLE_CALLERS_INTERNAL_H
#define JOSTLE_CALLERS_INTERNAL_H

#include "callers.h"

enum { DEEPEST_PATH = 64 };

/* Whether all that was seen of some kind was one and the same. */
struct variety {
    uint64_t first;
    enum { SEEN_NONE, SEEN_ONE, SEEN_SEVERAL } seen;
};

/* Whether that is news. */
static inline bool see(struct variety *variety, uint64_t value)
{
    if (variety->seen == SEEN_SEVERAL || (variety->seen == SEEN_ONE && variety->first == value))
        return false;
    *variety = (struct variety){value, variety->seen + 1};
    return true;
}

struct callers {
    struct finding *finding;
    struct locator *locator;
    GArray *paths; /* of struct call_path */
    GString *texts;
    GHashTable *stacks;          /* from a path to its array */
    GHashTable *functions;       /* from a file, line and name to a struct function */
    GHashTable *frame_functions; /* the same, by frame_key */
    GHashTable *made;            /* the index plus 1 of each location that was made from a stack */
    GHashTable *noted;           /* from a path and an operation to the variety of their objects */
    GHashTable *files;           /* from the text of a script's file to its whole path */
    GHashTable *lockers; /* from a script's line that takes locks to the variety of its callers */
    GHashTable *located; /* from a site, a path and an operation to a location plus 1 */
};

/* A new location at the address of `site`, with copies of the first `count` frames. */
uint32_t callers_add_location(struct finding *finding, uint32_t site, const GArray *frames,
                              guint count);

/* Learns that a script's frame operates on a lock. */
void callers_note_locker(struct callers *callers, const struct call_path *frame);

uint32_t callers_locate_in_script(const struct callers *callers, uint32_t site, uint32_t path,
                                  bool in_full);

#endif
