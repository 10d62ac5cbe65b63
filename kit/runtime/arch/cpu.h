/* The processor's state and instructions, where C has no word for them. For any thread. */
#ifndef JOSTLE_CPU_H
#define JOSTLE_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A compare-and-swap that is atomic only among tasks on one core, and so avoids the bus lock. */
static inline bool swap_on_one_core(uint32_t *word, uint32_t expected, uint32_t value)
{
    bool swapped = false;
    __asm__ volatile("cmpxchg %3, %1"
                     : "=@ccz"(swapped), "+m"(*word), "+a"(expected)
                     : "r"(value)
                     : "memory");
    return swapped;
}

/* Real time, in ticks of a third of a nanosecond or so. */
static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Keeps a function's first argument in its register, for a debugger to read. */
#define KEEP_FIRST_ARGUMENT(value) __asm__ volatile("" : : "D"(value))

/* Rounding modes and the like, which a new thread inherits. */
struct float_control {
    uint32_t sse;
    uint16_t x87;
};

static inline void float_control_save(struct float_control *control)
{
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(control->sse), "=m"(control->x87));
}

static inline void float_control_load(const struct float_control *control)
{
    __asm__ volatile("fninit; ldmxcsr %0; fldcw %1" : : "m"(control->sse), "m"(control->x87));
}

/* Calls a function that may use vector registers, keeping their contents. */
void call_keeping_vectors(void (*function)(void *), void *argument);

/* Saves the stack pointer in `save`, calls `function` on another stack, and returns its result at
 * the stack pointer in `resume`: from this call, or from one whose frames have been put back. */
bool on_other_stack(bool (*function)(void), void *top, uintptr_t *save, const uintptr_t *resume)
    __attribute__((visibility("hidden")));

/* These overwrite the start of a function, and are false if that is refused. */
enum { REDIRECT_BYTES = 12, RETURN_BYTES = 11, FUNCTION_ALIGNMENT = 16 };

/* The padding after a short function is room too. */
static inline bool has_room_for(size_t bytes, const void *function, size_t size)
{
    return size >= bytes || (uintptr_t)function % FUNCTION_ALIGNMENT == 0;
}

bool redirect_function(void *function, const void *replacement);
bool make_function_return(void *function, const void *result);

/* What precedes the code to which glibc's restartable sequences abort. */
enum { GLIBC_RSEQ_SIGNATURE = 0x53053053 };

/* The stack's canary, whose first byte is zero, and the key with which pointers are disguised. */
static inline void set_glibc_secrets(uint64_t canary, uint64_t pointer_guard)
{
    __asm__ volatile("mov %0, %%fs:0x28; mov %1, %%fs:0x30"
                     :
                     : "r"(canary << 8), "r"(pointer_guard)
                     : "memory");
}

/* The bit that pthread_cancel sets in a thread's descriptor. */
enum { GLIBC_CANCELLED = 8 };

/* Whether `pc`, in libc, comes just after the one `syscall` instruction through which glibc 2.41
 * and later make every cancellable call. */
bool follows_cancellable_call(uintptr_t pc);

/* If `pc` comes just after the one through which musl makes them: the word that pthread_cancel
 * sets, which that function keeps on its stack. Otherwise NULL. */
const int *musl_cancel_flag(uintptr_t pc, uintptr_t sp);

#endif
