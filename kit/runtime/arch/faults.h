/* The kernel's side of signal handlers; and making a fault in a moved instruction look as if the
 * instruction had stayed where it was. */
#ifndef JOSTLE_FAULTS_H
#define JOSTLE_FAULTS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { FLAG_RESTORER = 0x04000000 };

/* What rt_sigaction takes. */
struct kernel_action {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* gdb knows a signal's frame by this name. */
void return_from_signal(void) __asm__("__restore_rt");

/* Whether an instruction can raise this signal and be run again. */
bool fault_is_signal(long signal);

/* The handler that the target has set for each such signal, and for STACKS_SIGNAL. */
extern void *fault_handlers[SIGSTKFLT + 1];

/* If set, it is asked first about each fault or trap, and returns true for one that jostle has
 * caused and dealt with. */
extern bool (*fault_filter)(const siginfo_t *info, ucontext_t *context);

static inline bool fault_is_own(const siginfo_t *info, ucontext_t *context)
{
    return fault_filter && fault_filter(info, context);
}

/* To be installed in its place, with SA_SIGINFO. */
void fault_forward(int signal, siginfo_t *info, void *context);

/* Points the context at the original instruction. It must then not be resumed as it is. */
void fault_disguise(siginfo_t *info, ucontext_t *context);

#endif
