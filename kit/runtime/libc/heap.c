#include "heap.h"

#include "allocation.h"
#include "runtime/arch/residue.h"
#include "runtime/base/text.h"
#include "runtime/core/choice.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/libc_functions.h"
#include "runtime/modules/modules.h"

#include <malloc.h>

enum {
    /* As a pointer it is not canonical, and as a number or a flag it is neither small nor zero. */
    POISON = 0xdb,
    MOST_POISONED = 4096,
    HELD_BLOCKS = 4096,
    LARGEST_HELD = 64 << 10,
    /* Only so many of a thread's frees are preemption points, as some programs make millions. */
    FREES_IN_FULL = 512
};

static LOOKUP_CACHE void (*next_free)(void *);

static struct {
    size_t (*usable_size)(void *);
    bool chosen;
    bool watching;
    bool poisoning;
    size_t count;
    void *held[HELD_BLOCKS];
} heap;

static __thread uint32_t frees;

EXPORTED void wrap_free(void *block) __asm__("free");

void heap_prepare(void)
{
    if (!heap.usable_size && allocation_is_libcs())
        heap.usable_size = (size_t(*)(void *))libc_find("malloc_usable_size", NULL);
}

void heap_choose(struct thread *self, site_key site)
{
    if (heap.chosen)
        return;
    heap.chosen = true;
    heap_prepare();
    heap.watching = allocation_is_libcs();
    if (modules_entered && libc_kind != LIBC_NONE && !(heap.watching && heap.usable_size))
        note_once(NOTE_SUMMARY, 0,
                  "freed memory was left as the program's allocator leaves it; to have it "
                  "poisoned, test a dynamic build");
    heap.poisoning =
        heap.watching && choose_value(self, site_with_aspect(site, ASPECT_HEAP), OP_FREE, 2);
    if (heap.poisoning && shared->plan.traced) {
        static const char text[] = "has freed memory poisoned and held back from here on";
        note_add(NOTE_FAULT, shared->totals.fired - 1, text, sizeof text - 1);
    }
}

/* Returns the block to free in its place, or NULL. */
static void *hold_back(void *block, size_t size)
{
    const uint64_t poison = UINT64_MAX / UINT8_MAX * POISON;
    for (size_t i = 0; *(const uint64_t *)block == poison && i < least(heap.count, HELD_BLOCKS);
         i++) {
        if (heap.held[i] == block) { /* freed twice: let glibc say so */
            heap.held[i] = NULL;
            return (void *)((uintptr_t)block | 1);
        }
    }
    memset(block, POISON, least(size, MOST_POISONED));
    void **slot = &heap.held[heap.count++ % HELD_BLOCKS];
    void *oldest = *slot;
    *slot = block;
    return oldest;
}

static __attribute__((noinline)) void watch_free(void *block, uintptr_t caller)
{
    const size_t size = heap.usable_size && (uintptr_t)block % (2 * sizeof(void *)) == 0
                            ? heap.usable_size(block)
                            : 0;
    struct thread *self = runtime_enter();
    if (self) {
        const struct module *module = module_at(caller);
        if (frees < FREES_IN_FULL && !module_is_plumbing(module, caller) &&
            !(schedule_has_hidden && schedule_hides(module_site(module, caller)))) {
            frees++;
            const struct step step = {module_site(module, caller - 1), OP_FREE, (uintptr_t)block,
                                      size};
            schedule_point(self, &step, ASPECT_BEFORE);
        }
        allocation_ends(block);
        const bool holds = heap.poisoning && size > 0 && size <= LARGEST_HELD;
        block = holds ? hold_back(block, size) : block;
        runtime_leave(self);
        if (holds && (uintptr_t)block & 1) {
            block = (void *)((uintptr_t)block - 1);
            next_free(block);
        }
    }
    next_free(block);
}

void wrap_free(void *block)
{
    RESIDUE_NOTE_FRAME();
    if (!next_free)
        next_free = (void (*)(void *))libc_next("free");
    if (block && heap.watching && (heap.poisoning || frees < FREES_IN_FULL)) {
        watch_free(block, (uintptr_t)__builtin_return_address(0));
        return;
    }
    allocation_ends(block);
    next_free(block);
}

/* A test for leaks must not count what is held back. */
static void release_held(void)
{
    for (size_t i = 0; i < least(heap.count, HELD_BLOCKS); i++) {
        struct thread *self = runtime_enter();
        if (!self)
            return;
        void *block = heap.held[i];
        heap.held[i] = NULL;
        runtime_leave(self);
        next_free(block);
    }
}

#define WRAP_STATISTICS(name)                              \
    EXPORTED struct name wrap_##name(void) __asm__(#name); \
    struct name wrap_##name(void)                          \
    {                                                      \
        release_held();                                    \
        return ((struct name(*)(void))libc_next(#name))(); \
    }
WRAP_STATISTICS(mallinfo)
WRAP_STATISTICS(mallinfo2)
