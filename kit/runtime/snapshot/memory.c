/* The memory that a fork does not simply copy. What the target has asked a fork to leave out is
 * copied after all. A shared file that has been made anew is mapped anew. Shared memory with no
 * name stays the same memory, as there is one run at a time, and its contents are put back. */
#include "template.h"

#include "runtime/base/lines.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Asking which of its pages are in use takes each run about a millisecond for a gigabyte. */
#define MOST_SHARED_BYTES (UINT64_C(4) << 30)

struct listing {
    struct shared_mapping mapping; /* the latest */
    bool is_segment;               /* of System V */
    const char *obstacle;
};

static uint64_t number_after_one(const char **line, unsigned base)
{
    ++*line;
    return lines_number(line, base);
}

static void read_mapping(const char *line, struct shared_mapping *mapping)
{
    *mapping = (struct shared_mapping){.start = lines_number(&line, 16)};
    mapping->end = number_after_one(&line, 16);
    mapping->protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                          (line[3] == 'x' ? PROT_EXEC : 0);
    line += sizeof " rwx";
    mapping->offset = lines_number(&line, 16);
    mapping->file.device = lines_number(&line, 16) << 32;
    mapping->file.device |= number_after_one(&line, 16);
    mapping->file.inode = lines_number(&line, 10);
    while (*line == ' ')
        line++;
    if (!text_find(line, " (deleted)"))
        text_format(mapping->path, sizeof mapping->path, "%s", line);
}

static const char *add_unforked(const struct shared_mapping *mapping, int advice)
{
    if (TEMPLATE->unforked_count == MAX_UNFORKED)
        return "it has too many mappings";
    TEMPLATE->unforked[TEMPLATE->unforked_count].start = mapping->start;
    TEMPLATE->unforked[TEMPLATE->unforked_count].end = mapping->end;
    TEMPLATE->unforked[TEMPLATE->unforked_count++].advice = advice;
    return NULL;
}

/* Its inode is its id. */
static bool is_own_segment(const struct shared_mapping *mapping)
{
    for (uint32_t i = 0; i < shared->ipc.count; i++)
        if (shared->ipc.objects[i].call == SYS_shmget &&
            (uint64_t)shared->ipc.objects[i].id == mapping->file.inode)
            return true;
    return false;
}

static const char *add_shared(const struct shared_mapping *mapping, bool is_segment)
{
    if (mapping->start - (uintptr_t)shared < sizeof *shared)
        return NULL;
    if (is_segment && !is_own_segment(mapping))
        return "it shares memory with something outside";
    if (TEMPLATE->shared_count == MAX_SHARED_MAPPINGS)
        return "it has too many shared mappings";
    TEMPLATE->shared[TEMPLATE->shared_count++] = *mapping;
    return NULL;
}

/* A line of smaps. Only those that begin a mapping start with no capital letter. */
static bool read_line(const char *line, void *data)
{
    struct listing *listing = data;
    if (*line < 'A' || *line > 'Z') {
        read_mapping(line, &listing->mapping);
        listing->is_segment = text_find(line, " /SYSV");
    }
    if (!text_after(line, "VmFlags:"))
        return false;
    if (text_find(line, " dc"))
        listing->obstacle = add_unforked(&listing->mapping, MADV_DONTFORK);
    if (!listing->obstacle && text_find(line, " wf"))
        listing->obstacle = add_unforked(&listing->mapping, MADV_WIPEONFORK);
    if (!listing->obstacle && text_find(line, " ms"))
        listing->obstacle = add_shared(&listing->mapping, listing->is_segment);
    return listing->obstacle;
}

/* False if another template, or another mapping of this one, has it already. */
static bool claim(const struct shared_mapping *mapping)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    const struct frozen_memory memory = {mapping->file, mapping->offset,
                                         mapping->end - mapping->start};
    for (uint32_t i = 0; i < snapshot->memory_count; i++)
        if (memcmp(&snapshot->memories[i], &memory, sizeof memory) == 0)
            return false;
    if (snapshot->memory_count < MAX_FROZEN_MEMORIES)
        snapshot->memories[snapshot->memory_count++] = memory;
    return true;
}

static size_t page_count(const struct shared_mapping *mapping)
{
    return (mapping->end - mapping->start) / PAGE_BYTES;
}

/* After the pages come two bytes for each: whether it was in use, and whether it is now. */
static const char *save_contents(struct shared_mapping *mapping)
{
    const size_t size = mapping->end - mapping->start, pages = page_count(mapping);
    const size_t room = size + (2 * pages / PAGE_BYTES + 1) * PAGE_BYTES;
    const uintptr_t address = SAVED_MEMORY_ADDRESS + TEMPLATE->saved_end;
    if ((TEMPLATE->saved_end += room) > MOST_SHARED_BYTES ||
        KERNEL(SYS_mmap, address, room, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
               0) != (long)address ||
        KERNEL(SYS_mincore, mapping->start, size, address + size) != 0)
        return "it has too much shared memory";
    KERNEL(SYS_madvise, address, room, MADV_DONTFORK);
    mapping->saved = (unsigned char *)address;
    for (size_t page = 0; page < pages; page++)
        if (mapping->saved[size + page] & 1)
            memcpy(mapping->saved + page * PAGE_BYTES,
                   (const void *)(mapping->start + page * PAGE_BYTES), PAGE_BYTES);
    return NULL;
}

/* The kernel lists an overlay's file by the numbers of the one beneath. */
static bool identify(const char *path, struct file_identity *file)
{
    struct stat status = {0};
    const long error = KERNEL(SYS_stat, path, &status);
    *file = (struct file_identity){status.st_dev, status.st_ino};
    return !error && S_ISREG(status.st_mode);
}

const char *memory_freeze(void)
{
    struct listing listing = {0};
    lines_any("/proc/thread-self/smaps", read_line, &listing);
    if (listing.obstacle || !listing.mapping.end)
        return listing.obstacle ? listing.obstacle : "its mappings cannot be listed";
    for (size_t i = 0; i < TEMPLATE->unforked_count; i++)
        if (KERNEL(SYS_madvise, TEMPLATE->unforked[i].start,
                   TEMPLATE->unforked[i].end - TEMPLATE->unforked[i].start,
                   TEMPLATE->unforked[i].advice == MADV_DONTFORK ? MADV_DOFORK : MADV_KEEPONFORK))
            return "it has memory that cannot be forked";
    const char *obstacle = NULL;
    for (size_t i = 0; !obstacle && i < TEMPLATE->shared_count; i++) {
        struct shared_mapping *mapping = &TEMPLATE->shared[i];
        if (mapping->path[0] == '/')
            obstacle = identify(mapping->path, &mapping->file) ? NULL : "it has mapped a device";
        else if (!(mapping->protection & PROT_WRITE))
            obstacle = "it has shared memory that it cannot write";
        else if (claim(mapping))
            obstacle = save_contents(mapping);
    }
    return obstacle;
}

static void put_back_contents(const struct shared_mapping *mapping)
{
    const size_t size = mapping->end - mapping->start, pages = page_count(mapping);
    const unsigned char *was_used = mapping->saved + size;
    unsigned char *is_used = mapping->saved + size + pages;
    KERNEL(SYS_mincore, mapping->start, size, is_used);
    for (size_t page = 0; page < pages; page++) {
        void *contents = (void *)(mapping->start + page * PAGE_BYTES);
        if (was_used[page] & 1)
            memcpy(contents, mapping->saved + page * PAGE_BYTES, PAGE_BYTES);
        else if (is_used[page] & 1)
            memset(contents, 0, PAGE_BYTES);
    }
}

void memory_put_back(void)
{
    for (size_t i = 0; i < TEMPLATE->shared_count; i++)
        if (TEMPLATE->shared[i].saved)
            put_back_contents(&TEMPLATE->shared[i]);
}

static bool map_again(const struct shared_mapping *mapping)
{
    struct file_identity file;
    if (identify(mapping->path, &file) && memcmp(&file, &mapping->file, sizeof file) == 0)
        return true;
    const long fd =
        KERNEL(SYS_open, mapping->path, mapping->protection & PROT_WRITE ? O_RDWR : O_RDONLY);
    const long address = KERNEL(SYS_mmap, mapping->start, mapping->end - mapping->start,
                                mapping->protection, MAP_SHARED | MAP_FIXED, fd, mapping->offset);
    KERNEL(SYS_close, fd);
    return !kernel_failed(address);
}

const char *memory_renew(void)
{
    for (size_t i = 0; i < TEMPLATE->shared_count; i++)
        if (TEMPLATE->shared[i].path[0] == '/' && !map_again(&TEMPLATE->shared[i]))
            return "a file that it has mapped cannot be mapped again";
    for (size_t i = 0; i < TEMPLATE->unforked_count; i++)
        KERNEL(SYS_madvise, TEMPLATE->unforked[i].start,
               TEMPLATE->unforked[i].end - TEMPLATE->unforked[i].start,
               TEMPLATE->unforked[i].advice);
    return NULL;
}
