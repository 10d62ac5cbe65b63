#include "residue.h"

enum { MAX_PEAKS = 8 };

/* Each use of the stack that no later one has reached up to: the oldest and highest first. */
static __thread struct {
    uint64_t uses;
    uint32_t count;
    struct {
        uintptr_t top;
        uint64_t use;
    } peaks[MAX_PEAKS];
} stack;

void residue_note(uintptr_t top)
{
    uint32_t count = stack.count;
    while (count > 0 && stack.peaks[count - 1].top <= top)
        count--;
    if (count < MAX_PEAKS) /* or else the lowest stands for this one too */
        stack.peaks[count++].top = top;
    stack.peaks[count - 1].use = ++stack.uses;
    stack.count = count;
}

uintptr_t residue_top_since(uint64_t *mark)
{
    const uint64_t last = *mark;
    *mark = stack.uses;
    for (uint32_t i = 0; i < stack.count; i++)
        if (stack.peaks[i].use > last)
            return stack.peaks[i].top;
    return 0;
}
