/* The registers that identify a stack frame. For any thread. */
#ifndef JOSTLE_FRAMES_H
#define JOSTLE_FRAMES_H

#include "hooks.h"

#include <ucontext.h>

struct cursor {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t bp;
    bool exact; /* `pc` is an instruction about to run, not a return address */
};

static inline __attribute__((always_inline)) struct cursor unwind_here(void)
{
    struct cursor cursor = {.exact = true};
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
                     : "=&a"(cursor.pc), "=&c"(cursor.sp), "=&d"(cursor.bp));
    return cursor;
}

/* The caller of the function in which this is written. */
#define CALLER()                                                                 \
    ((struct caller){(uintptr_t)__builtin_return_address(0),                     \
                     (uintptr_t)__builtin_frame_address(0) + 2 * sizeof(void *), \
                     *(const uintptr_t *)__builtin_frame_address(0)})

/* The registers that the function in which this is written keeps for its caller. It makes the
 * function push all of them, just below its return address. */
enum { KEPT_REGISTERS = 6 };
#define CALLERS_REGISTERS() \
    (__builtin_unwind_init(), (const uint64_t *)__builtin_dwarf_cfa() - 1 - KEPT_REGISTERS)

static inline uintptr_t interrupted_pc(const void *context)
{
    return (uintptr_t)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* The first word of the code to which a signal's handler returns: mov $15, %rax; syscall. */
#define SIGNAL_RETURN_CODE 0x0f0000000fc0c748UL

/* The frame that a signal interrupted. `cursor` is at SIGNAL_RETURN_CODE. */
static inline struct cursor frame_under_signal(const struct cursor *cursor)
{
    const greg_t *registers = ((const ucontext_t *)cursor->sp)->uc_mcontext.gregs;
    return (struct cursor){patch_original_pc((uintptr_t)registers[REG_RIP]),
                           (uintptr_t)registers[REG_RSP], (uintptr_t)registers[REG_RBP], true};
}

#endif
