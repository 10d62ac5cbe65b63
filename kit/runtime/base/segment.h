/* The memory that all of a run's processes share, and each module's private part of it.
 *
 * One scheduler serves the whole process tree, so a module keeps in this memory whatever another
 * process must see. Processes map it at different addresses, so it holds indexes, not pointers.
 * Only the thread that has the turn may touch it, unless a module says otherwise. */
#ifndef JOSTLE_SEGMENT_H
#define JOSTLE_SEGMENT_H

#include "basics.h"
#include "protocol/shared.h"

/* NULL in a process that jostle does not control. */
extern HIDDEN struct shared *shared;

/* This process's index in the run's record. */
extern HIDDEN uint32_t this_process;

static inline bool edition_has(enum edition change)
{
    return shared->settings.edition >= change;
}

enum part_kind { PART_OF_RUN, PART_TABLE, PART_OF_THREAD, PART_OF_PROCESS, PART_KINDS };

/* The room for all modules' parts in each thread and each process. */
enum { THREAD_PARTS_BYTES = 448, PROCESS_PARTS_BYTES = 160 };

struct part {
    void *place; /* receives the part's address, or its offset within a thread or a process */
    uint32_t size;
    uint32_t kind;
};

#define PART(name, size, kind)                                                                    \
    __attribute__((used, aligned(8),                                                              \
                   section("jostle_parts"))) static const struct part name##_part = {&name, size, \
                                                                                     kind}

/* `static RUN_STATE(struct counts, counts);` declares a pointer to a small object that is zero when
 * the program starts, and is put back for each run. */
#define RUN_STATE(type, name) \
    type *name;               \
    PART(name, sizeof(type), PART_OF_RUN)

/* The same for a large array, whose pages cost nothing until they are touched. It is neither zeroed
 * nor put back, so keep the count of its valid entries in RUN_STATE, and do not change an entry
 * that was made before the run began. */
#define RUN_TABLE(type, name, count) \
    type *name;                      \
    PART(name, sizeof(type) * (count), PART_TABLE)

/* Makes `segment` the shared memory, and gives every module its parts. False if they do not fit. */
bool segment_divide(struct shared *segment);

/* The size of all RUN_STATE together, which lies at the start of `shared->run_state`. */
size_t segment_state_size(void);

#endif
