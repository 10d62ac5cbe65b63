#include "scratch.h"

#include "runtime/base/notes.h"
#include "runtime/base/segment.h"

#include <string.h>

/* Sizes are powers of two. There is room for 4,096 stand-ins, or a poll of 4 million descriptors.
 */
enum { SMALLEST_ORDER = 8, ORDERS = 27, ROOM = 1 << (ORDERS - 1) };

struct header {
    _Alignas(16) uint32_t order;
    uint32_t next_free;
};

/* A link is an offset plus 1. */
struct blocks {
    uint32_t used;
    uint32_t first_free[ORDERS];
};

static RUN_TABLE(char, room, ROOM);
static RUN_STATE(struct blocks, blocks);

void *scratch_take(size_t size)
{
    uint32_t order = SMALLEST_ORDER;
    while (order < ORDERS && (size_t)1 << order < size + sizeof(struct header))
        order++;
    if (order == ORDERS || (!blocks->first_free[order] && 1U << order > ROOM - blocks->used))
        run_abandon(
            "the target's blocked calls need more than %d MB for their requests; give it less work",
            ROOM >> 20);
    const uint32_t link = blocks->first_free[order];
    struct header *header = (struct header *)(void *)(room + (link ? link - 1 : blocks->used));
    if (link)
        blocks->first_free[order] = header->next_free;
    else
        blocks->used += 1U << order;
    header->order = order;
    return header + 1;
}

void *scratch_copy(const void *original, size_t size)
{
    return memcpy(scratch_take(size), original, size);
}

void scratch_give_back(void *block)
{
    if (!block)
        return;
    struct header *header = (struct header *)block - 1;
    header->next_free = blocks->first_free[header->order];
    blocks->first_free[header->order] = (uint32_t)((char *)header - room) + 1;
}
