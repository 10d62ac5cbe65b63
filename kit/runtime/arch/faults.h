/* Makes a fault in a moved instruction look as if the instruction had stayed where it was. */
#ifndef JOSTLE_FAULTS_H
#define JOSTLE_FAULTS_H

#include <signal.h>
#include <stdbool.h>

/* Whether an instruction can raise this signal and be run again. */
bool fault_is_signal(long signal);

/* The handler that the target has set for each such signal. */
extern void *fault_handlers[SIGSEGV + 1];

/* To be installed in its place, with SA_SIGINFO. */
void fault_forward(int signal, siginfo_t *info, void *context);

/* Points the context at the original instruction. It must then not be resumed as it is. */
void fault_disguise(siginfo_t *info, ucontext_t *context);

#endif
