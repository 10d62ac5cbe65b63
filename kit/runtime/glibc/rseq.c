#include "rseq.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/modules/exports.h"

#include <errno.h>

/* The area's first size, which is still its least, and its alignment. */
enum { AREA_BYTES = 32 };

__thread struct rseq *rseq_area;
static __thread uint32_t length, signature;

void rseq_set_cpu(uint32_t cpu)
{
    if (rseq_area)
        rseq_area->cpu_id = rseq_area->cpu_id_start = cpu;
}

/* Gives the arguments with which the loader registered, or false. */
static bool unregister(long args[6])
{
    const ptrdiff_t *offset = exports_find("__rseq_offset", true, NULL);
    const uint32_t *size = exports_find("__rseq_size", true, NULL);
    if (!offset || !size || *size == 0)
        return false;
    args[0] = (long)__builtin_thread_pointer() + *offset;
    args[1] = *size > AREA_BYTES ? *size : AREA_BYTES;
    args[3] = GLIBC_RSEQ_SIGNATURE;
    return KERNEL(SYS_rseq, args[0], args[1], RSEQ_FLAG_UNREGISTER, args[3]) == 0;
}

void rseq_start(uint32_t cpu)
{
    long args[6] = {0};
    if (unregister(args))
        rseq_register(args, cpu);
}

void rseq_withdraw(void)
{
    unregister((long[6]){0});
}

long rseq_register(const long args[6], uint32_t cpu)
{
    struct rseq *area = (struct rseq *)args[0];
    const uint32_t size = (uint32_t)args[1], flags = (uint32_t)args[2];
    if (flags & ~(uint32_t)RSEQ_FLAG_UNREGISTER)
        return -EINVAL;
    if (!rseq_area && !flags) {
        if (size < AREA_BYTES || (uintptr_t)area % AREA_BYTES != 0)
            return -EINVAL;
        if (!area || (uintptr_t)area >> 63)
            return -EFAULT;
        rseq_area = area;
        length = size;
        signature = (uint32_t)args[3];
        area->rseq_cs = 0;
        rseq_set_cpu(cpu);
        return 0;
    }
    if (!area || area != rseq_area || size != length)
        return -EINVAL;
    if ((uint32_t)args[3] != signature)
        return -EPERM;
    if (!flags)
        return -EBUSY;
    area->cpu_id_start = 0;
    area->cpu_id = (uint32_t)RSEQ_CPU_ID_UNINITIALIZED;
    rseq_area = NULL;
    return 0;
}

bool rseq_section_holds(uintptr_t pc)
{
    const struct rseq_cs *section = (const struct rseq_cs *)rseq_area->rseq_cs;
    if (pc - section->start_ip < section->post_commit_offset)
        return true;
    rseq_area->rseq_cs = 0; /* as the kernel does, for a thread that has left the section */
    return false;
}
