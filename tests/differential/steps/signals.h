#ifndef DIFFERENTIAL_SIGNALS_H
#define DIFFERENTIAL_SIGNALS_H

#include "stage.h"

#include <signal.h>

/* Installs the handlers that every program starts with. Of those, only SIGUSR2's restarts calls. */
void signals_set_up(void);

/* The signals that signalfd and sigtimedwait take. */
sigset_t signals_awaited(void);

/* Whether the actor's pid still names its process, so that no stranger gets its signal. If not,
 * errno is ESRCH. */
bool is_ours(const struct actor *actor);

#endif
