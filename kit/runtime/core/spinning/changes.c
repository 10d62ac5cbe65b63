#include "changes.h"

#include "protocol/patch.h"
#include "runtime/arch/residue.h"
#include "runtime/base/segment.h"
#include "runtime/modules/unwind.h"

enum {
    /* Unoptimised code keeps its loop counters this near to the stack pointer, on either side. */
    NEAR_STACK = RED_ZONE,
    PAGE = 4096,
    WORD = sizeof(uint64_t)
};

static uint32_t digest(uint64_t word)
{
    return (uint32_t)(word * 0x9e3779b97f4a7c15U >> 32);
}

static uint64_t fold(uint64_t hash, uint64_t word)
{
    return (hash << 7 | hash >> 57) + word;
}

static uint64_t word_at(uintptr_t address)
{
    typedef uint64_t __attribute__((aligned(1))) any_uint64;
    return *(const volatile any_uint64 *)address;
}

static uintptr_t last_word_of_page(uintptr_t address)
{
    return (address | (PAGE - 1)) + 1 - WORD;
}

/* Leaves out what lies under `residue`. Where it starts is part of the hash, so two are only equal
 * once the loop has gone round with the runtime keeping to one depth. By then the loop has written
 * over whatever the runtime had left in its variables. */
static uint64_t hash_stack(const struct caller *caller, uintptr_t residue)
{
    uintptr_t last = caller->sp + NEAR_STACK;
    if (last > last_word_of_page(caller->sp) && !is_readable((const void *)last))
        last = last_word_of_page(caller->sp);
    uintptr_t at = caller->sp - NEAR_STACK;
    at = residue > at ? least(residue, last + WORD) : at;
    uint64_t hash = hash_mix(at, caller->bp);
    for (; at <= last; at += WORD)
        hash = fold(hash, word_at(at));
    return hash;
}

/* The rule before SINCE_PORTABLE_SPINS, which the schedules of that time need. */
static unsigned count_as_before(struct glance *glance, const struct access_frame *frame,
                                uintptr_t residue)
{
    const uintptr_t sp = frame->caller.sp, last = least(sp + NEAR_STACK, last_word_of_page(sp));
    uint64_t hash = frame->caller.bp;
    for (uintptr_t at = sp - NEAR_STACK; at <= last; at += WORD)
        hash = fold(hash, at < residue ? 0 : word_at(at));
    unsigned changes = 0;
    for (size_t i = 0; i < SAVED_REGISTERS; i++) {
        const uint32_t now = digest(frame->registers[i]) >> 24;
        changes += now != glance->registers[i];
        glance->registers[i] = now;
        hash = fold(hash, frame->registers[i]);
    }
    changes += changes == 0 && hash != glance->stack;
    glance->stack = hash;
    return changes;
}

unsigned changes_since(struct glance *glance, const struct access_frame *frame)
{
    const uintptr_t residue = residue_top_since(&glance->residue_mark);
    if (!edition_has(SINCE_PORTABLE_SPINS))
        return count_as_before(glance, frame, residue);
    unsigned changes = 0;
    for (size_t i = 0; i < SAVED_REGISTERS; i++) {
        /* After a wrapper, the flags are those of its last instructions. */
        const uint32_t now = i == SAVED_FLAGS ? 0 : digest(frame->registers[i]);
        changes += now != glance->registers[i];
        glance->registers[i] = now;
    }
    const uint64_t before = glance->stack;
    glance->stack = changes ? 0 : hash_stack(&frame->caller, residue);
    return changes ? changes : glance->stack != before;
}
