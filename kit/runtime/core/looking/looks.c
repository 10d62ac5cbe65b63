/* Finding the watching threads whose waits can end, in every process. */
#include "crowd.h"

#include "runtime/base/upcalls.h"
#include "runtime/core/clock.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"

/* What asking the kernel whether a wait could end costs, in steps. */
enum { LOOK_EFFORT = 15 };

enum {
    /* With no more watching threads than this, all are looked at after every change. */
    CROWD = 32,
    /* A look is put off for this long for each watching thread, so that catching up costs about as
     * much as the work that was done meanwhile. */
    PUT_OFF_NANOSECONDS = MICROSECOND,
    /* The same for all the processes that do not seem to hold a connection. */
    NON_HOLDERS_NANOSECONDS = 100 * MICROSECOND
};

/* Whom a look passes over, in a crowd. */
enum haste {
    HASTE_NONE,
    HASTE_UNLIKELY,  /* those on other channels, who are put off */
    HASTE_ANNOUNCED, /* those whose channel would have said so */
    HASTE_REST       /* all, once some thread can run */
};

/* The wait_look in progress, and the number of the latest that each process has done. */
struct look {
    uint32_t number;
    uint64_t channel;
    uint64_t due; /* when those that were put off must be looked at, or 0 if none was */
};

static RUN_STATE(struct look, look);
PROCESS_STATE(uint32_t, latest_look_of);

static bool concerns(const struct thread *thread, uint64_t channel)
{
    return channel == CHANNEL_ALL || channel == CHANNEL_OUTSIDE || thread->key == channel ||
           (thread->key == CHANNEL_DESCRIPTORS && channel != CHANNEL_FILE_LOCKS);
}

static void look_at_one(struct thread *thread, const struct thread *waker, uint64_t channel)
{
    if (thread->process != this_process || !concerns(thread, channel))
        return;
    shared->totals.effort += LOOK_EFFORT;
    if (thread->wait->ready(thread->wait))
        wait_wake(thread, waker, WAIT_WOKEN);
    thread->outside = thread->wait->outside;
}

static void look_at(struct list *queue, const struct thread *waker, uint64_t channel)
{
    const struct list *own = &all_processes[this_process].threads;
    if (own->length != 1 || world->has_carriers) {
        LIST_FOR_EACH (thread, queue, LINK_QUEUE)
            look_at_one(thread, waker, channel);
    } else if (list_entry(own->first)->queue == (uintptr_t)queue - (uintptr_t)world + 1) {
        look_at_one(list_entry(own->first), waker, channel);
    }
}

void wait_look_here(struct thread *self)
{
    const uint64_t channel = look->channel;
    const uint32_t lender = shared->control.lender;
    const struct thread *waker = lender == INDEX_NONE ? self : &all_threads[lender];
    *latest_look_of(process_of(self)) = look->number;
    timers_pay();
    signals_throw_away(self);
    look_at(&world->watching, channel == CHANNEL_OUTSIDE ? NULL : waker, channel);
    if (channel == CHANNEL_OUTSIDE) {
        for (size_t i = 0; i < FUTEX_BUCKETS; i++)
            look_at(&world->futexes[i], NULL, channel);
        signals_route_pending(self);
        upcalls.count_unsettled_data();
    }
}

static void put_off(uint64_t nanoseconds)
{
    if (look->due)
        return;
    look->due = now() + nanoseconds;
    clock_note_deadline(look->due);
}

/* `in_vain` is the operation of a thread on this very channel that has been found not ready. */
static bool passes_over(const struct thread *thread, uint64_t channel, enum haste haste,
                        uint32_t in_vain)
{
    const uint32_t operation = record_of(thread)->operation;
    const bool has_own_channel = thread->key > CHANNEL_OUTSIDE;
    if (haste == HASTE_ANNOUNCED)
        return has_own_channel && !thread->outside;
    if (haste != HASTE_UNLIKELY || !crowd_may_be_slow(thread) ||
        (has_own_channel && thread->key == channel && operation != in_vain))
        return false;
    put_off((uint64_t)world->watching.length * PUT_OFF_NANOSECONDS);
    return true;
}

/* Until one has been put off, any that the change concerns may be the first to be. */
static struct thread *first_to_consider(uint64_t channel, enum haste haste, uint32_t in_vain)
{
    if (channel == CHANNEL_OUTSIDE)
        return list_entry(world->live.first);
    if (haste != HASTE_UNLIKELY || (!look->due && channel == CHANNEL_ALL))
        return list_entry(world->watching.first);
    return crowd_skip(channel, look->due && in_vain == OP_READ, !look->due);
}

static bool lacks(const struct process *process, uint64_t connection)
{
    if (!connection || (process->connections & connection))
        return false;
    put_off(NON_HOLDERS_NANOSECONDS);
    return true;
}

/* A parked thread in a process that has not yet looked, and that the change may concern. */
static struct thread *next_to_look(uint64_t channel, uint64_t connection, enum haste haste,
                                   uint32_t in_vain)
{
    const enum link_kind kind = channel == CHANNEL_OUTSIDE ? LINK_LIVE : LINK_QUEUE;
    for (struct thread *thread = first_to_consider(channel, haste, in_vain); thread;
         thread = list_entry(thread->links[kind].next)) {
        const struct process *process = process_of(thread);
        if (concerns(thread, channel) && *latest_look_of(process) != look->number &&
            !process->stopped && record_of(thread)->state == THREAD_BLOCKED &&
            !passes_over(thread, channel, haste, in_vain) && !lacks(process, connection))
            return thread;
    }
    return NULL;
}

/* False if it stopped early. `connection` may be 0. */
static bool look_everywhere(struct thread *self, uint64_t channel, uint64_t connection,
                            enum haste haste)
{
    if (!world->watching.length && channel != CHANNEL_OUTSIDE)
        return true;
    if (world->stand_ins)
        upcalls.settle_stand_ins();
    look->number++;
    look->channel = channel;
    wait_look_here(self);
    if (shared->totals.processes == 1)
        return true;
    uint32_t in_vain = OP_NONE;
    for (struct thread *other; (other = next_to_look(channel, connection, haste, in_vain));) {
        if (haste == HASTE_REST && world->runnable.length)
            return false;
        look->channel = channel;
        if (!turn_lend(self, other, TURN_TO_LOOK))
            lifetime_settle(self, other, true);
        if (record_of(other)->state == THREAD_BLOCKED && other->key == channel)
            in_vain = record_of(other)->operation;
    }
    return true;
}

static bool is_crowded(void)
{
    return world->watching.length > CROWD && edition_has(SINCE_SKIPPED_WAITS);
}

bool wait_wants_pollers(void)
{
    return is_crowded() && edition_has(SINCE_FEWER_LOOKS);
}

static void look_at_poller(struct thread *self, uint64_t channel)
{
    struct thread *poller = crowd_poller(channel);
    if (!poller || record_of(poller)->state != THREAD_BLOCKED || process_of(poller)->stopped ||
        *latest_look_of(process_of(poller)) == look->number)
        return;
    look->channel = channel;
    if (!turn_lend(self, poller, TURN_TO_LOOK))
        lifetime_settle(self, poller, true);
}

void wait_look(struct thread *self, uint64_t channel)
{
    look_everywhere(self, channel, 0,
                    is_crowded() && channel != CHANNEL_OUTSIDE ? HASTE_UNLIKELY : HASTE_NONE);
    if (channel > CHANNEL_OUTSIDE && wait_wants_pollers())
        look_at_poller(self, channel);
}

void wait_look_at_holders(struct thread *self, uint64_t connection)
{
    if (is_crowded())
        wait_look(self, CHANNEL_DESCRIPTORS);
    else
        look_everywhere(self, CHANNEL_DESCRIPTORS, connection, HASTE_NONE);
}

uint64_t wait_look_deadline(void)
{
    return look->due ? look->due : TIME_NEVER;
}

void wait_catch_up(struct thread *self)
{
    if (!look->due)
        return;
    look->due = 0;
    look_everywhere(self, CHANNEL_ALL, 0, HASTE_NONE);
}

void wait_look_for_work(struct thread *self)
{
    const uint64_t due = look->due;
    look->due = 0;
    if (!look_everywhere(self, CHANNEL_ALL, 0,
                         !is_crowded() ? HASTE_NONE
                         : due         ? HASTE_REST
                                       : HASTE_ANNOUNCED))
        look->due = due;
}

void wait_look_in(struct thread *self, uint32_t process)
{
    LIST_FOR_EACH (thread, &all_processes[process].threads, LINK_PROCESS) {
        if (all_processes[process].stopped || record_of(thread)->state == THREAD_UNSCHEDULED ||
            thread->execing)
            continue;
        look->channel = CHANNEL_FILE_LOCKS; /* which concerns the fewest */
        if (!turn_lend(self, thread, TURN_TO_LOOK))
            lifetime_settle(self, thread, true);
        return;
    }
}
