/* Restartable sequences. The kernel's would show the real processor, and would never learn that a
 * thread lost the turn inside a critical section. So the runtime keeps each thread's registration
 * itself, and a critical section has no preemption point: it always runs to its end, as it may on
 * Linux. Each function is about the calling thread. */
#ifndef JOSTLE_RSEQ_H
#define JOSTLE_RSEQ_H

#include "runtime/base/basics.h"

#include <linux/rseq.h>

/* The registered area, or NULL. rseq.c's own. */
extern HIDDEN __thread struct rseq *rseq_area;

/* Takes over the registration that the loader made for the program's first thread. */
void rseq_start(uint32_t cpu);

/* Takes that registration back, for an entered program, which may make its own. */
void rseq_withdraw(void);

/* The system call, for a thread that is on the virtual processor `cpu`. */
long rseq_register(const long args[6], uint32_t cpu);

void rseq_set_cpu(uint32_t cpu);

bool rseq_section_holds(uintptr_t pc);

static inline bool rseq_is_in_section(uintptr_t pc)
{
    return rseq_area && rseq_area->rseq_cs && rseq_section_holds(pc);
}

#endif
