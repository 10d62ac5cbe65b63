/* Hands events to the injectors. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_INJECTION_H
#define JOSTLE_INJECTION_H

#include "wait.h"

#include <jostle.h>

/* Finds the run's injectors and starts them. Before modules_start. */
void injection_start(void);

bool injection_wants(enum jostle_event_kind kind);

/* Offers an event that happens at `step`. `from_libc` if libc may hold a lock. */
void injection_offer(struct thread *self, struct jostle_event *event, const struct step *step,
                     bool from_libc);

void injection_point(struct thread *self, const struct step *step);
void injection_access(struct thread *self, const struct step *step);
void injection_woken(struct thread *self, const struct step *step);
void injection_loaded(struct thread *self);
void injection_begun(struct thread *self);
void injection_failed(struct thread *self);

/* WAIT_SPURIOUS or WAIT_INTERRUPTED if the wait should end so at once; else WAIT_WOKEN. */
enum wait_outcome injection_wait(struct thread *self, const struct wait *wait, uint64_t mask);

/* Whether an injector has said that runs may share this call's result. */
bool injection_shares(long number);

/* Whether one of the injectors' options is this signal. */
bool injection_names_signal(int signal);

/* For injector_api.c. */

struct active_injector {
    const struct jostle_injector *injector;
    const struct injector_setting
        *setting; /* NULL for one that is off, whose chances are only counted */
    unsigned events;
    uint32_t index; /* in the settings, or among the built-in ones if off */
};

const struct active_injector *injection_find(const struct jostle_injector *injector);

/* Goes back to the event that the thread was in when `before` was copied from it. */
void injection_resume(struct thread *self, const struct thread *before);

/* The injector whose `start` is running, or NULL. */
const struct active_injector *injection_starting(void);

/* Calls a function that may use vector registers, keeping their contents. */
void call_keeping_vectors(void (*function)(void *), void *argument);

/* Notes which of the symbols that options name have been found. */
void injector_api_check_symbols(void);

#endif
