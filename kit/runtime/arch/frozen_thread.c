#include "frozen_thread.h"

#include "protocol/arch/kernel.h"

#include <asm/prctl.h>

enum { X87_TO_KEYS = 0x2e7 };

void frozen_registers_save(struct frozen_registers *registers)
{
    __asm__ volatile("xsave64 %0" : "+m"(registers->vectors) : "a"(X87_TO_KEYS), "d"(0));
    KERNEL(SYS_arch_prctl, ARCH_GET_FS, &registers->storage);
    KERNEL(SYS_arch_prctl, ARCH_GET_GS, &registers->other_base);
}

void frozen_registers_load(const struct frozen_registers *registers)
{
    KERNEL(SYS_arch_prctl, ARCH_SET_FS, registers->storage);
    KERNEL(SYS_arch_prctl, ARCH_SET_GS, registers->other_base);
    __asm__ volatile("xrstor64 %0" : : "m"(registers->vectors), "a"(X87_TO_KEYS), "d"(0));
}

/* The call keeps %rdx and %r8, which mean nothing to it without the flags that name them. */
__asm__(".pushsection .text\n"
        ".globl frozen_thread_start\n"
        ".hidden frozen_thread_start\n"
        "frozen_thread_start:\n"
        "    mov %rcx, %r8\n"
        "    mov $56, %eax\n" /* SYS_clone */
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    ret\n"
        "1:  xor %ebp, %ebp\n"
        "    mov %r8, %rdi\n"
        "    call *%rdx\n"
        "    ud2\n"
        ".popsection");
