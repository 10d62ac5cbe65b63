#include "residue.h"

enum { MAX_PEAKS = 8 };

__thread uintptr_t residue_top;

/* Each use of the stack that no later one has reached up to: the oldest and highest first. */
static __thread struct {
    uint64_t uses;
    uint32_t count;
    bool is_rough;
    struct {
        uintptr_t top;
        uint64_t use;
    } peaks[MAX_PEAKS];
} stack;

static void add_peak(uintptr_t top)
{
    uint32_t count = stack.count;
    while (count > 0 && stack.peaks[count - 1].top <= top)
        count--;
    if (count == MAX_PEAKS && !stack.is_rough) { /* the two oldest become one */
        stack.peaks[1].top = stack.peaks[0].top;
        count--;
        for (uint32_t i = 0; i < count; i++)
            stack.peaks[i] = stack.peaks[i + 1];
    }
    if (count < MAX_PEAKS) /* or else the lowest stands for this one too */
        stack.peaks[count++].top = top;
    stack.peaks[count - 1].use = ++stack.uses;
    stack.count = count;
}

void residue_note_roughly(uintptr_t top)
{
    stack.is_rough = true;
    add_peak(top);
}

uintptr_t residue_top_since(uint64_t *mark)
{
    if (residue_top && !stack.is_rough)
        add_peak(residue_top);
    residue_top = 0;
    const uint64_t last = *mark;
    *mark = stack.uses;
    for (uint32_t i = 0; i < stack.count; i++)
        if (stack.peaks[i].use > last)
            return stack.peaks[i].top;
    return 0;
}

#define CLEAR_BELOW(bytes)                                                               \
    __asm__ volatile("lea %c0(%%rsp), %%rdi; mov %1, %%ecx; xor %%eax, %%eax; rep stosq" \
                     :                                                                   \
                     : "i"(-(bytes)), "i"((bytes) / sizeof(uint64_t))                    \
                     : "rax", "rcx", "rdi", "cc", "memory")

/* Not inlined, here and next, so that no caller keeps anything below its stack pointer. */
__attribute__((noinline)) void residue_clear_stack(void)
{
    /* As deep as a choice, a hand-over or the recording of a stack goes. */
    CLEAR_BELOW(1536);
}

__attribute__((noinline)) void residue_clear_deep_stack(void)
{
    enum { CLEARED_BYTES = 32 << 10, LEAST_STACK_BYTES = 512 << 10 };
    extern void *__libc_stack_end;
    if ((uintptr_t)__libc_stack_end - (uintptr_t)__builtin_frame_address(0) < LEAST_STACK_BYTES)
        CLEAR_BELOW(CLEARED_BYTES);
}
