#include "guests.h"

/* Guests that keep waking each other must not starve the carriers, which watch timers and
 * descriptors. Each visit to those costs a few switches of kernel threads. */
enum { PICKS_BETWEEN_CARRIERS = 128 };

static RUN_STATE(uint32_t, picks);

static void update_sparing(struct thread *self)
{
    self->spared = self->is_quiet || !self->partner;
}

void carrier_start(struct thread *self)
{
    self->role = record_of(self)->role = ROLE_CARRIER;
    world->has_carriers = true;
    update_sparing(self);
}

void carrier_stop(struct thread *self)
{
    if (self->role != ROLE_CARRIER)
        return;
    thread_retire_guests(self->process);
    self->role = record_of(self)->role = ROLE_PLAIN;
    self->partner = 0;
    self->spared = self->is_quiet = false;
}

bool carrier_set_quiet(struct thread *self, bool is_quiet)
{
    const bool was_quiet = self->is_quiet;
    self->is_quiet = is_quiet;
    if (self->role == ROLE_CARRIER)
        update_sparing(self);
    return was_quiet;
}

void carrier_take(struct thread *self, struct thread *guest)
{
    self->partner = guest->index + 1;
    guest->partner = self->index + 1;
    self->clock_reads = 0;
    update_sparing(self);
}

void carrier_drop(struct thread *self)
{
    struct thread *guest = guest_of(self);
    if (guest->last_step > self->last_step)
        self->last_step = guest->last_step;
    self->partner = guest->partner = 0;
    update_sparing(self);
}

struct thread *guest_new(struct thread *parent)
{
    struct thread *guest = thread_new(parent, parent->process);
    list_remove(&process_of(guest)->threads, LINK_PROCESS, guest);
    list_remove(&world->live, LINK_LIVE, guest);
    list_insert(&world->guests, LINK_LIVE, guest, NULL);
    guest->role = record_of(guest)->role = ROLE_GUEST;
    guest->spared = false;
    record_of(guest)->gate = 0;
    return guest;
}

bool guests_keep_back(struct thread *carrier)
{
    if (carrier->partner || world->is_idle)
        return false;
    thread_move(carrier, THREAD_RUNNABLE, &world->background);
    return true;
}

static void move_first(struct thread *thread)
{
    thread_move(thread, THREAD_RUNNABLE, &world->runnable);
    list_remove(&world->runnable, LINK_QUEUE, thread);
    list_insert(&world->runnable, LINK_QUEUE, thread, list_entry(world->runnable.first));
}

void guest_put_next(struct thread *guest, struct thread *displaced)
{
    if (displaced && displaced == list_entry(world->runnable.first))
        thread_move(displaced, THREAD_RUNNABLE, &world->runnable);
    move_first(guest);
}

void guests_admit_carriers(bool first)
{
    *picks = 0;
    world->awaits_carrier = false;
    while (world->background.length) {
        if (first)
            move_first(list_entry(world->background.last));
        else
            thread_move(list_entry(world->background.first), THREAD_RUNNABLE, &world->runnable);
    }
}

static bool can_take(const struct thread *carrier, const struct thread *guest)
{
    return carrier->is_offering && guest->is_available && carrier->process == guest->process;
}

static struct thread *find_offer(const struct thread *guest)
{
    LIST_FOR_EACH (thread, &world->background, LINK_QUEUE)
        if (can_take(thread, guest))
            return thread;
    return NULL;
}

void guests_arrange(struct thread *self)
{
    for (struct thread *guest = list_entry(world->stranded.last), *previous;
         guest && self->is_offering; guest = previous) {
        previous = list_entry(guest->links[LINK_QUEUE].previous);
        if (can_take(self, guest))
            move_first(guest);
    }
    bool has_stranded = false;
    for (struct thread *first; (first = list_entry(world->runnable.first)) && !carrier_of(first) &&
                               !can_take(self, first);) {
        struct thread *offer = find_offer(first);
        if (offer) {
            move_first(offer);
            return;
        }
        thread_move(first, THREAD_RUNNABLE, &world->stranded);
        has_stranded = true;
    }
    if (has_stranded || world->awaits_carrier || !world->runnable.length ||
        ++*picks >= PICKS_BETWEEN_CARRIERS)
        guests_admit_carriers(true);
}
