/* What a detailed run records for its explanation, beyond the events: who called what, the values
 * that were read, the life of heap blocks, and the lines of a script. Recording them makes no event
 * and no choice. The target can scribble on them, so a reader checks every count and index. */
#ifndef JOSTLE_DETAILS_H
#define JOSTLE_DETAILS_H

#include "record.h"

enum {
    MAX_CALL_PATHS = 1 << 17,
    MAX_DETAIL_TEXT_BYTES = 1 << 20,
    MAX_HEAP_CHANGES = 1 << 18,
    MAX_SCRIPT_STEPS = 1 << 18,
    /* Index 0 of the paths and of the texts is unused, so that zeroed memory means none. */
    NO_PATH = 0,
    NO_TEXT = 0
};

/* A frame and its callers. Equal paths are stored once, and a caller comes before its callees. */
struct call_path {
    site_key frame; /* as in struct stack; for a script's, one of the next two */
    uint32_t caller;
    uint32_t line; /* this and the rest are only a script's */
    uint32_t file; /* offsets in `texts` */
    uint32_t function;
};

#define FRAME_IN_SCRIPT SITE_NONE
#define FRAME_IN_SCRIPT_LIBRARY (SITE_NONE - 1)

static inline bool call_path_is_script(const struct call_path *path)
{
    return path->frame >= FRAME_IN_SCRIPT_LIBRARY;
}

enum { HAS_VALUE_BEFORE = 1, HAS_VALUE_AFTER = 2 };

/* For an instruction, the values are those in the memory that it touches. */
struct event_detail {
    uint64_t before;
    uint64_t after; /* at the run's next event */
    uint32_t path;  /* which starts at the event's own site, or at the thread's line of a script */
    uint32_t flags;
    uint32_t name; /* of a script's object: an offset in `texts` */
};

struct heap_change {
    uint64_t address;
    uint64_t size; /* 0 for a free */
    uint64_t step; /* events logged before it */
    uint32_t thread;
    uint32_t path;
};

/* The first five are those of enum jostle_script_step. */
enum script_step_kind {
    SCRIPT_LINE,
    SCRIPT_CALL,
    SCRIPT_RETURN,
    SCRIPT_RAISE,
    SCRIPT_THREAD,
    SCRIPT_INTERVENTION /* `object` is the index of one that has just fired */
};

struct script_step {
    uint64_t step; /* events logged before it */
    uint64_t object;
    uint32_t kind;
    uint32_t thread;
    uint32_t path;
    uint32_t name; /* offset in `texts` */
};

/* Once the steps are full, the first half stays, as it has the race that began a long spin. The
 * second half keeps the latest. */
static inline uint32_t script_step_slot(uint64_t number)
{
    const uint32_t half = MAX_SCRIPT_STEPS / 2;
    return (uint32_t)(number < half ? number : half + number % half);
}

/* The counts are zeroed before each detailed run, and the runtime clears the slots that it uses. */
struct detail_tables {
    uint32_t paths;
    uint32_t text_bytes;
    uint32_t heap_changes; /* those past the most are counted, but lost */
    uint64_t script_steps;
    uint32_t path_slots[2 * MAX_CALL_PATHS]; /* the runtime's hash tables */
    uint32_t text_slots[1 << 14];
};

struct details {
    struct detail_tables tables;
    struct call_path paths[MAX_CALL_PATHS];
    char texts[MAX_DETAIL_TEXT_BYTES];
    struct event_detail events[MAX_EVENTS]; /* at the same positions as the events */
    struct heap_change heap[MAX_HEAP_CHANGES];
    struct script_step script[MAX_SCRIPT_STEPS];
};

#endif
