/* Keeps track of what a run's system calls leave behind, as their rows say, and undoes it. */
#include "reuse.h"
#include "runtime/base/text.h"
#include "runtime/modules/unwind.h"
#include "store.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DESCRIPTOR = 64, THREAD_STACK_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK };

/* From glibc 2.42 a stack is mapped writable, and gets its guard by this advice. Before, or on a
 * kernel without it, the stack is mapped with no access and all but its guard is made writable. */
enum { ADVICE_GUARD_INSTALL = 102 };

static struct range range_of(long start, long size)
{
    return (struct range){(uintptr_t)start, (uintptr_t)start + (((size_t)size + PAGE_BYTES - 1) &
                                                                -(size_t)PAGE_BYTES)};
}

static void unmap(struct range range)
{
    KERNEL(SYS_munmap, range.start, range.end - range.start);
}

static void note_mapping(struct range range)
{
    if (store->mapping_count == MAX_NEW_MAPPINGS)
        reuse_spoil();
    else
        store->mappings[store->mapping_count++] = range;
}

/* The kernel is about to choose an address, so the address space must be as in a new process: with
 * no stack that this run has not asked for, or has given back. */
static void drop_spare_stacks(void)
{
    if (!store->only_stacks)
        return;
    store->only_stacks = false;
    if (store->first_stack_freed)
        unmap(store->first_stack);
    size_t kept = 0;
    while (kept < store->stacks_used && !store->stacks[kept].unwanted)
        kept++;
    for (size_t i = kept; i < store->stack_count; i++) {
        if (i >= store->stacks_used || store->stacks[i].unwanted)
            unmap(store->stacks[i].range);
        else
            note_mapping(store->stacks[i].range);
    }
    store->stack_count = store->stacks_used = kept;
}

void reuse_spoil(void)
{
    if (!store_is_live())
        return;
    store->spoiled = true;
    pool_dismiss();
    drop_spare_stacks();
}

static struct kept_stack *find_stack(struct range range)
{
    /* Stacks mostly lie in falling order, and the latest are the likeliest. */
    for (size_t i = store->stacks_used; i-- > 0;)
        if (range_holds(store->stacks[i].range, range))
            return &store->stacks[i];
    return NULL;
}

/* In a copy of a snapshot such a mapping is kept as a stack is. Its page faults would cost more
 * than clearing it, since after any the written pages must be listed again. */
static bool is_small_block(const struct call *call)
{
    enum { MOST_BYTES = 256 << 10 };
    return store->is_copy && call->args[3] == (MAP_PRIVATE | MAP_ANONYMOUS) &&
           call->args[2] == (PROT_READ | PROT_WRITE) && (size_t)call->args[1] <= MOST_BYTES;
}

static bool can_keep_stack(const struct call *call)
{
    const long *args = call->args;
    const struct kept_stack *next = &store->stacks[store->stacks_used];
    return store->only_stacks && !store->stack_freed && !args[0] &&
           (is_small_block(call) ||
            (args[3] == THREAD_STACK_FLAGS && unwind_is_from_library(call->caller))) &&
           store->stacks_used < MAX_KEPT_THREADS &&
           (store->stacks_used == store->stack_count ||
            (next->range.end - next->range.start == (size_t)args[1] &&
             next->protection == args[2]));
}

static long map_stack(struct call *call)
{
    struct kept_stack *stack = &store->stacks[store->stacks_used];
    if (store->stacks_used < store->stack_count) {
        /* glibc expects the thread's descriptor, at the top, to be zero. */
        const size_t size = is_small_block(call) ? (size_t)call->args[1] : PAGE_BYTES;
        memset((void *)(stack->range.end - size), 0, size);
        stack->unwanted = false;
    } else {
        const long address = call_make(call);
        if (kernel_failed(address))
            return address;
        *stack = (struct kept_stack){.range = range_of(address, call->args[1]),
                                     .protection = call->args[2]};
        store->stack_count++;
    }
    store->stacks_used++;
    return (long)stack->range.start;
}

static bool map_memory(struct call *call, long *result)
{
    if (can_keep_stack(call)) {
        *result = map_stack(call);
        return true;
    }
    drop_spare_stacks();
    if (call->args[3] & (MAP_FIXED | MAP_SHARED)) {
        reuse_spoil();
        return false;
    }
    *result = call_make(call);
    if (!kernel_failed(*result))
        note_mapping(range_of(*result, call->args[1]));
    return true;
}

/* An ending thread gives back its stack's pages, which only saves memory. */
static bool is_trimming(const struct call *call)
{
    enum { MOST_BYTES_LEFT = 64 << 10 };
    return call->number == SYS_madvise && call->args[2] != ADVICE_GUARD_INSTALL &&
           (!store->is_copy ||
            call->caller->sp - (uintptr_t)(call->args[0] + call->args[1]) < MOST_BYTES_LEFT) &&
           unwind_is_from_library(call->caller);
}

/* The size of the guard, if the call is the one with which glibc readies a stack; or SIZE_MAX. */
static size_t guard_made_by(const struct call *call, const struct kept_stack *stack,
                            struct range range)
{
    if (call->number == SYS_mprotect && stack->protection == PROT_NONE &&
        range.end == stack->range.end && call->args[2] == (PROT_READ | PROT_WRITE))
        return range.start - stack->range.start;
    if (call->number == SYS_madvise && range.start == stack->range.start &&
        call->args[2] == ADVICE_GUARD_INSTALL)
        return range.end - range.start;
    return SIZE_MAX;
}

/* True if the call need not be made. */
static bool change_stack(const struct call *call, struct kept_stack *stack, struct range range)
{
    if (is_trimming(call))
        return true;
    /* In a copy it may be a block, whose use must fault from now on. */
    if (!store->is_copy && call->number == SYS_munmap && store->only_stacks &&
        range_holds(range, stack->range))
        return stack->unwanted = store->stack_freed = true;
    const size_t guard = guard_made_by(call, stack, range);
    const bool prepares = guard != SIZE_MAX;
    if (prepares && stack->prepared && guard == stack->guard)
        return true;
    if (!prepares || stack->prepared) {
        /* No longer a stack to keep, nor are those after it. */
        for (struct kept_stack *later = stack; later < store->stacks + store->stacks_used; later++)
            if (later->unwanted)
                unmap(later->range);
            else
                note_mapping(later->range);
        const size_t kept = (size_t)(stack - store->stacks);
        for (size_t i = store->stacks_used; i < store->stack_count; i++)
            unmap(store->stacks[i].range);
        store->stack_count = store->stacks_used = kept;
        drop_spare_stacks();
        return false;
    }
    stack->prepared = true;
    stack->guard = guard;
    return false;
}

static bool is_new(struct range range)
{
    for (size_t i = 0; i < store->mapping_count; i++)
        if (range_holds(store->mappings[i], range))
            return true;
    return false;
}

/* For older memory. False if the call does something else to it, or cannot be undone. */
static bool note_giving_back(const struct call *call, struct range range)
{
    if (call->number == SYS_madvise)
        return (call->args[2] == MADV_DONTNEED || call->args[2] == MADV_FREE) &&
               holes_add(range, false);
    if (call->number == SYS_mprotect || !holes_add(range, true))
        return false;
    drop_spare_stacks();
    return true;
}

static bool change_memory(const struct call *call, long *result)
{
    const struct range range = range_of(call->args[0], call->args[1]);
    struct kept_stack *stack = find_stack(range);
    *result = 0;
    if (stack)
        return change_stack(call, stack, range);
    if (is_new(range))
        return false;
    if (is_trimming(call) &&
        (store->is_copy ||
         range.end - store->first_stack.start < store->first_stack.end - store->first_stack.start))
        return true;
    if (call->number == SYS_munmap && range.start == store->first_stack.start &&
        range.end == store->first_stack.end) {
        store->first_stack_freed = store->stack_freed = true;
        return store->only_stacks;
    }
    if (!note_giving_back(call, range))
        reuse_spoil();
    return false;
}

/* As realloc does with a large block. */
static bool remap_memory(struct call *call, long *result)
{
    const struct range range = range_of(call->args[0], call->args[1]);
    struct kept_stack *stack = find_stack(range);
    if (stack)
        change_stack(call, stack, range);
    drop_spare_stacks();
    if (call->args[3] & ~(long)MREMAP_MAYMOVE ||
        !(is_new(range) || note_giving_back(call, range))) {
        reuse_spoil();
        return false;
    }
    *result = call_make(call);
    if (!kernel_failed(*result))
        note_mapping(range_of(*result, call->args[2]));
    return true;
}

static bool is_own(long fd)
{
    return (uint32_t)fd < MAX_DESCRIPTOR && store->descriptors >> (uint32_t)fd & 1;
}

static void note_descriptors(long result, const int *pair)
{
    for (int i = 0; result >= 0 && i < (pair ? 2 : 1); i++) {
        const long fd = pair ? pair[i] : result;
        if (fd < MAX_DESCRIPTOR)
            store->descriptors |= UINT64_C(1) << fd;
        else
            reuse_spoil();
    }
}

/* The runner rewinds or empties the standard streams for each run. */
static bool acts_on_own(const struct call *call)
{
    const struct syscall_row *row = call->row;
    const int fd = (int)argument_value(call->args, row->descriptor, -1);
    return is_own(fd) || (row->source && fd == STDIN_FILENO) ||
           (row->sink && (fd == STDOUT_FILENO || fd == STDERR_FILENO));
}

static bool note_break(const struct call *call)
{
    const uintptr_t wanted = (uintptr_t)call->args[0];
    store->break_moved = true;
    return !wanted || wanted >= store->program_break ||
           holes_add((struct range){wanted & -(uintptr_t)PAGE_BYTES, store->program_break}, false);
}

bool reuse_call(struct call *call, long *result)
{
    if (!store_is_live())
        return false;
    const struct syscall_row *row = call->row;
    bool harmless = false;
    switch (!row->can_undo || row->can_undo(call) ? (enum undo)row->undo : UNDO_NEVER) {
    case UNDO_NOTHING:
        return false;
    case UNDO_UNMAP:
        return map_memory(call, result);
    case UNDO_IF_MAPPED:
        return change_memory(call, result);
    case UNDO_REMAP:
        return remap_memory(call, result);
    case UNDO_CLOSE:
        if (store->is_copy)
            return false;
        *result = call_make(call);
        note_descriptors(*result, (const int *)argument_value(call->args, row->pair, 0));
        return true;
    case UNDO_IF_OWN:
        harmless = store->is_copy || acts_on_own(call);
        break;
    case UNDO_IN_COPY:
        harmless = store->is_copy;
        break;
    case UNDO_SETTINGS:
        harmless = store->has_new_settings = store->is_copy;
        break;
    case UNDO_BREAK:
        harmless = note_break(call);
        break;
    case UNDO_NEVER:
        break;
    }
    if (!harmless)
        reuse_spoil();
    return false;
}

static bool remake_first_stack(void)
{
    const struct range stack = store->first_stack;
    const long address = KERNEL(SYS_mmap, stack.start, stack.end - stack.start,
                                PROT_READ | PROT_WRITE, THREAD_STACK_FLAGS | MAP_FIXED, -1, 0);
    if (kernel_failed(address) || KERNEL(SYS_mprotect, stack.start, PAGE_BYTES, PROT_NONE) != 0)
        return false;
    snapshot_refill(stack);
    return true;
}

bool undo_run(void)
{
    for (size_t i = 0; i < store->mapping_count; i++)
        unmap(store->mappings[i]);
    if (store->first_stack_freed && !store->only_stacks && !remake_first_stack())
        return false;
    for (uint64_t open = store->descriptors; open; open &= open - 1)
        KERNEL(SYS_close, __builtin_ctzll(open));
    if (store->break_moved)
        KERNEL(SYS_brk, store->program_break);
    store->mapping_count = store->stacks_used = store->descriptors = 0;
    store->break_moved = store->stack_freed = store->first_stack_freed = false;
    store->only_stacks = true;
    return holes_fill();
}
