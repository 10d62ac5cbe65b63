#include "known.h"
#include "runtime/base/renewed.h"
#include "runtime/core/begin.h"

enum { MAX_KNOWN = 1 << 19, BUCKETS = 1 << 14 };

/* Chains run from older entries to newer ones. Links are indexes plus 1. */
static RUN_TABLE(uint32_t, buckets, BUCKETS);
static RUN_TABLE(struct known, entries, MAX_KNOWN);
static RUN_STATE(uint32_t, count);
/* The entries that all runs share. One that a run changes is hidden by a newer copy. */
static RUN_STATE(uint32_t, shared_count);

static uint32_t bucket_of(uint64_t device, uint64_t inode)
{
    return (uint32_t)(hash_mix(hash_mix(0, device), inode) >> 32) % BUCKETS;
}

/* Finds the object's newest entry, and gives the last link of its chain. Nothing is cleared between
 * runs: a link that an earlier run left does not lead to a newer entry of the same bucket. */
static uint32_t *search(uint64_t device, uint64_t inode, struct known **found)
{
    const uint32_t bucket = bucket_of(device, inode);
    uint32_t *link = &buckets[bucket];
    for (uint32_t previous = 0; *link > previous && *link <= *count;) {
        struct known *entry = &entries[*link - 1];
        if (entry->device == device && entry->inode == inode)
            *found = entry;
        else if (bucket_of(entry->device, entry->inode) != bucket)
            break;
        previous = *link;
        link = &entry->next;
    }
    return link;
}

struct known *known_find(uint64_t device, uint64_t inode)
{
    struct known *found = NULL;
    renewed_file_before(&device, &inode);
    if (*count)
        search(device, inode, &found);
    return found;
}

struct known *known_add(uint64_t device, uint64_t inode)
{
    struct known *found = NULL;
    renewed_file_before(&device, &inode);
    uint32_t *link = search(device, inode, &found);
    if (found && (found >= entries + *shared_count || !run_has_begun()))
        return found;
    if (*count == MAX_KNOWN)
        run_abandon("the target used more than %d files and sockets in one run; give it less work",
                    MAX_KNOWN);
    struct known *added = &entries[*count];
    *added = found ? *found : (struct known){.device = device, .inode = inode};
    added->next = 0;
    *link = ++*count;
    if (!run_has_begun())
        *shared_count = *count;
    return added;
}
