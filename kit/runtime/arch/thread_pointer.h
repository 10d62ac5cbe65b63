/* The registers that lead to a thread's own variables.
 *
 * A preloaded runtime keeps its variables in glibc's storage, through %fs. In an entered program
 * (see runtime/entry/entry.h) that register is the program's own business, so the runtime's code is
 * changed to use %gs. From then on `__thread` and __builtin_thread_pointer mean the runtime's own
 * storage. For any thread. */
#ifndef JOSTLE_THREAD_POINTER_H
#define JOSTLE_THREAD_POINTER_H

#include "protocol/arch/kernel.h"

#include <asm/prctl.h>
#include <stddef.h>
#include <stdint.h>

/* Changes the runtime's code, which lies in the given range, and points this thread's %gs where its
 * %fs does. False if either is refused. */
bool thread_pointer_separate(uintptr_t code, size_t size);

/* The same change in another module, at the sorted link-time addresses of its prefixes. */
bool thread_pointer_separate_at(uintptr_t bias, const uint32_t *prefixes, size_t count);

static inline void thread_pointer_set_own(void *storage)
{
    KERNEL(SYS_arch_prctl, ARCH_SET_GS, storage);
}

static inline bool thread_pointer_own_is_unused(void)
{
    void *pointer = NULL;
    KERNEL(SYS_arch_prctl, ARCH_GET_GS, &pointer);
    return !pointer;
}

static inline char *thread_pointer_of_target(void)
{
    char *pointer = NULL;
    KERNEL(SYS_arch_prctl, ARCH_GET_FS, &pointer);
    return pointer;
}

/* The same, quicker, where the program has glibc or musl: both keep it in the first word there. The
 * address is in a register, so that this read is not changed. */
static inline char *libc_thread_descriptor(void)
{
    char *descriptor;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(descriptor) : "r"(0L));
    return descriptor;
}

/* Goes to a program's first instruction with the general registers as exec leaves them. */
static inline __attribute__((noreturn)) void start_program(uintptr_t entry, const void *stack)
{
    __asm__ volatile("mov %1, %%rsp\n"
                     ".irp register, eax, ebx, edx, esi, edi, ebp, r8d, r9d, r10d, r11d, r12d, "
                     "r13d, r14d, r15d\n"
                     "xor %%\\register, %%\\register\n"
                     ".endr\n"
                     "jmp *%0"
                     :
                     : "c"(entry), "a"(stack)
                     : "memory");
    __builtin_unreachable();
}

#endif
