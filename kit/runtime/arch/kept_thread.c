#include "kept_thread.h"

#include "protocol/arch/kernel.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <stddef.h>

__attribute__((visibility("hidden"), noreturn)) void kept_thread_begin(struct kept_thread *kept);

void kept_thread_begin(struct kept_thread *kept)
{
    KERNEL(SYS_arch_prctl, ARCH_SET_FS, kept->storage);
    float_control_load(&kept->float_control);
    kept->prepare();
    kept->function(kept->argument);
    __builtin_trap(); /* glibc's start function ends with a system call */
}

/* Once the next gate is open the old stack may be reused, so nothing here touches it. */
void kept_thread_sleep(struct kept_thread *kept, uint32_t *own_gate, uint32_t *next_gate)
{
    __asm__ volatile("    .cfi_undefined rip\n"
                     "    mov %%rsi, %%r12\n"
                     "    movl $0, (%%rdi)\n"
                     "    mov %[wake], %%esi\n"
                     "1:  mov $1, %%edx\n"
                     "    xor %%r10d, %%r10d\n"
                     "    mov %[futex], %%eax\n"
                     "    syscall\n"
                     "    mov %%r12, %%rdi\n"
                     "    mov %[wait], %%esi\n"
                     "    cmpq %[dismissed], %c[stack](%%rbx)\n"
                     "    jb 1b\n"
                     "    je 2f\n"
                     "    cmpl $0, (%%r12)\n"
                     "    jne 1b\n"
                     "    mov %c[stack](%%rbx), %%rsp\n"
                     "    xor %%ebp, %%ebp\n"
                     "    mov %%rbx, %%rdi\n"
                     "    call kept_thread_begin\n"
                     /* Pass on a wakeup that was meant for the gate's new thread. */
                     "2:  mov %[wake], %%esi\n"
                     "    mov %[futex], %%eax\n"
                     "    syscall\n"
                     "    xor %%edi, %%edi\n"
                     "    mov %[exit], %%eax\n"
                     "    syscall\n"
                     :
                     : "b"(kept), "S"(own_gate),
                       "D"(next_gate), [stack] "i"(offsetof(struct kept_thread, stack)),
                       [dismissed] "i"(KEPT_THREAD_DISMISSED), [futex] "i"(SYS_futex),
                       [exit] "i"(SYS_exit), [wake] "i"(FUTEX_WAKE), [wait] "i"(FUTEX_WAIT)
                     : "memory");
    __builtin_unreachable();
}

struct thread_start read_thread_start(long number, const long args[6])
{
    if (number == SYS_clone) { /* which has pushed the two on the new stack */
        void *const *pushed = (void *const *)args[1];
        return (struct thread_start){pushed[0], pushed[1], (uintptr_t)(pushed + 2),
                                     (uintptr_t)args[4], (int *)args[2]};
    }
    const struct clone_args *request = (const struct clone_args *)args[0];
    return (struct thread_start){(void *)args[2], (void *)args[4],
                                 request->stack + request->stack_size, request->tls,
                                 (int *)request->parent_tid};
}
