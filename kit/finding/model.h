/* What a finding holds: plain data, owned by the finding, and all that a report may look at.
 * In a loaded finding every list exists, every index is in range or INDEX_NONE, and a text is NULL
 * unless its comment says "always". Texts come from the target, so they may be any bytes.
 * schema.c gives each field its name in the saved file. */
#ifndef JOSTLE_FINDING_MODEL_H
#define JOSTLE_FINDING_MODEL_H

#include "record/conflict.h"
#include "record/target.h"

struct finding_module {
    char *identity; /* always */
    char *path;     /* always */
    bool listed;    /* in the arming, with exactly these addresses: */
    GArray *armed;  /* of uint64_t */
};

struct finding_variable {
    char *name;  /* always */
    char *value; /* NULL if it was not kept */
    bool needed; /* without it the target does not fail */
};

struct finding_frame {
    char *function;
    char *file;
    uint32_t line; /* 0 if unknown, like the next two */
    uint32_t column;
    uint32_t function_line;
    uint32_t line_digest; /* only at a place of the schedule; see finding_line_digest */
    bool called;          /* the next frame calls it, instead of having it inlined */
    bool wrapper;         /* it only passes one operation on, so its caller's line says more */
    bool cited;           /* a caller that a sentence gives as well */
};

/* Stands for the folder of Go's standard library, wherever that is. */
#define GO_ROOT "$GOROOT/src/"

/* Whether a source file belongs to the compiler or the system, and not to the program. */
static inline bool is_system_source(const char *file)
{
    static const char *const parts[] = {"/usr/include/", "/usr/lib/",     "/rustc/",
                                        "/rust/deps/",   "/include/c++/", "/libsanitizer/",
                                        "/compiler-rt/"};
    /* Stories ask this of every frame of every event, so the path is read once. */
    bool is_system = g_str_has_prefix(file, GO_ROOT);
    for (const char *at = file; !is_system && (at = strchr(at, '/')); at++)
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            is_system |= at[1] == parts[i][1] && strncmp(at, parts[i], strlen(parts[i])) == 0;
    /* A race in a script is told where it is, in a library too. */
    return is_system && !g_str_has_suffix(file, ".py") && !g_str_has_suffix(file, ".rb");
}

/* A code address. It has no frames where the module has no symbols. */
struct finding_location {
    uint32_t module;
    uint64_t address;
    uint64_t offset; /* from the start of its symbol */
    GArray *frames;  /* of struct finding_frame; innermost first */
};

struct finding_line {
    uint32_t number;
    char *text; /* always */
};

/* The lines of one file that lie around the finding's locations. */
struct finding_source {
    char *file;    /* always */
    GArray *lines; /* of struct finding_line */
};

/* A `struct place` that is free of one command's module ids and injector indexes. */
struct finding_place {
    uint32_t thread; /* the logical id */
    uint32_t module;
    uint64_t address;
    uint32_t aspect; /* ASPECT_INJECTOR for every injector */
    char *injector;
    uint32_t occurrence;
    uint32_t operation;
    uint32_t location; /* INDEX_NONE when there is no such place */
};

struct finding_intervention {
    uint32_t action;
    uint32_t value;
    struct finding_place at;
    struct finding_place until;
    uint32_t thread;
    uint64_t step;
    GArray *stack;   /* of location indexes, innermost first */
    char *fault;     /* what the injector says that it did */
    char *backtrace; /* in the target's language: a title, then a frame a line */
};

struct finding_process {
    char *program; /* always */
    int signal;    /* that killed it, or 0 */
};

/* As it was when the run ended. */
struct finding_thread {
    uint32_t id;
    char *name;
    uint32_t process;
    uint32_t state;
    bool spinning;
    bool keeps_house; /* it is a runtime's or a build tool's, and no part of the program */
    uint32_t operation;
    uint32_t object;
    uint32_t holder; /* a thread: the lock's holder, or the one being joined */
    uint32_t location;
    GArray *stack;
    GArray *backtraces; /* of char *, always */
    uint32_t number;    /* by which reports call it, if that is not its index plus 1; else 0 */
    bool is_goroutine;
    uint32_t started_at; /* the location of its `go` statement */
    bool is_bystander;   /* its wait has no part in the failure; not saved */
};

/* Something that threads act on: a variable, a lock, a descriptor or another thread. */
struct finding_object {
    char *name; /* always */
    bool named; /* the name is the program's own, not one made up such as "mutex 2" */
};

/* One sentence of the explanation. Names from the program stand between backticks. */
struct finding_sentence {
    char *text; /* always */
    uint32_t thread;
    uint32_t location;
    uint32_t intervention;
    uint64_t step;
    bool is_early; /* it comes before the first step; not saved */
};

/* Something that the story tells of, as it is in the failing run and in one that passes. */
struct finding_moment {
    char *text;         /* always */
    char *passing_text; /* where that differs */
    uint32_t thread;
    uint32_t location;
    uint32_t passing_order; /* its position there, from 1; 0 if that run never comes to it */
    bool unreached;         /* the failing run ends without it */
    bool decides;           /* it is one of the two whose order separates the runs */
};

struct finding_contrast {
    char *change;    /* how the passing run was made from the failing one; NULL without one */
    GArray *moments; /* of struct finding_moment, in the failing order */
};

/* One of the stacks in a sanitizer's report. */
struct finding_trace {
    char *title; /* always */
    GArray *stack;
};

struct finding_sanitizer {
    char *problem;  /* such as "AddressSanitizer: heap-use-after-free" */
    char *text;     /* the whole report, symbolized */
    GArray *traces; /* of struct finding_trace, from the first report */
};

#define STEP_NONE UINT64_MAX

struct finding_event {
    uint64_t step;
    uint64_t time;
    uint64_t waker;    /* at ASPECT_WOKEN, the step that woke the thread; else STEP_NONE */
    uint32_t thread;   /* never INDEX_NONE */
    uint32_t location; /* likewise */
    uint32_t object;
    uint32_t occurrence;
    uint16_t operation;
    uint16_t aspect;

    /* For the explanation, and not saved. */
    bool is_internal; /* it is on one of an interpreter's own locks or the like */
    struct footprint footprint;
    struct event_detail detail; /* zero unless the run was detailed */
};

struct finding_history {
    uint64_t seed;
    uint64_t runs;
    double seconds;
    uint32_t found_interventions;
    uint32_t replays;
    uint32_t reproduced;
    uint64_t times_seen;
    uint64_t runs_seen;
    uint32_t plain_runs; /* made without jostle's control, if it needs no intervention */
    uint32_t plain_failures;
};

struct finding {
    char *written_by; /* jostle's version */
    struct failure failure;
    char *doubt;               /* why it may be jostle's doing, which makes it only evidence */
    bool fails_in_every_order; /* and that is the doubt; not saved */
    char *reason;              /* an injector's, for failing the run */
    char *diagnosis;           /* what the run shows to be wrong, such as "use after free" */
    char *test;
    uint32_t culprit; /* a thread */
    uint32_t crash;   /* a location */
    GArray *story;    /* of struct finding_sentence */
    struct finding_contrast contrast;
    struct finding_history history;

    /* What replays it. */
    struct target *target; /* with a command, and without its environment */
    GArray *environment;   /* of struct finding_variable */
    GArray *schedule;      /* of struct finding_intervention */
    GArray *modules;       /* of struct finding_module */
    GStrv site_filters;
    uint64_t step_limit;

    /* What the run did. */
    uint64_t steps;
    uint64_t digest;
    uint64_t time;
    GBytes *output; /* may be NULL */
    struct finding_sanitizer sanitizer;
    GArray *processes; /* of struct finding_process */
    GArray *threads;   /* of struct finding_thread */
    GArray *objects;   /* of struct finding_object */
    GArray *locations; /* of struct finding_location */
    GArray *sources;   /* of struct finding_source */

    /* Of struct finding_event, by rising step, with gaps in a long run. Empty in a loaded finding
     * until finding_load_timeline. `stamp` ties the timeline's file to this finding. */
    GArray *events;
    uint64_t stamp;

    uint64_t real_time; /* nanoseconds that its run took; not saved */

    char *path;    /* where it was saved or loaded from, or NULL */
    char *folder;  /* that holds its files, or NULL */
    bool received; /* it came out of a bundle, so nothing in it runs unasked */
};

#define FINDING_ITEM(list, type, index) (&g_array_index(list, struct finding_##type, index))

/* Declares `item`, and points it at each element of `list` in turn. */
#define FINDING_EACH(type, item, list)                                                \
    for (struct finding_##type *item = (struct finding_##type *)(void *)(list)->data, \
                               *item##_end = item ? item + (list)->len : NULL;        \
         item != item##_end; item++)

/* With empty lists, no indexes and the default target. */
struct finding *finding_new(void);

/* Adds an element, likewise empty, to a list of structs in a finding. The pointer holds until the
 * list grows again. */
#define FINDING_ADD(list, type) \
    ((struct finding_##type *)schema_append(list, finding_##type##_fields))

/* Sixteen bits of its cause, which go into its folder's name. */
uint32_t finding_tag(const struct finding *finding);

static inline uint32_t finding_thread_number(const struct finding *finding, uint32_t index)
{
    const uint32_t number =
        index < finding->threads->len ? FINDING_ITEM(finding->threads, thread, index)->number : 0;
    return number ? number : index + 1;
}

/* Whether its first process is a Go program. */
bool finding_is_of_go(const struct finding *finding);

/* The index of the thread with logical id `id`, or INDEX_NONE. */
uint32_t finding_thread_index(const struct finding *finding, uint32_t id);

/* The index of the first event at or after `step`; the number of events if there is none. */
guint finding_event_index(const struct finding *finding, uint64_t step);

static inline guint event_index(const struct finding *finding, const struct finding_event *event)
{
    return (guint)(event - FINDING_ITEM(finding->events, event, 0));
}

/* Whether the thread blocks at this event, and does not just end. */
static inline bool event_is_wait(const struct finding_event *event)
{
    return event->aspect == ASPECT_BLOCK && event->operation != OP_THREAD_EXIT &&
           event->operation != OP_PROCESS_EXIT;
}

/* Whether the event at `index` is a wait that no call began, but a fault at `step`. */
bool finding_is_stall(const struct finding *finding, uint64_t step, guint index);

/* A line of source, or NULL if the finding does not hold it. */
const char *finding_source_line(const struct finding *finding, const char *file, uint32_t line);

/* A hash of the text of a frame's line, by which another build's is recognised; 0 if unknown. */
uint32_t finding_line_digest(const struct finding *finding, const struct finding_frame *frame);

#endif
