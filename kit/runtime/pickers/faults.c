/* The faults that a picker makes by itself, beside changing the order. They keep no state, so they
 * go with any picker. */
#include "pickers.h"

/* A delay lasts until a deadline, since no other length sets up a race. */
static uint32_t choose_delay(const struct picker_settings *settings, const struct visit *visit,
                             uint64_t *random)
{
    return random_below(random, settings->delay_odds) == 0
               ? picker_time_to_deadline(visit->alternatives - 1)
               : 0;
}

/* Half of the choices get one. A fault with a size needs a plan, and a script's lines are too many.
 */
static uint32_t choose_kind(const struct visit *visit, uint64_t *random)
{
    if (visit->alternatives > FEW_VALUES || site_is_in_script(visit->site) ||
        random_below(random, 2) == 0)
        return 0;
    return 1 + random_below(random, visit->alternatives - 1);
}

uint32_t picker_choose_fault(const struct picker_settings *settings, const struct visit *visit)
{
    const uint32_t aspect = site_aspect(visit->site);
    if (aspect < ASPECT_INJECTOR)
        return aspect == ASPECT_HEAP && settings->poisons;
    const uint64_t bit = UINT64_C(1) << (aspect - ASPECT_INJECTOR);
    uint64_t random = hash_mix(hash_mix(settings->seed, visit->site),
                               (uint64_t)visit->thread << 32 | visit->count);
    if (!((settings->faults | settings->delays) & bit) ||
        !picker_has_share(&random, visit->count, FAULTED_OCCURRENCES))
        return 0;
    return settings->delays & bit ? choose_delay(settings, visit, &random)
                                  : choose_kind(visit, &random);
}
