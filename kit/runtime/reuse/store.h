/* What outlives a run in a process that is used again. It lies in a mapping of its own, far from
 * the target's, which is never put back. */
#ifndef JOSTLE_REUSE_STORE_H
#define JOSTLE_REUSE_STORE_H

#include "runtime/arch/kept_thread.h"
#include "runtime/calls/table.h"

enum {
    PAGE_BYTES = 4096,
    MAX_REGIONS = 256,
    /* So many are saved in the mere hope that the run can be undone. */
    FEW_PAGES = 4096,
    /* And so many by a copy of a snapshot, once the last run has shown that it can be. */
    MANY_PAGES = 65536,
    MAX_HOLES = 256,
    MAX_KEPT_THREADS = 2048,
    MAX_NEW_MAPPINGS = 256
};

struct range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool range_holds(struct range outer, struct range inner)
{
    return inner.start >= outer.start && inner.end <= outer.end;
}

struct kept_stack {
    struct range range;
    long protection; /* as it was mapped */
    bool prepared;   /* it has its guard, and the rest is writable */
    bool unwanted;   /* the run has unmapped it */
    size_t guard;
};

struct hole {
    struct range range;
    bool is_unmapped; /* or else only emptied */
};

struct store {
    bool spoiled;
    bool is_copy;          /* of a snapshot; see snapshot/rewind.c */
    bool is_resting;       /* such a copy's run is over */
    bool has_new_settings; /* see UNDO_SETTINGS */
    uintptr_t resume;      /* the stack pointer at which each run starts */
    uintptr_t program_break;
    struct float_control float_control;

    /* snapshot.c */
    uint64_t faults;
    size_t region_count;
    size_t most_pages;  /* that `saved` has room for */
    size_t saved_count; /* 0 if the process has more, so that its run only shows whether it could be
                           undone */
    size_t dirty_count;

    size_t thread_count;

    /* holes.c */
    size_t hole_count;

    /* undo.c */
    bool break_moved;
    bool only_stacks; /* the run has mapped nothing else, so addresses fall as they did last time */
    bool stack_freed;
    bool first_stack_freed;
    struct range first_stack; /* that of the thread whose creation began the run; may be empty */
    uint64_t descriptors;     /* a bit for each that the run has opened */
    size_t mapping_count;
    size_t stack_count;
    size_t stacks_used;

    struct range mappings[MAX_NEW_MAPPINGS];
    struct kept_stack stacks[MAX_KEPT_THREADS];
    struct kept_thread threads[MAX_KEPT_THREADS]; /* each sleeps on the gate with its index */
    struct hole holes[MAX_HOLES];
    struct region {
        struct range range;
        bool is_plain; /* as mmap makes anonymous memory */
    } regions[MAX_REGIONS];
    unsigned char lookups[1 << 16]; /* every LOOKUP_CACHE, while the pages are put back */
    uint64_t page_entries[1 << 13];
    _Alignas(16) unsigned char own_stack[1 << 14];
    struct {
        void *page;
        const void *original; /* NULL for zeroes */
    } dirty[MANY_PAGES];
    uintptr_t saved_pages[MANY_PAGES];
    _Alignas(PAGE_BYTES) unsigned char saved[][PAGE_BYTES];
};

/* NULL unless this process may be used again. */
extern struct store *store;

static inline bool store_is_live(void)
{
    return store && this_process == 0 && !store->spoiled;
}

static inline void *store_stack_top(void)
{
    return store->own_stack + sizeof store->own_stack;
}

/* snapshot.c. Both run on the store's stack, and are false if the process is too large. */
bool snapshot_take(void);
bool snapshot_restore(void);

/* Also: whether the range lay within plain anonymous memory; and, for one that is now all zeroes,
 * puts back what it held. */
bool snapshot_is_plain(struct range range);
void snapshot_refill(struct range range);

/* holes.c: notes that the run is giving back older memory, unless that cannot be undone; and undoes
 * it, once the run's own mappings have gone. */
bool holes_add(struct range range, bool is_unmapped);
bool holes_fill(void);

/* pool.c: ends the kept threads that this run has not taken. */
void pool_dismiss(void);

/* undo.c: takes back what the run did in the kernel. False if that fails. */
bool undo_run(void);

#endif
