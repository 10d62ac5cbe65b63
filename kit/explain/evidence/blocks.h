/* The life of each heap block of a detailed run, and what was done to one after its end. */
#ifndef JOSTLE_BLOCKS_H
#define JOSTLE_BLOCKS_H

#include "record/run.h"

struct block_life {
    struct heap_change made;
    struct heap_change freed; /* its address is 0 if that never happened, like the next */
    struct heap_change freed_again;
    uint32_t process;
};

struct blocks;

/* Copies what it needs. Empty for a run that was not detailed. */
struct blocks *blocks_new(const struct run_result *result);
void blocks_free(struct blocks *blocks);

/* The block, live or freed, that holds an address just before the event at `step`; NULL if none is
 * known to. Steps must not go back from one call to the next. The block lasts as long as the rest.
 */
const struct block_life *blocks_find(struct blocks *blocks, uint32_t process, uint64_t address,
                                     uint64_t step);

/* From `step` on, the process is another program. */
void blocks_forget(struct blocks *blocks, uint32_t process, uint64_t step);

/* Whether the block was free at `step`, with its memory still the allocator's. */
bool block_is_free(const struct block_life *block, uint64_t step);

/* The first block that was freed twice, or NULL. No call of blocks_find may follow. */
const struct block_life *blocks_freed_twice(struct blocks *blocks);

/* Of struct heap_change: all that the run recorded. */
const GArray *blocks_changes(const struct blocks *blocks);

#endif
