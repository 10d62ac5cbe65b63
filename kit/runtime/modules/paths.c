#include "paths.h"

#include "unwind.h"

enum {
    /* Sites are dense, so a way that is longer than this is mostly a loop that has none. */
    MAX_STEPS = 256,
    /* These bound the stack that the walk needs, which may be a fiber's. */
    MAX_FORKS = 8,
    MAX_CALLS = 4
};

/* One way that the thread may go. */
struct way {
    uintptr_t pc;
    uintptr_t returns[MAX_CALLS]; /* of the calls made on it */
    unsigned calls;
    unsigned frames_left; /* of those that the thread was in at the start */
};

enum step_kind paths_site_kind(uintptr_t pc)
{
    uintptr_t bias;
    const struct patch_step *step = patch_next_step(pc, &bias);
    const bool is_here = step && step_is_site(step) && bias + step_target(step) == pc;
    return is_here ? step_kind(step) : STEP_UNKNOWN;
}

/* 0 if the unwind tables do not say. */
static uintptr_t return_address(const struct caller *caller, unsigned frames)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, true};
    while (frames-- > 0)
        if (!unwind_step_safely(&cursor) || cursor.exact)
            return 0;
    return cursor.pc;
}

static bool add_site(struct next_sites *next, uintptr_t pc)
{
    for (unsigned i = 0; i < next->count; i++)
        if (next->pcs[i] == pc)
            return true;
    if (next->count == MAX_NEXT_SITES)
        return false;
    next->pcs[next->count++] = pc;
    return true;
}

/* Takes a call, a jump or a return. */
static bool transfer(struct way *way, const struct patch_step *step, uintptr_t bias,
                     const struct caller *caller)
{
    const uintptr_t target = bias + step_target(step);
    if (step_kind(step) == STEP_CALL || step_kind(step) == STEP_CALL_SLOT) {
        if (way->calls == MAX_CALLS)
            return false;
        way->returns[way->calls++] = bias + step->end;
    }
    if (step_kind(step) == STEP_RETURN)
        way->pc =
            way->calls ? way->returns[--way->calls] : return_address(caller, ++way->frames_left);
    else if (step_kind(step) == STEP_CALL_SLOT || step_kind(step) == STEP_JUMP_SLOT)
        way->pc = is_readable((const void *)target) ? *(const uintptr_t *)target : 0;
    else
        way->pc = target;
    return true;
}

bool paths_are_clear(const struct caller *caller, struct next_sites *next)
{
    uintptr_t bias;
    const struct patch_step *step = patch_next_step(caller->pc, &bias);
    struct way ways[MAX_FORKS];
    unsigned count = 0;
    next->count = 0;
    if (step)
        ways[count++] = (struct way){.pc = bias + step->end};
    for (unsigned steps = 0; count > 0; steps++) {
        struct way *way = &ways[count - 1];
        step = steps < MAX_STEPS ? patch_next_step(way->pc, &bias) : NULL;
        if (!step || step_kind(step) == STEP_UNKNOWN)
            return false;
        if (step_is_site(step) || step_kind(step) == STEP_DEAD_END) {
            if (step_is_site(step) && !add_site(next, bias + step_target(step)))
                return false;
            count--;
        } else if (step_kind(step) == STEP_BRANCH) {
            if (count == MAX_FORKS)
                return false;
            ways[count] = *way;
            ways[count++].pc = bias + step_target(step);
            way->pc = bias + step->end;
        } else if (!transfer(way, step, bias, caller)) {
            return false;
        }
    }
    return next->count > 0;
}
