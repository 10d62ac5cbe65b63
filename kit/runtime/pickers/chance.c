/* For a single run with no profile: samples the order of threads, and fires a few faults at random,
 * favouring each site's first occurrences. */
#include "pickers.h"

/* A few faults, spread over the first dozen or so places, so that the program still gets far. */
enum { MOST_FAULTS = 4, ODDS = 4 };

/* Past the sampler's own memory. */
static struct chance {
    uint64_t random;
    uint32_t faults;
} * state(void)
{
    return (struct chance *)((char *)picker_memory() + PICKER_MEMORY_BYTES) - 1;
}

static void start(const struct picker_settings *settings)
{
    *state() = (struct chance){.random = settings->seed};
    sample_picker.start(settings);
}

static void enqueued(const struct picker_settings *settings, uint32_t thread)
{
    sample_picker.enqueued(settings, thread);
}

static bool choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    struct chance *chance = state();
    if (visit->alternatives == 0)
        return sample_picker.choose(settings, visit, choice);
    if (chance->faults == MOST_FAULTS || !picker_has_share(&chance->random, visit->count, 1) ||
        random_below(&chance->random, ODDS) != 0)
        return false;
    chance->faults++;
    choice->action = ACTION_VALUE;
    choice->value = 1 + random_below(&chance->random, visit->alternatives - 1);
    return true;
}

const struct picker chance_picker = {start, enqueued, choose};
