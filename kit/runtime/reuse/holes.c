/* Memory that a copy of a snapshot had when its run began, and has given back: as an interpreter
 * does at its exit, or any allocator. The call is really made, so that a later use faults and later
 * addresses fall as in a new process. Afterwards the hole is mapped and filled again. */
#include "store.h"

#include <sys/mman.h>

bool holes_add(struct range range, bool is_unmapped)
{
    if (!store->is_copy || store->hole_count == MAX_HOLES || !snapshot_is_plain(range))
        return false;
    store->holes[store->hole_count++] = (struct hole){range, is_unmapped};
    return true;
}

bool holes_fill(void)
{
    const struct hole *end = store->holes + store->hole_count;
    store->hole_count = 0;
    /* They may overlap, so none is filled until all are there. */
    for (const struct hole *hole = store->holes; hole < end; hole++)
        if (hole->is_unmapped &&
            kernel_failed(KERNEL(SYS_mmap, hole->range.start, hole->range.end - hole->range.start,
                                 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                                 -1, 0)))
            return false;
    for (const struct hole *hole = store->holes; hole < end; hole++)
        snapshot_refill(hole->range);
    return true;
}
