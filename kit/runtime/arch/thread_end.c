#include "thread_end.h"

#include "protocol/arch/kernel.h"

static __thread struct {
    uintptr_t start;
    size_t size;
} stack;

void thread_end_unmaps(uintptr_t start, size_t size)
{
    stack.start = start;
    stack.size = size;
}

void thread_end(long status)
{
    if (stack.size)
        __asm__ volatile("syscall; mov %%rdx, %%rdi; mov %[exit], %%eax; syscall"
                         :
                         : "a"(SYS_munmap), "D"(stack.start), "S"(stack.size),
                           "d"(status), [exit] "i"(SYS_exit)
                         : "memory");
    for (;;)
        KERNEL(SYS_exit, status);
}
