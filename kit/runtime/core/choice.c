#include "choice.h"

#include "begin.h"
#include "clock.h"
#include "details.h"
#include "guests.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/base/text.h"
#include "runtime/base/upcalls.h"
#include "runtime/pickers/picker.h"
#include "stacks.h"

#include <sys/mman.h>

struct choices {
    bool paused;
};

static RUN_STATE(struct choices, choices);

bool choice_is_searching(void)
{
    return !choices->paused && !this_thread->spared;
}

void choice_set_searching(bool searching)
{
    choices->paused = !searching;
}

void choice_start_again(void)
{
    *choices = (struct choices){0};
    visits_start_again();
    shared->totals.timed_choices = 0;
    shared->totals.steps = shared->totals.digest = shared->totals.effort = 0;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        thread->last_step = thread->woken_by = 0;
}

/* The index of the first planned intervention that is not before `place`. */
static uint32_t plan_search(const struct place *place)
{
    uint32_t low = 0, high = shared->plan.count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (place_compare(&shared->planned[middle].intervention.at, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool choice_is_planned_at(site_key site)
{
    const uint32_t index = plan_search(&(struct place){.site = site});
    return index < shared->plan.count && shared->planned[index].intervention.at.site == site;
}

/* A position in the sorted plan, or INDEX_NONE. The most exact entry wins. */
static uint32_t plan_find(const struct place *exact)
{
    for (unsigned wild = 0; wild < 4; wild++) {
        const struct place place = {exact->site, wild & 2 ? THREAD_ANY : exact->thread,
                                    wild & 1 ? OCCURRENCE_ANY : exact->occurrence};
        const uint32_t index = plan_search(&place);
        if (index < shared->plan.count &&
            place_compare(&shared->planned[index].intervention.at, &place) == 0)
            return index;
    }
    return INDEX_NONE;
}

/* All runs are the same up to here, so this is the place for a snapshot. False if one is wanted,
 * and has not been taken yet. */
static __attribute__((noinline)) bool meet_first_choice(const struct visit *visit)
{
    struct control *control = &shared->control;
    if (control->snapshot == SNAPSHOT_WANTED && !upcalls.offer_snapshot(this_thread, visit))
        return false;
    if (shared->plan.picker.kind != PICKER_NONE) {
        control->first_choice = clock_real() - control->started;
        control->first_choice_step = shared->totals.steps;
    }
    return true;
}

static __attribute__((noinline)) bool choose_slowly(const struct visit *visit, struct fired *choice)
{
    if (shared->totals.fired == MAX_INTERVENTIONS || !choice_is_searching())
        return false;
    if (!shared->control.reuse && !shared->control.first_choice && !meet_first_choice(visit))
        return false;
    const struct place place = {visit->site, shared->threads[visit->thread].id, visit->count};
    const uint32_t position = visit->planned ? plan_find(&place) : INDEX_NONE;
    if (position != INDEX_NONE) {
        choice->intervention = shared->planned[position].intervention;
        choice->planned = shared->planned[position].index;
    } else {
        choice->planned = INDEX_NONE;
        choice->intervention = (struct intervention){.until.site = SITE_NONE};
        if (shared->plan.picker.kind == PICKER_NONE ||
            !picker_choose(&shared->plan.picker, visit, &choice->intervention))
            return false;
    }
    choice->intervention.at = place;
    choice->visit = (uint32_t)(visit - shared->visits);
    return true;
}

bool choose(const struct visit *visit, struct fired *choice)
{
    return (visit->planned || shared->plan.picker.kind != PICKER_NONE) &&
           choose_slowly(visit, choice);
}

/* A debugger stops here; interventions count from 1. */
EXPORTED void jostle_intervened(uint32_t number);
__attribute__((noinline)) void jostle_intervened(uint32_t number)
{
    KEEP_FIRST_ARGUMENT(number);
}

uint32_t choice_record(const struct fired *choice)
{
    struct fired *fired = &shared->fired[shared->totals.fired];
    *fired = *choice;
    fired->step = shared->totals.steps;
    fired->end_step = UINT64_MAX;
    fired->stack = capture_stack();
    fired->unused = 0;
    visit_keep(&shared->visits[choice->visit]);
    if (details_wanted())
        details_of_intervention(shared->totals.fired);
    jostle_intervened(choice->planned + 1);
    return shared->totals.fired++;
}

uint32_t choose_value(struct thread *self, site_key site, uint32_t operation, uint32_t alternatives)
{
    if (alternatives < 2 || choices->paused || self->spared)
        return 0;
    run_begin(self);
    if (!run_has_begun()) /* an injector is holding the start back */
        return 0;
    struct visit *visit = visit_count(actor_of(self), site, operation);
    /* So a plan can name the choice by its point, though not every occurrence offers it. */
    if (self->action.occurrence && site_is_in_script(site))
        visit->count = self->action.occurrence;
    visit->contested += world->runnable.length > 0;
    shared->totals.timed_choices += alternatives > FEW_VALUES &&
                                    visit->count <= FAULTED_OCCURRENCES &&
                                    picker_time_to_deadline(alternatives - 1) > 0;
    if (alternatives > visit->alternatives)
        visit->alternatives = alternatives;
    struct fired choice;
    if (!choose(visit, &choice) || choice.intervention.action != ACTION_VALUE ||
        choice.intervention.value == 0)
        return 0;
    choice.intervention.value = (uint32_t)least(choice.intervention.value, alternatives - 1);
    choice_record(&choice);
    return choice.intervention.value;
}

enum {
    LOG_PAGE = 4096,
    PAGE_EVENTS = LOG_PAGE / sizeof(struct event),
    EVENTS_AHEAD = 16 * PAGE_EVENTS
};

/* Each process has to fault in the log's pages. One that fills them takes several at a time. */
static __attribute__((noinline)) void map_log_ahead(uint64_t slot, uint64_t capacity)
{
    static uint64_t previous, first_mapped;
    if (slot == previous + PAGE_EVENTS && slot - first_mapped >= EVENTS_AHEAD) {
        first_mapped = slot;
        KERNEL(SYS_madvise, (uintptr_t)&shared->events[slot] & -(uintptr_t)LOG_PAGE,
               least(EVENTS_AHEAD, capacity - slot) * sizeof(struct event), MADV_POPULATE_WRITE);
    }
    previous = slot;
}

void event_log(struct thread *self, const struct visit *visit, uint64_t object, uint64_t extent)
{
    struct run_totals *totals = &shared->totals;
    const uint32_t capacity = shared->plan.log_capacity;
    if (capacity) {
        const uint64_t slot = totals->steps & (capacity - 1);
        if (slot % PAGE_EVENTS == 0)
            map_log_ahead(slot, capacity);
        shared->events[slot] = (struct event){object, extent, totals->time,
                                              (uint32_t)(visit - shared->visits), visit->count};
        if (shared->plan.detailed)
            details_of_event(visit, object, extent);
    }
    self->last_step = ++totals->steps;
    totals->effort++;
    totals->digest = hash_mix(totals->digest + record_of(self)->id, visit->site << 16);
}

bool place_matches(const struct place *place, const struct visit *visit)
{
    return place->site == visit->site &&
           (place->occurrence == OCCURRENCE_ANY || place->occurrence == visit->count) &&
           (place->thread == THREAD_ANY || place->thread == shared->threads[visit->thread].id);
}
