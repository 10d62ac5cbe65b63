#include "crowd.h"

enum {
    /* The slots of `counts`. Channels share theirs by a hash: one for readers, one for the rest. */
    SLOT_NONE,
    SLOT_PROMPT,
    SLOT_POLLERS,
    FIRST_CHANNEL_SLOT,
    CHANNEL_HASHES = 1 << 14,
    /* A thread that is known to poll a channel is counted in one of these as well. */
    FIRST_POLLED_SLOT = FIRST_CHANNEL_SLOT + 2 * CHANNEL_HASHES,
    SLOTS = FIRST_POLLED_SLOT + CHANNEL_HASHES,
    /* With more than this to find, the first is likely to be near the front. */
    FEW = 8
};

/* A thread that is killed stays counted, so the counts may be too high but never too low. */
static RUN_STATE(bool, is_counting);
static RUN_TABLE(uint32_t, counts, SLOTS);
THREAD_STATE(uint32_t, slot_of);
THREAD_STATE(uint64_t, polled_by); /* a channel, or 0 */

static uint32_t channel_slot(uint64_t channel, bool reads)
{
    return FIRST_CHANNEL_SLOT + 2 * (uint32_t)(hash_mix(0, channel) % CHANNEL_HASHES) + reads;
}

static uint32_t *count_of_pollers(uint64_t channel)
{
    return &counts[FIRST_POLLED_SLOT + hash_mix(0, channel) % CHANNEL_HASHES];
}

void wait_note_poller(const struct thread *thread, uint64_t channel)
{
    *polled_by(thread) = channel;
}

void wait_join_crowd(const struct thread *thread)
{
    if (!*is_counting)
        return;
    const bool reads = thread->key > CHANNEL_OUTSIDE && record_of(thread)->operation == OP_READ;
    *slot_of(thread) = thread->key != CHANNEL_DESCRIPTORS ? channel_slot(thread->key, reads)
                       : crowd_may_be_slow(thread)        ? SLOT_POLLERS
                                                          : SLOT_PROMPT;
    counts[*slot_of(thread)]++;
    if (*polled_by(thread))
        ++*count_of_pollers(*polled_by(thread));
}

void wait_leave_crowd(const struct thread *thread)
{
    const uint64_t polled = *polled_by(thread);
    *polled_by(thread) = 0;
    if (!*is_counting)
        return;
    if (polled && *slot_of(thread) != SLOT_NONE)
        --*count_of_pollers(polled);
    counts[*slot_of(thread)]--;
    *slot_of(thread) = SLOT_NONE;
}

static void start_counting(void)
{
    *is_counting = true;
    memset(counts, 0, SLOTS * sizeof *counts);
    LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE)
        wait_join_crowd(thread);
}

struct thread *crowd_poller(uint64_t channel)
{
    if (*is_counting && *count_of_pollers(channel) == 0)
        return NULL;
    struct thread *thread = list_entry(world->watching.last);
    while (thread && *polled_by(thread) != channel)
        thread = list_entry(thread->links[LINK_QUEUE].previous);
    return thread;
}

/* Those that are sought have mostly begun to wait last. */
struct thread *crowd_skip(uint64_t channel, bool skips_readers, bool keeps_pollers)
{
    if (!*is_counting)
        start_counting();
    const bool is_all = channel == CHANNEL_ALL;
    const uint32_t sought[] = {SLOT_PROMPT, keeps_pollers ? SLOT_POLLERS : SLOT_NONE,
                               channel_slot(is_all ? CHANNEL_CHILDREN : channel, false),
                               is_all          ? channel_slot(CHANNEL_FILE_LOCKS, false)
                               : skips_readers ? SLOT_NONE
                                               : channel_slot(channel, true)};
    uint32_t left = 0;
    for (size_t i = 0; i < COUNT_OF(sought); i++)
        left += sought[i] == SLOT_NONE ? 0 : counts[sought[i]];
    if (left > FEW)
        return list_entry(world->watching.first);
    struct thread *first = NULL;
    for (struct thread *thread = list_entry(world->watching.last); thread && left;
         thread = list_entry(thread->links[LINK_QUEUE].previous)) {
        first = thread;
        for (size_t i = 0; i < COUNT_OF(sought); i++)
            left -= *slot_of(thread) == sought[i];
    }
    return first;
}
