/* How the runtime and the command name threads, sites, places and interventions.
 * Plain data only: everything here may be copied between processes. */
#ifndef JOSTLE_PLACE_H
#define JOSTLE_PLACE_H

#include <stdbool.h>
#include <stdint.h>

/* A logical thread's id follows from its ancestry, so it is the same under every schedule. */
enum { THREAD_ANY = 0, THREAD_ROOT = 1 };

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* The id of the `ordinal`th thread or process, from 1, that `parent` starts. */
static inline uint32_t thread_child_id(uint32_t parent, uint32_t ordinal)
{
    const uint32_t id = (uint32_t)(hash_mix(hash_mix(0, parent), (uint64_t)ordinal << 32) >> 32);
    return id > THREAD_ROOT ? id : id + 2;
}

/* Which of the choices at one code address a site means. */
enum aspect {
    ASPECT_BEFORE,       /* preemption point before a call or instruction */
    ASPECT_AFTER,        /* preemption point after it */
    ASPECT_BLOCK,        /* the thread waits or ends here: who runs next? */
    ASPECT_WOKEN,        /* preemption point where it starts, or resumes after waiting */
    ASPECT_WAITER,       /* which of several waiters wakes */
    ASPECT_HEAP,         /* what happens to freed memory */
    ASPECT_TARGET,       /* a choice that the target asked for through jostle.h */
    ASPECT_CASE,         /* which ready case a select takes */
    ASPECT_INJECTOR = 16 /* plus the injector's index in the run's settings */
};

/* A site: module id, aspect, and link-time address within the module. For an instruction the
 * address is its first byte. For a call it is the last byte of the innermost call outside libc,
 * which is where no instruction starts.
 * Module 0 is code outside every module, such as JIT output, and has address 0. */
typedef uint64_t site_key;

#define SITE_NONE UINT64_MAX

static inline site_key site_make(uint32_t module, uint32_t aspect, uint64_t address)
{
    return (uint64_t)module << 48 | (uint64_t)aspect << 40 | address;
}

static inline uint32_t site_module(site_key site)
{
    return (uint32_t)(site >> 48);
}

static inline uint32_t site_aspect(site_key site)
{
    return (uint32_t)(site >> 40) & 0xff;
}

static inline uint64_t site_address(site_key site)
{
    return site & 0xffffffffffU;
}

static inline site_key site_with_aspect(site_key site, uint32_t aspect)
{
    return site_make(site_module(site), aspect, site_address(site));
}

/* Whether it is a place in a script, at which a runtime's adapter offers a choice or reports an
 * action. Its address is a hash. */
static inline bool site_is_in_script(site_key site)
{
    return site_module(site) == 0 && site_address(site) != 0;
}

static inline bool site_is_action(site_key site)
{
    return site_is_in_script(site) && site_aspect(site) <= ASPECT_WOKEN;
}

enum { ACTION_SITE_PASSING = 1, ACTION_SITE_NOT_ZERO = 2 };

static inline site_key site_of_action(uint64_t hash, bool is_passing)
{
    return site_address(hash << 2) | ACTION_SITE_NOT_ZERO | (is_passing ? ACTION_SITE_PASSING : 0);
}

/* Whether it is an action at which its runtime cannot switch threads: an event, but no point. */
static inline bool site_is_passing(site_key site)
{
    return site_module(site) == 0 && site_aspect(site) <= ASPECT_AFTER &&
           site & ACTION_SITE_PASSING;
}

/* The `occurrence`th time, from 1, that `thread` reaches `site`. */
struct place {
    site_key site;
    uint32_t thread;
    uint32_t occurrence;
};

enum { OCCURRENCE_ANY = 0 };

enum action {
    /* The choice at `at` takes `value` instead of 0. Larger values are larger faults. */
    ACTION_VALUE,
    /* Thread id `value` runs next, and this one goes to the back of the queue. Works at BEFORE,
     * AFTER, WOKEN and BLOCK sites; does nothing unless that thread can run or is held. */
    ACTION_SWITCH,
    /* This thread stops at `at` (BEFORE, AFTER or WOKEN) until `until` has been passed, and then
     * runs at once. It also resumes, with no time passing, when all others wait or spin; of
     * several held threads, that is the one with the least `value`, then the first held. */
    ACTION_HOLD
};

/* A hold whose `value` is at least this lets the other threads spin for longer before it ends. */
enum { RANK_PATIENT = 16 };

/* A plan may use THREAD_ANY and OCCURRENCE_ANY in both places. A recorded `at` is always exact. */
struct intervention {
    struct place at;
    struct place until; /* site is SITE_NONE unless this is a hold that ends at a place */
    uint32_t action;
    uint32_t value;
};

#endif
