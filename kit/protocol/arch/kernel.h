/* System calls that bypass libc, whose own are patched. They leave errno alone and return
 * -ERRNO on failure. The runtime also has its own memcpy, memset, memmove, memcmp, strlen, strcmp
 * and strncmp (text.c), which touch no vector register and which no sanitizer intercepts. */
#ifndef JOSTLE_KERNEL_H
#define JOSTLE_KERNEL_H

#include <stdbool.h>
#include <sys/syscall.h>

/* A run's seccomp filter lets a call by if its unused sixth argument is this, exclusive-or its
 * number: the guard has seen it. The number keeps a stale register from vouching for another call.
 */
#define KERNEL_CALL_MARK 0x6a73746c

/* Any call after fchmodat2 is assumed to. */
static inline bool kernel_call_takes_six(long number)
{
    enum { FCHMODAT2 = 452 };
    switch (number) {
    case SYS_mmap:
    case SYS_sendto:
    case SYS_recvfrom:
    case SYS_futex:
    case SYS_mbind:
    case SYS_pselect6:
    case SYS_splice:
    case SYS_move_pages:
    case SYS_epoll_pwait:
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
    case SYS_copy_file_range:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
    case SYS_epoll_pwait2:
        return true;
    default:
        return number > FCHMODAT2;
    }
}

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    if (!kernel_call_takes_six(number))
        f = KERNEL_CALL_MARK ^ number;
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
