#include "faults.h"

#include "hooks.h"

__asm__(".pushsection .text\n"
        "nop\n"
        ".hidden __restore_rt\n"
        ".globl __restore_rt\n"
        "__restore_rt:\n"
        "movq $15, %rax\n"
        "syscall\n"
        ".popsection");

void *fault_handlers[SIGSTKFLT + 1];
bool (*fault_filter)(const siginfo_t *info, ucontext_t *context);

bool fault_is_signal(long signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

void fault_disguise(siginfo_t *info, ucontext_t *context)
{
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
    const uintptr_t original = patch_original_pc((uintptr_t)*pc);
    if (info->si_code <= 0 || !fault_is_signal(info->si_signo))
        return;
    if (info->si_addr == (void *)*pc)
        info->si_addr = (void *)original;
    *pc = (greg_t)original;
}

/* A handler that leaves the pc alone wants the instruction tried again. */
void fault_forward(int signal, siginfo_t *info, void *context)
{
    if (fault_is_own(info, context))
        return;
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const greg_t real = *pc;
    fault_disguise(info, context);
    const greg_t shown = *pc;
    ((void (*)(int, siginfo_t *, void *))fault_handlers[signal])(signal, info, context);
    if (*pc == shown)
        *pc = real;
}
