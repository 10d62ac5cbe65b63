/* Holds every thread that reaches one of a few sites, turn after turn, for as long as the others
 * can go on. One run so tries each of those windows in many states of the program.
 *
 * Once all threads wait or are held, the hold of the least rank ends. Ranks are drawn afresh at
 * each hold, so a thread with a high one sits out many holds of the others. */
#include "pickers.h"

/* Each of a site's first 2, 4, 8 or 16 occurrences is held, as the run draws. Then ever fewer are.
 */
enum { LEAST_FREE_OCCURRENCES = 2, SCALES = 4 };

struct linger {
    uint64_t random;
    uint32_t free_occurrences;
};

static void start(const struct picker_settings *settings)
{
    struct linger *linger = picker_memory();
    linger->random = settings->seed;
    linger->free_occurrences = LEAST_FREE_OCCURRENCES << random_below(&linger->random, SCALES);
}

static void enqueued(const struct picker_settings *settings, uint32_t thread)
{
    (void)settings;
    (void)thread;
}

static bool choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    struct linger *linger = picker_memory();
    if (site_aspect(visit->site) == ASPECT_BLOCK || picker_step() < settings->first_step ||
        !site_set_has(&settings->held, site_of_one_aspect(visit->site)) ||
        !picker_has_share(&linger->random, visit->count, linger->free_occurrences))
        return false;
    choice->action = ACTION_HOLD;
    choice->value = random_below(&linger->random, RANK_PATIENT);
    return true;
}

const struct picker linger_picker = {start, enqueued, choose};
