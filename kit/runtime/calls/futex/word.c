/* Follows the calls that map shared memory, which are few, so that a key costs no system call. */
#include "word.h"

#include "runtime/base/text.h"
#include "runtime/calls/io/file_times.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>

enum { PAGE_BYTES = 4096, FIRST_CAPACITY = 16 };

/* Who may map the same memory. */
enum reach {
    REACH_FORKS,    /* it has no name, and does not survive exec */
    REACH_CHILDREN, /* also a child that runs freely */
    REACH_ANYONE
};

struct mapping {
    uintptr_t start;
    uintptr_t end;
    struct futex_key key; /* of its start */
    enum reach reach;
    struct descriptor file; /* if it can be written through this */
};

static struct mapping first_mappings[FIRST_CAPACITY];

/* This process's. A fork inherits them with the mappings themselves. */
static struct {
    struct mapping *all;
    size_t count;
    size_t capacity;
} mappings = {first_mappings, 0, FIRST_CAPACITY};

static RUN_STATE(uint64_t, anonymous_count);

static const struct mapping *mapping_at(uintptr_t address)
{
    for (size_t i = mappings.count; i-- > 0;)
        if (address >= mappings.all[i].start && address < mappings.all[i].end)
            return &mappings.all[i];
    return NULL;
}

struct futex_word futex_word_at(const void *address, bool is_shared)
{
    const uintptr_t at = (uintptr_t)address;
    const struct mapping *mapping = is_shared ? mapping_at(at) : NULL;
    const struct futex_key key =
        mapping
            ? (struct futex_key){mapping->key.memory, mapping->key.offset + (at - mapping->start)}
            : (struct futex_key){2 * (uint64_t)all_processes[this_process].memory + is_shared, at};
    return (struct futex_word){(uint32_t *)address, key, is_shared};
}

bool futex_word_is_outside(const struct futex_word *word)
{
    const struct mapping *mapping = word->is_shared ? mapping_at((uintptr_t)word->address) : NULL;
    return mapping && (mapping->reach == REACH_ANYONE ||
                       (mapping->reach == REACH_CHILDREN && world->outsiders));
}

/* A run that maps shared memory is never undone, so the list may take memory of its own. */
static void add(struct mapping mapping)
{
    if (mappings.count == mappings.capacity) {
        const size_t size = mappings.capacity * sizeof mapping;
        const long larger = KERNEL(SYS_mmap, NULL, 2 * size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (kernel_failed(larger))
            run_abandon("there is no memory left to keep track of the target's shared mappings");
        memcpy((void *)larger, mappings.all, size);
        if (mappings.all != first_mappings)
            KERNEL(SYS_munmap, mappings.all, size);
        mappings.all = (struct mapping *)larger;
        mappings.capacity *= 2;
    }
    mappings.all[mappings.count++] = mapping;
    struct process_record *process = &shared->processes[this_process];
    if (!process->shared_end || mapping.start < process->shared_start)
        process->shared_start = mapping.start;
    if (mapping.end > process->shared_end)
        process->shared_end = mapping.end;
}

static uintptr_t end_of(long start, long size)
{
    return (uintptr_t)start + (((size_t)size + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES);
}

/* The same memory, from `start` on. */
static struct mapping tail_of(struct mapping mapping, uintptr_t start)
{
    mapping.key.offset += start - mapping.start;
    mapping.start = start;
    return mapping;
}

static void forget(long address, long size)
{
    const uintptr_t start = (uintptr_t)address, end = end_of(address, size);
    for (size_t i = mappings.count; i-- > 0;) {
        const struct mapping old = mappings.all[i];
        if (old.end <= start || old.start >= end)
            continue;
        if (old.start < start)
            mappings.all[i].end = start;
        else
            mappings.all[i] = mappings.all[--mappings.count];
        if (old.end > end)
            add(tail_of(old, end));
    }
}

static void note(long address, long size, uint64_t device, uint64_t inode, long offset,
                 enum reach reach)
{
    const uint64_t memory = hash_mix(hash_mix(0, device), inode) | UINT64_C(1) << 63;
    add((struct mapping){.start = (uintptr_t)address,
                         .end = end_of(address, size),
                         .key = {memory, (uint64_t)offset},
                         .reach = reach});
}

/* An isolated run that opens a real file to write gets a copy of its own. */
static enum reach reach_of(const struct descriptor *file)
{
    const bool copied = file->regular &&
                        (shared->control.guards & (NEED_COPIES | NEED_EARLY_COPY)) &&
                        (KERNEL(SYS_fcntl, file->fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    return copied || descriptor_has(file, FACT_MADE) ? REACH_CHILDREN : REACH_ANYONE;
}

static long mmap_call(struct call *call)
{
    const long *args = call->args;
    if ((args[3] & MAP_SHARED) && (args[2] & PROT_WRITE))
        run_become_concurrent(call->self);
    const long address = call_make(call);
    /* A thread that tries again is waiting for another to free some. */
    if (address == -ENOMEM && edition_has(SINCE_MORE_THINNING))
        spin_look(call->self, (uint64_t)args[1], LOOK_NANOSECONDS);
    if (kernel_failed(address))
        return address;
    if (!run_has_begun() && (args[3] & MAP_STACK)) {
        prelude.last_stack = (uintptr_t)address;
        prelude.last_stack_size = (size_t)args[1];
    }
    if (args[3] & MAP_FIXED)
        forget(address, args[1]);
    if (!(args[3] & MAP_SHARED))
        return address;
    const struct descriptor file = descriptor_inspect(args[3] & MAP_ANONYMOUS ? -1 : args[4]);
    if (file.stored)
        note(address, args[1], file.device, file.inode, args[5], reach_of(&file));
    else /* or /dev/zero */
        note(address, args[1], 0, ++*anonymous_count, 0, REACH_FORKS);
    file_read(&file);
    if (args[2] & PROT_WRITE)
        mappings.all[mappings.count - 1].file = file;
    return address;
}

/* A write through a mapping cannot be seen. POSIX lets the file's times wait for this call. */
static long msync_call(struct call *call)
{
    const long result = call_make(call);
    const struct mapping *mapping = mapping_at((uintptr_t)call->args[0]);
    if (result == 0 && mapping)
        file_written(&mapping->file);
    return result;
}

static long munmap_call(struct call *call)
{
    const long result = call_make(call);
    if (result == 0)
        forget(call->args[0], call->args[1]);
    return result;
}

static long mremap_call(struct call *call)
{
    const long *args = call->args, address = call_make(call);
    if (kernel_failed(address))
        return address;
    const struct mapping *old = mapping_at((uintptr_t)args[0]);
    struct mapping moved = old ? tail_of(*old, (uintptr_t)args[0]) : (struct mapping){0};
    if (args[1] && !(args[3] & MREMAP_DONTUNMAP))
        forget(args[0], args[1]);
    forget(address, args[2]);
    moved.start = (uintptr_t)address;
    moved.end = end_of(address, args[2]);
    if (old)
        add(moved);
    return address;
}

static long shmat_call(struct call *call)
{
    run_become_concurrent(call->self);
    const uint32_t id = (uint32_t)call->args[0];
    const long address = call_make(call);
    struct shmid_ds status = {0};
    if (kernel_failed(address) || KERNEL(SYS_shmctl, id, IPC_STAT, &status) != 0)
        return address;
    forget(address, (long)status.shm_segsz);
    note(address, (long)status.shm_segsz, DEVICE_MEMORY, id, 0,
         known_has(DEVICE_MEMORY, id, FACT_MADE) ? REACH_CHILDREN : REACH_ANYONE);
    return address;
}

static long shmdt_call(struct call *call)
{
    const long result = call_make(call);
    const struct mapping *mapping = mapping_at((uintptr_t)call->args[0]);
    if (result == 0 && mapping)
        forget(call->args[0], (long)(mapping->end - mapping->start));
    return result;
}

static long memfd_create_call(struct call *call)
{
    const struct descriptor file = descriptor_inspect(call_make(call));
    if (file.fd >= 0)
        descriptor_note(&file, FACT_MADE);
    return file.fd;
}

SYSCALLS(mapping_calls) = {
    SYSCALL(mmap, mmap_call, OP_NONE, CALL_SHAREABLE, UNDO(UNMAP), FAILS("mmap", ENOMEM)),
    SYSCALL(munmap, munmap_call, OP_NONE, CALL_SHAREABLE, UNDO(IF_MAPPED)),
    SYSCALL(msync, msync_call, OP_NONE, 0),
    SYSCALL(mremap, mremap_call, OP_NONE, CALL_SHAREABLE, UNDO(REMAP)),
    SYSCALL(shmat, shmat_call, OP_NONE, 0),
    SYSCALL(shmdt, shmdt_call, OP_NONE, 0),
    SYSCALL(memfd_create, memfd_create_call, OP_NONE, CALL_MAKES_DESCRIPTOR),
};
