/* What the runtime leaves behind in scratch registers and on the stack. It differs between a search
 * and a replay of one schedule, and between two builds of jostle, so nothing that steers a run may
 * look at it. For any thread. */
#ifndef JOSTLE_RESIDUE_H
#define JOSTLE_RESIDUE_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

static inline void residue_clear_registers(void)
{
    __asm__ volatile(".irp register, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d\n"
                     "xor %%\\register, %%\\register\n"
                     ".endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
}

/* Zeroes what the runtime's deeper frames have left below the stack pointer. A garbage collector
 * that scans stacks would take it for the target's own pointers. */
void residue_clear_stack(void);

/* The same after forking or patching, which go much deeper. It does nothing except on the first
 * thread's own stack, which is sure to have the room. */
void residue_clear_deep_stack(void);

extern __thread uintptr_t residue_top;

/* The runtime is using this thread's stack below `top`. Each way in from the target's code gives
 * the place where the target's own part ends, since the size of a frame is up to the compiler. */
static inline void residue_note(uintptr_t top)
{
    if (top > residue_top)
        residue_top = top;
}

/* The same, in the outermost function of a wrapper. */
#define RESIDUE_NOTE_FRAME() residue_note((uintptr_t)__builtin_dwarf_cfa())

/* For schedules from before SINCE_PORTABLE_SPINS. A thread that calls it heeds no other note. */
void residue_note_roughly(uintptr_t top);

/* The highest such top since the last call with this `mark`, which starts as 0. */
uintptr_t residue_top_since(uint64_t *mark);

#pragma GCC visibility pop

#endif
