/* What each picker provides. The functions mean what those of ../picker.h do, and each picker
 * lays out picker_memory as it likes, touching as few pages as it can. */
#ifndef JOSTLE_PICKERS_H
#define JOSTLE_PICKERS_H

#include "picker.h"

struct picker {
    void (*start)(const struct picker_settings *settings);
    void (*enqueued)(const struct picker_settings *settings, uint32_t thread);
    bool (*choose)(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice);
};

extern const struct picker stagger_picker;
extern const struct picker sample_picker;
extern const struct picker chance_picker;
extern const struct picker linger_picker;

/* The value of a value choice; 0 leaves it alone. */
uint32_t picker_choose_fault(const struct picker_settings *settings, const struct visit *visit);

/* A switch at a private access does nothing that one at the next shared access would not. */
static inline bool picker_is_quiet(const struct picker_settings *settings,
                                   const struct visit *visit)
{
    return operation_is_plain(visit->operation) && site_set_has(&settings->quiet, visit->site);
}

/* Whether a picker may act at this occurrence of a site: always at the first `free` ones, and
 * then with odds of `free` in the occurrence. A hot loop so costs a logarithm of its turns. */
static inline bool picker_has_share(uint64_t *random, uint32_t occurrence, uint32_t free)
{
    return occurrence <= free || random_below(random, occurrence) < free;
}

#endif
