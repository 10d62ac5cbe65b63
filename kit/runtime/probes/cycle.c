/* The run is cut into windows of growing length. Early in each, every running thread notes its
 * registers and stack, and one thread of each process its memory. If all of those recur in the
 * window's second half, nothing came in from the kernel, and no other thread is waiting for a time
 * or for the outside, then what follows is the same again. */
#include "cycle.h"

#include "protocol/arch/kernel.h"
#include "protocol/patch.h"
#include "runtime/arch/residue.h"
#include "runtime/base/mappings.h"
#include "runtime/core/ending.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    /* In effort: twenty quanta, so that each of a few threads gets several. */
    FIRST_WINDOW = 200000,
    /* In each window, so that a run which does end is not slowed. */
    MOST_COMPARISONS = 256,
    MOST_MEMORY_COMPARISONS = 8,
    /* With more, the run is left to its time limit. */
    MOST_STACK_BYTES = 256 << 10,
    MOST_MEMORY_BYTES = 64 << 20,
    MOST_MAPPED_BYTES = 1 << 30,
    PAGE = 4096,
    PAGES_AT_ONCE = 256,
    /* Below a running thread's stack pointer, what the runtime and its own calls may write on. */
    SCRATCH_BYTES = 64 << 10,
    /* The runtime's own thread-local state changes, and lies this near to `this_thread`. */
    STORAGE_BYTES = 1024,
    /* Running threads of one process. */
    MOST_STACKS = 64
};

struct window {
    uint32_t number; /* from 1 */
    bool spoiled;
    uint64_t start; /* in effort */
    uint64_t length;
    uint64_t first_step;
};

static RUN_STATE(struct window, window);

/* The latest window in which it came round. */
THREAD_STATE(uint32_t, thread_repeated);
PROCESS_STATE(uint32_t, process_repeated);

static __thread struct {
    uint32_t window;
    uint32_t comparisons;
    uintptr_t pc;
    uint64_t digest;
    uint64_t red_zone; /* a digest */
    uint64_t residue_mark;
} noted;

/* This process's. */
static struct {
    uint32_t window;
    uint32_t comparisons;
    const struct thread *noter;
    uint64_t digest;
    size_t stack_count;
    struct {
        uintptr_t sp;
        uintptr_t storage;
    } stacks[MOST_STACKS];
} memory;

static uint64_t digest_words(uint64_t digest, uintptr_t start, uintptr_t end)
{
    for (; start + sizeof digest <= end; start += sizeof digest)
        digest = hash_mix(digest, *(const uint64_t *)start);
    return digest;
}

static uint64_t digest_thread(const struct caller *caller, const uint64_t *registers, size_t count)
{
    uint64_t digest = digest_words(hash_mix(caller->sp, caller->bp), (uintptr_t)registers,
                                   (uintptr_t)(registers + count));
    const uintptr_t storage = (uintptr_t)&this_thread - STORAGE_BYTES;
    const uintptr_t end =
        least(caller->sp + MOST_STACK_BYTES, storage > caller->sp ? storage : UINTPTR_MAX);
    for (uintptr_t at = caller->sp; at < end && is_readable((void *)at);) {
        const uintptr_t next = least(end, (at | (PAGE - 1)) + 1);
        digest = digest_words(digest, at, next);
        at = next;
    }
    return digest;
}

static uint64_t digest_red_zone(const struct caller *caller)
{
    const uintptr_t start = caller->sp - RED_ZONE;
    return is_readable((void *)start) ? digest_words(0, start, caller->sp) : 0;
}

/* A function that calls no other may keep its counters below the stack pointer. If the runtime has
 * written there since they were noted, this is no such function, or another call of it. */
static bool has_counted_in_red_zone(const struct caller *caller)
{
    uint64_t mark = noted.residue_mark;
    return residue_top_since(&mark) + RED_ZONE <= caller->sp &&
           digest_red_zone(caller) != noted.red_zone;
}

static void note_stack(uintptr_t sp)
{
    if (memory.stack_count == MOST_STACKS)
        return;
    memory.stacks[memory.stack_count].sp = sp;
    memory.stacks[memory.stack_count++].storage = (uintptr_t)&this_thread;
}

static bool overlaps(uintptr_t page, uintptr_t start, uintptr_t end)
{
    return page + PAGE > start && page < end;
}

/* A running thread answers for the top of its own stack. */
static bool is_left_out(uintptr_t page)
{
    for (size_t i = 0; i < memory.stack_count; i++) {
        const uintptr_t sp = memory.stacks[i].sp, storage = memory.stacks[i].storage;
        if (overlaps(page, sp - SCRATCH_BYTES, sp + PAGE) ||
            overlaps(page, storage - STORAGE_BYTES, storage + STORAGE_BYTES))
            return true;
    }
    const struct module *module = module_at(page);
    return (module && module->role == MODULE_RUNTIME) || patch_owns(page) ||
           !is_readable((void *)page);
}

struct scan {
    uint64_t digest;
    size_t bytes;
};

static bool digest_mapping(const struct mapping *mapping, void *data)
{
    struct scan *scan = data;
    if (!(mapping->protection & PROT_WRITE) || mapping->start - (uintptr_t)shared < sizeof *shared)
        return true;
    if (mapping->end - mapping->start > MOST_MAPPED_BYTES)
        return false;
    /* Most of a stack or an arena has never been touched. */
    unsigned char resident[PAGES_AT_ONCE] = {0};
    for (uintptr_t page = mapping->start, i = 0; page < mapping->end;
         page += PAGE, i = (i + 1) % PAGES_AT_ONCE) {
        if (i == 0 && KERNEL(SYS_mincore, page,
                             least(mapping->end - page, (size_t)PAGES_AT_ONCE * PAGE), resident))
            return false;
        if (!(resident[i] & 1) || is_left_out(page))
            continue;
        scan->digest = digest_words(scan->digest, page, page + PAGE);
        if ((scan->bytes += PAGE) > MOST_MEMORY_BYTES)
            return false;
    }
    return true;
}

static uint64_t digest_memory(void)
{
    struct scan scan = {0};
    window->spoiled |= !mappings_each(digest_mapping, &scan);
    return scan.digest;
}

static bool is_stuck(const struct thread *thread)
{
    if (*thread_repeated(thread) == window->number)
        return *process_repeated(process_of(thread)) == window->number;
    return record_of(thread)->state == THREAD_BLOCKED && thread->last_step <= window->first_step &&
           thread->deadline == TIME_NEVER && !thread->outside;
}

static void next_window(struct thread *self)
{
    bool endless = window->number && !window->spoiled && !world->armed_timers && !world->outsiders;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        endless &= is_stuck(thread);
    if (endless)
        run_end(self, ENDING_LIVELOCK);
    *window = (struct window){.number = window->number + 1,
                              .start = shared->totals.effort,
                              .length = window->number ? 2 * window->length : FIRST_WINDOW,
                              .first_step = shared->totals.steps};
}

static void note_state(const struct thread *self, uintptr_t pc, uint64_t digest)
{
    noted.window = window->number;
    noted.comparisons = 0;
    noted.pc = pc;
    noted.digest = digest;
    if (memory.window == window->number)
        return;
    memory.window = window->number;
    memory.comparisons = 0;
    memory.noter = self;
    memory.digest = digest_memory();
}

void cycle_look(struct thread *self, const struct caller *caller, const uint64_t *registers,
                size_t count)
{
    if (shared->totals.effort >= window->start + window->length)
        next_window(self);
    const uint64_t age = shared->totals.effort - least(shared->totals.effort, window->start);
    const bool notes = noted.window != window->number && age < window->length / 4;
    const bool owes_memory = memory.noter == self && memory.comparisons < MOST_MEMORY_COMPARISONS &&
                             *process_repeated(process_of(self)) != window->number;
    const bool compares = noted.window == window->number && age >= window->length / 2 &&
                          caller->pc == noted.pc && noted.comparisons < MOST_COMPARISONS &&
                          (*thread_repeated(self) != window->number || owes_memory);
    if (window->spoiled || (!notes && !compares))
        return;
    if (notes) {
        const bool is_first = !noted.residue_mark;
        residue_top_since(&noted.residue_mark);
        noted.red_zone = digest_red_zone(caller);
        if (is_first) {
            note_stack(caller->sp);
            return;
        }
    }
    const uint64_t digest = digest_thread(caller, registers, count);
    if (notes) {
        note_state(self, caller->pc, digest);
        return;
    }
    noted.comparisons++;
    if (digest != noted.digest || has_counted_in_red_zone(caller))
        return;
    *thread_repeated(self) = window->number;
    memory.comparisons += owes_memory;
    if (owes_memory && digest_memory() == memory.digest)
        *process_repeated(process_of(self)) = window->number;
}

void cycle_note_call(long number, uint32_t operation, long result)
{
    const bool only_waits = number == SYS_futex || number == SYS_rt_sigprocmask ||
                            operation == OP_YIELD || operation == OP_SLEEP;
    const bool found_nothing = operation == OP_READ || operation == OP_POLL ||
                               operation == OP_EPOLL || operation == OP_CHILD_WAIT;
    window->spoiled |= !only_waits && (result > 0 || (result == 0 && !found_nothing));
}
