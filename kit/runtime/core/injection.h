/* Hands events to the injectors. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_INJECTION_H
#define JOSTLE_INJECTION_H

#include "state.h"

#include <jostle.h>

/* Finds the run's injectors and starts them. Before modules_start. */
void injection_start(void);

bool injection_wants(enum jostle_event_kind kind);

/* Offers an event that happens at `step`. `from_libc` if libc may hold a lock. */
void injection_offer(struct thread *self, struct jostle_event *event, const struct step *step,
                     bool from_libc);

void injection_point(struct thread *self, const struct step *step);
void injection_access(struct thread *self, const struct step *step, bool in_libc);
void injection_woken(struct thread *self, const struct step *step);
void injection_loaded(struct thread *self);
void injection_begun(struct thread *self);
void injection_failed(struct thread *self);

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

/* The event that injectors are handling in a thread, and so where a choice made now belongs. */
struct offer {
    site_key site; /* or SITE_NONE */
    uint32_t operation;
    uint16_t kind; /* 0 when there is no event, and the rest is then zero too */
    bool in_libc;
};

const struct offer *injection_current(const struct thread *self);

/* Leaves the current event while the target's code runs, and goes back to it. */
struct suspended_offer {
    struct offer offer;
    struct step sync_call;
    bool call_in_libc;
};

struct suspended_offer injection_suspend(struct thread *self);
void injection_resume(struct thread *self, const struct suspended_offer *before);

/* The injector whose `start` is running, or NULL. */
const struct active_injector *injection_starting(void);

#endif
