/* The one definition of a conflict, for the search, the focus and the story. Two operations
 * conflict, so that their order may matter, when
 *
 *   1. their footprints overlap and at least one of them writes, and
 *   2. they are made by two threads whose lineage does not fix their order.
 *
 * Locks and other synchronisation rule nothing out, as another run may take them in another order.
 * Any thread may call these functions. */
#ifndef JOSTLE_CONFLICT_H
#define JOSTLE_CONFLICT_H

#include "run.h"

/* What the `object` of an operation's event is. */
enum object_kind {
    OBJECT_NONE,
    OBJECT_MEMORY,
    OBJECT_THREAD,
    OBJECT_DESCRIPTOR,
    OBJECT_PATH,
    OBJECT_KIND_COUNT
};

/* Follows the groups in operation.h. */
static inline enum object_kind object_kind_of(uint32_t operation)
{
    if (operation >= OP_LOAD && operation <= OP_FUTEX_WAKE)
        return operation == OP_PAUSE ? OBJECT_NONE : OBJECT_MEMORY;
    if ((operation >= OP_MAY_READ && operation <= OP_QUEUE_TAKE) ||
        (operation >= OP_CHANNEL_SEND && operation <= OP_TIMER_SET))
        return OBJECT_MEMORY;
    if (operation >= OP_THREAD_CREATE && operation <= OP_CANCEL)
        return OBJECT_THREAD;
    if (operation >= OP_READ && operation <= OP_FILE_LOCK)
        return OBJECT_DESCRIPTOR;
    return operation == OP_FILE_LOOK || operation == OP_FILE_CHANGE ? OBJECT_PATH : OBJECT_NONE;
}

/* The bytes that an operation touches. Things that have no address are given a word above all
 * memory. A `size` of 0 means that the operation conflicts with nothing. */
struct footprint {
    uint64_t start;
    uint64_t size;
    bool writes;
};

enum { WORD_BYTES = 8 };

#define FOOTPRINT_OF_DESCRIPTORS (UINT64_C(1) << 62)
#define FOOTPRINT_OF_PATHS (UINT64_C(1) << 63)

/* `object` and `extent` are those of the operation's event. A call on a lock or the like touches
 * the object's first word. The two ends of a pipe have different numbers, so all descriptors count
 * as one object, which a poll reads. */
static inline struct footprint footprint_of(uint32_t operation, uint64_t object, uint64_t extent)
{
    const uint32_t effects = operation_effects(operation);
    const bool writes = effects & EFFECT_WRITE;
    switch (object_kind_of(operation)) {
    case OBJECT_MEMORY:
        if (effects & EFFECT_INSTRUCTION || operation == OP_FREE)
            return (struct footprint){object, extent ? extent : WORD_BYTES, writes};
        return (struct footprint){object / WORD_BYTES * WORD_BYTES, WORD_BYTES, writes};
    case OBJECT_DESCRIPTOR:
        return (struct footprint){FOOTPRINT_OF_DESCRIPTORS, WORD_BYTES, writes};
    case OBJECT_PATH:
        return (struct footprint){object * WORD_BYTES | FOOTPRINT_OF_PATHS, WORD_BYTES, writes};
    default:
        return (struct footprint){FOOTPRINT_OF_DESCRIPTORS,
                                  operation == OP_POLL || operation == OP_EPOLL ? WORD_BYTES : 0,
                                  false};
    }
}

/* Processes have their private memory at the same addresses. This gives an address that `thread`
 * has used a number that no other process's has, unless the memory may be shared. */
static inline uint64_t address_in_run(const struct run_result *result, uint32_t thread,
                                      uint64_t address)
{
    enum { ADDRESS_BITS = 48, SPACES = 1 << 12 }; /* which stay below OBJECT_IN_SCRIPT */
    if (result->totals.processes < 2 || address >> ADDRESS_BITS)
        return address;
    const uint32_t process = result->threads[thread].process;
    return process_may_share(&result->processes[process], address)
               ? address
               : address | (uint64_t)(1 + process % (SPACES - 1)) << ADDRESS_BITS;
}

/* The footprint of an event that begins an operation, for comparing with any other of its run. */
static inline struct footprint footprint_in_run(const struct run_result *result,
                                                const struct event *event)
{
    const struct visit *visit = &result->visits[event->visit];
    struct footprint footprint = footprint_of(visit->operation, event->object, event->extent);
    footprint.start = address_in_run(result, visit->thread, footprint.start);
    return footprint;
}

static inline bool footprints_overlap(struct footprint a, struct footprint b)
{
    return a.size && b.size && (a.start - b.start < b.size || b.start - a.start < a.size);
}

static inline bool footprints_conflict(struct footprint a, struct footprint b)
{
    return (a.writes || b.writes) && footprints_overlap(a, b);
}

/* A reader of a whole log keeps its tables by the word: it sees a footprint as the words from
 * `start / WORD_BYTES` on, and in each the bytes that footprint_bytes gives. */

/* The widest instruction touches 64 bytes. Of a freed block, the fields that matter come first. */
enum { MAX_ACCESS_WORDS = 8, MAX_FREED_WORDS = 64 };

static inline uint64_t footprint_words(struct footprint footprint, uint64_t most)
{
    const uint64_t size = MIN(footprint.size, most * WORD_BYTES);
    return size ? (footprint.start % WORD_BYTES + size + WORD_BYTES - 1) / WORD_BYTES : 0;
}

/* A bit for each byte that the footprint has in its `index`th word. */
static inline uint8_t footprint_bytes(struct footprint footprint, uint64_t index)
{
    const uint64_t offset = footprint.start % WORD_BYTES;
    const uint64_t end = MIN(offset + footprint.size - index * WORD_BYTES, WORD_BYTES);
    return (uint8_t)(((1U << end) - 1) & (index ? UINT8_MAX : 0xffU << offset));
}

/* Who started and who joined each thread of a run: the order that no schedule can undo. */
struct lineage;

struct lineage *lineage_new(void);
void lineage_free(struct lineage *lineage);

/* Forgets the run that it held. */
void lineage_read(struct lineage *lineage, const struct run_result *result);

/* The index of the thread with logical id `id`, or INDEX_NONE. */
uint32_t lineage_thread(const struct lineage *lineage, uint64_t id);

/* Whether what thread `first` did at the step `earlier` comes before what `second` did at `later`
 * under every schedule. */
bool lineage_orders(const struct lineage *lineage, uint32_t first, uint64_t earlier,
                    uint32_t second, uint64_t later);

#endif
