/* Reading a fault's cause from a signal's context, and running one instruction from there. For any
 * thread. */
#ifndef JOSTLE_STEPPING_H
#define JOSTLE_STEPPING_H

#include "frames.h"
#include "protocol/arch/kernel.h"

#include <stdbool.h>
#include <sys/uio.h>

enum { TRAP_FLAG = 0x100, FAULT_OF_WRITE = 2, LOCK_PREFIX = 0xf0, OPERAND_SIZE_PREFIX = 0x66 };

static inline bool fault_was_write(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_ERR] & FAULT_OF_WRITE;
}

/* Whether the instruction has a lock prefix, or is an exchange, which needs none. A protection key
 * may keep a signal's handler from reading generated code, so the kernel reads it. */
static inline bool fault_was_atomic(const ucontext_t *context)
{
    uint8_t bytes[3] = {0}, *code = bytes;
    const struct iovec to = {bytes, sizeof bytes},
                       from = {(void *)interrupted_pc(context), sizeof bytes};
    if (fault_was_write(context))
        KERNEL(SYS_process_vm_readv, KERNEL(SYS_gettid), &to, 1, &from, 1, 0);
    code += *code == OPERAND_SIZE_PREFIX;
    code += (*code & 0xf0) == 0x40; /* REX */
    return *code == LOCK_PREFIX || (*code & 0xfe) == 0x86;
}

/* While this is on, each instruction that the context runs ends in a SIGTRAP. */
static inline void context_set_stepping(ucontext_t *context, bool is_on)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = is_on ? *flags | TRAP_FLAG : *flags & ~(greg_t)TRAP_FLAG;
}

#endif
