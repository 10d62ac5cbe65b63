/* System calls that bypass libc, whose own are patched. They leave errno alone and return
 * -ERRNO on failure. The runtime also has its own memcpy, memset, memmove, memcmp, strlen, strcmp
 * and strncmp (text.c), which touch no vector register and which no sanitizer intercepts. */
#ifndef JOSTLE_KERNEL_H
#define JOSTLE_KERNEL_H

#include <stdbool.h>
#include <sys/syscall.h>

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline bool kernel_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

#define KERNEL_PADDED(number, a, b, c, d, e, f, ...) \
    kernel_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* KERNEL(SYS_close, fd) */
#define KERNEL(...) KERNEL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#endif
