/* What the files that implement signals.h share. For the thread that has the turn, inside the
 * runtime. */
#ifndef JOSTLE_SIGNALLING_INTERNAL_H
#define JOSTLE_SIGNALLING_INTERNAL_H

#include "protocol/arch/kernel.h"
#include "runtime/core/signals.h"

#define BIT SIGNAL_BIT
#define HARMLESS (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT))
#define STOPPING (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))
#define FATAL (~(HARMLESS | STOPPING | BIT(SIGKILL) | BIT(SIGNAL_CANCEL) | BIT(SIGNAL_SETXID)))

/* The signals that would do something to the process. */
static inline uint64_t effective(const struct process *process)
{
    return process->handled | ((FATAL | STOPPING) & ~process->ignored);
}

/* Those that are pending for the calling thread or its process. */
static inline uint64_t all_pending(void)
{
    uint64_t pending = 0;
    KERNEL(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
}

/* Notes that the process has a new main thread, as after exec. */
void signals_note_main_thread(const struct process *process);

#endif
