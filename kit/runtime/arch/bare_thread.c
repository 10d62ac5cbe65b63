#include "bare_thread.h"

#include "protocol/arch/kernel.h"

#include <linux/sched.h>

enum {
    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                   CLONE_SYSVSEM | CLONE_CHILD_CLEARTID
};

long bare_thread_start(void (*function)(void *), void *argument, void *top, int32_t *alive)
{
    register int32_t *r10 __asm__("r10") = alive;
    register void *r8 __asm__("r8") = argument;
    register long r9 __asm__("r9") = KERNEL_CALL_MARK ^ SYS_clone;
    long result = SYS_clone;
    __asm__ volatile("    syscall\n"
                     "    test %%rax, %%rax\n"
                     "    jnz 1f\n"
                     "    .cfi_remember_state\n"
                     "    .cfi_undefined rip\n"
                     "    mov %%r8, %%rdi\n"
                     "    call *%%rdx\n"
                     "    xor %%edi, %%edi\n"
                     "    mov %[exit], %%eax\n"
                     "    syscall\n"
                     "    .cfi_restore_state\n"
                     "1:\n"
                     : "+a"(result)
                     : "D"((long)THREAD_FLAGS), "S"(top), "d"(function), "r"(r10), "r"(r8),
                       "r"(r9), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "memory");
    return result;
}
