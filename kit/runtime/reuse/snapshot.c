/* Saves the process's private memory, and puts back the pages that runs have written.
 *
 * The process is a fork, so a page that it has written is one that it no longer shares with the
 * warm process; and the first write to each is a page fault, so the kernel need be asked again
 * only after a run that had one. */
#include "runtime/base/mappings.h"
#include "runtime/modules/unwind.h"
#include "store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

/* Each page of it has to be looked up. A copy of a snapshot has more to gain, and Go reserves much.
 */
enum { MAX_WRITABLE_BYTES = 256 << 20, MAX_WRITABLE_BYTES_IN_COPY = 1 << 30 };

static bool list_page(uintptr_t page)
{
    if (store->saved_count == (store->is_copy ? MANY_PAGES : FEW_PAGES))
        return false;
    store->saved_pages[store->saved_count++] = page;
    return true;
}

/* Narrows the range to a little from its first page in use, or to nothing. Most of a large mapping
 * is never touched, and from Linux 6.7 on the kernel can skip that. */
static struct range find_used_part(long pagemap, struct range range)
{
    enum { IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4, PART_BYTES = 2 << 20 };
    uint64_t found[3] = {range.end};
    struct {
        uint64_t size, flags, start, end, walk_end, found, room, most_pages, inverted, all_of,
            any_of, shown;
    } scan = {.size = sizeof scan,
              .start = range.start,
              .end = range.end,
              .found = (uintptr_t)found,
              .room = 1,
              .most_pages = 1,
              .any_of = IS_PRESENT | IS_SWAPPED};
    if (range.end - range.start <= PART_BYTES ||
        KERNEL(SYS_ioctl, pagemap, _IOWR('f', 16, scan), &scan) < 0)
        return range;
    return (struct range){found[0], least(found[0] + PART_BYTES, range.end)};
}

/* Calls `visit` with the page map's entry for each page that is in use, until it returns false. */
static bool each_page(long pagemap, struct range region, bool (*visit)(uintptr_t, uint64_t))
{
    uint64_t *entries = store->page_entries;
    for (uintptr_t page = region.start; page < region.end;) {
        const struct range part = find_used_part(pagemap, (struct range){page, region.end});
        page = part.start;
        const size_t count = least((part.end - page) / PAGE_BYTES, COUNT_OF(store->page_entries));
        if (KERNEL(SYS_pread64, pagemap, entries, count * sizeof *entries,
                   page / PAGE_BYTES * sizeof *entries) != (long)(count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++, page += PAGE_BYTES)
            if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) && !visit(page, entries[i]))
                return false;
    }
    return true;
}

/* A page that MADV_GUARD_INSTALL has made a guard is listed as swapped out, and faults if read. */
static bool is_swapped(uintptr_t page, uint64_t entry)
{
    return (entry & PAGE_SWAPPED) && is_readable((const void *)page);
}

static bool list_if_resident(uintptr_t page, uint64_t entry)
{
    return (!(entry & PAGE_PRESENT) && !is_swapped(page, entry)) || list_page(page);
}

/* A file's pages are read in, so that only those of anonymous memory can be absent. */
static bool add_region(const struct mapping *mapping, void *data)
{
    size_t *writable = data;
    const bool trampolines = mapping->of_file && mapping->protection & PROT_EXEC;
    if (!(mapping->protection & PROT_WRITE) || mapping->is_shared || trampolines ||
        mapping->start == (uintptr_t)store)
        return true;
    *writable += mapping->end - mapping->start;
    if (store->region_count == MAX_REGIONS ||
        *writable > (store->is_copy ? MAX_WRITABLE_BYTES_IN_COPY : MAX_WRITABLE_BYTES))
        return false;
    store->regions[store->region_count++] =
        (struct region){{mapping->start, mapping->end},
                        !mapping->of_file && mapping->protection == (PROT_READ | PROT_WRITE)};
    for (uintptr_t page = mapping->start; mapping->of_file && page < mapping->end;
         page += PAGE_BYTES)
        if (KERNEL(SYS_madvise, page, PAGE_BYTES, MADV_POPULATE_READ) != 0)
            return false;
    return true;
}

static bool each_writable_page(bool (*visit)(uintptr_t, uint64_t))
{
    const long pagemap = KERNEL(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    bool complete = true;
    for (size_t i = 0; complete && i < store->region_count; i++)
        complete = each_page(pagemap, store->regions[i].range, visit);
    KERNEL(SYS_close, pagemap);
    return complete;
}

bool snapshot_take(void)
{
    if (!mappings_each(add_region, &(size_t){0}) || !each_writable_page(list_if_resident))
        return false;
    if (store->saved_count > store->most_pages)
        store->saved_count = 0;
    KERNEL(SYS_madvise, store->saved, store->saved_count * PAGE_BYTES, MADV_POPULATE_WRITE);
    for (size_t i = 0; i < store->saved_count; i++)
        memcpy(store->saved[i], (const void *)store->saved_pages[i], PAGE_BYTES);
    return true;
}

bool snapshot_is_plain(struct range range)
{
    for (size_t i = 0; i < store->region_count; i++)
        if (range_holds(store->regions[i].range, range))
            return store->regions[i].is_plain;
    return false;
}

/* The index of the first saved page from this one on. */
static size_t find_saved(uintptr_t page)
{
    size_t low = 0, high = store->saved_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (store->saved_pages[middle] < page)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const void *find_original(uintptr_t page)
{
    const size_t index = find_saved(page);
    return index < store->saved_count && store->saved_pages[index] == page ? store->saved[index]
                                                                           : NULL;
}

void snapshot_refill(struct range range)
{
    for (size_t i = find_saved(range.start);
         i < store->saved_count && store->saved_pages[i] < range.end; i++)
        memcpy((void *)store->saved_pages[i], store->saved[i], PAGE_BYTES);
}

static bool list_if_written(uintptr_t page, uint64_t entry)
{
    if (!is_swapped(page, entry) && (entry & (PAGE_EXCLUSIVE | PAGE_OF_FILE)) != PAGE_EXCLUSIVE)
        return true;
    if (store->dirty_count == store->most_pages)
        return false;
    store->dirty[store->dirty_count].page = (void *)page;
    store->dirty[store->dirty_count++].original = find_original(page);
    return true;
}

static uint64_t count_faults(void)
{
    struct rusage usage = {0};
    KERNEL(SYS_getrusage, RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

bool snapshot_restore(void)
{
    struct store *own = store;
    const uint64_t faults = count_faults();
    if (faults != own->faults) {
        own->faults = faults;
        own->dirty_count = 0;
        if (!each_writable_page(list_if_written))
            return false;
    }
    for (size_t i = 0; i < own->dirty_count; i++) {
        if (own->dirty[i].original)
            memcpy(own->dirty[i].page, own->dirty[i].original, PAGE_BYTES);
        else
            memset(own->dirty[i].page, 0, PAGE_BYTES);
    }
    return true;
}
