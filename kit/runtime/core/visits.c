#include "visits.h"

#include "choice.h"
#include "runtime/base/text.h"

/* The hash table starts small and grows, so that a short run touches one page of it. Only live
 * threads' visits stay in it, so a run of many short threads keeps it small too. */
enum { FIRST_SLOTS = 256, MOST_SLOTS = 4 * MAX_VISITS };

/* Visits are named by their index in `shared->visits`, plus 1, and chained through `earlier`. */
struct visits {
    uint32_t slot_count;
    uint32_t slots_used;
    uint32_t spare; /* the chain of those that may be used again */
    bool has_forgotten;
};

struct visitor {
    uint32_t latest;
    uint32_t count;
    uint32_t found; /* by its latest lookup */
    bool is_kept;
};

static RUN_STATE(struct visits, visits);
static RUN_TABLE(uint32_t, slots, MOST_SLOTS);
static RUN_TABLE(uint32_t, earlier, MAX_VISITS);
THREAD_STATE(struct visitor, visitor_of);

static uint32_t *slot_for(uint32_t thread, site_key site)
{
    const uint32_t mask = visits->slot_count - 1;
    for (uint32_t i = (uint32_t)(hash_mix(site, (uint64_t)thread << 20) >> 32);; i++) {
        uint32_t *slot = &slots[i & mask];
        if (!*slot)
            return slot;
        const struct visit *visit = &shared->visits[*slot - 1];
        if (visit->site == site && visit->thread == thread)
            return slot;
    }
}

/* Leaves the hash table at most a quarter full. */
static __attribute__((noinline)) void rebuild_slots(void)
{
    uint32_t live = 0;
    const struct list *const lists[] = {&world->live, &world->guests};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_FOR_EACH (thread, lists[i], LINK_LIVE)
            live += visitor_of(thread)->count;
    uint64_t count = visits->slot_count ? visits->slot_count : FIRST_SLOTS;
    while (count < 4UL * live)
        count *= 4;
    visits->slot_count = (uint32_t)least(count, MOST_SLOTS);
    visits->slots_used = live;
    memset(slots, 0, visits->slot_count * sizeof slots[0]);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_FOR_EACH (thread, lists[i], LINK_LIVE)
            for (uint32_t at = visitor_of(thread)->latest; at; at = earlier[at - 1])
                *slot_for(thread->index, shared->visits[at - 1].site) = at;
}

static void forget(struct thread *thread)
{
    for (uint32_t at = visitor_of(thread)->latest, next; at; at = next) {
        next = earlier[at - 1];
        earlier[at - 1] = visits->spare;
        visits->spare = at;
    }
    visits->has_forgotten = true;
    list_insert(&world->forgotten, LINK_LIVE, thread, NULL);
}

static __attribute__((noinline)) void forget_old_threads(void)
{
    LIST_FOR_EACH (thread, &world->ended, LINK_LIVE) {
        if (thread->last_step + MAX_EVENTS > shared->totals.steps)
            continue;
        list_remove(&world->ended, LINK_LIVE, thread);
        const bool is_needed = visitor_of(thread)->is_kept || thread->index == 0 ||
                               thread->index == shared->totals.culprit ||
                               record_of(thread)->stack != INDEX_NONE;
        if (!is_needed)
            forget(thread);
    }
    rebuild_slots();
}

void visits_make_room_for_thread(void)
{
    if (shared->totals.threads == MAX_THREADS && !world->forgotten.length)
        forget_old_threads();
}

void visits_start_again(void)
{
    *visits = (struct visits){0};
    for (uint32_t i = 0; i < shared->totals.threads; i++)
        *visitor_of(&all_threads[i]) = (struct visitor){0};
    shared->totals.visits = 0;
}

void visit_keep(const struct visit *visit)
{
    visitor_of(&all_threads[visit->thread])->is_kept = true;
}

static uint32_t take_entry(void)
{
    if (shared->totals.visits < MAX_VISITS)
        return ++shared->totals.visits;
    if (!visits->spare)
        forget_old_threads();
    const uint32_t entry = visits->spare;
    if (!entry)
        run_abandon("the target's live threads have reached more than %d sites; "
                    "narrow them with --sites",
                    MAX_VISITS);
    visits->spare = earlier[entry - 1];
    return entry;
}

static __attribute__((noinline)) uint32_t add_visit(struct thread *self, site_key site,
                                                    uint32_t operation)
{
    const uint32_t entry = take_entry();
    if (2 * ++visits->slots_used > visits->slot_count)
        rebuild_slots();
    struct visitor *visitor = visitor_of(self);
    struct visit *visit = about_to_write(&shared->visits[entry - 1]);
    *visit = (struct visit){
        .site = site,
        .thread = self->index,
        .planned = choice_is_planned_at(site),
        .operation = operation,
    };
    earlier[entry - 1] = visitor->latest;
    visitor->count++;
    return *slot_for(self->index, site) = visitor->latest = entry;
}

/* Sites mostly come in the order in which they first came. Trying that spares a large program two
 * cache misses in the hash table. */
struct visit *visit_find(struct thread *self, site_key site, uint32_t operation)
{
    uint32_t *found = &visitor_of(self)->found;
    const struct visit *next = &shared->visits[*found];
    if (*found < shared->totals.visits && next->site == site && next->thread == self->index &&
        !visits->has_forgotten)
        return &shared->visits[(*found)++];
    const uint32_t known = visits->slot_count ? *slot_for(self->index, site) : 0;
    *found = known ? known : add_visit(self, site, operation);
    return &shared->visits[*found - 1];
}

struct visit *visit_count(struct thread *self, site_key site, uint32_t operation)
{
    struct visit *visit = visit_find(self, site, operation);
    visit->count += visit->count != UINT32_MAX;
    return visit;
}
