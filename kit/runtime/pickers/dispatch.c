/* Hands the runtime's calls to the picker that the plan names. */
#include "pickers.h"

static const struct picker *picker_of(const struct picker_settings *settings)
{
    if (settings->kind == PICKER_CHANCE)
        return &chance_picker;
    return settings->kind == PICKER_STAGGER ? &stagger_picker : &sample_picker;
}

void picker_start(const struct picker_settings *settings)
{
    picker_of(settings)->start(settings);
}

void picker_enqueued(const struct picker_settings *settings, uint32_t thread)
{
    picker_of(settings)->enqueued(settings, thread);
}

bool picker_choose(const struct picker_settings *settings, const struct visit *visit,
                   struct intervention *choice)
{
    if (visit->alternatives == 0 || settings->kind == PICKER_CHANCE)
        return picker_of(settings)->choose(settings, visit, choice);
    choice->action = ACTION_VALUE;
    choice->value = 1;
    return site_aspect(visit->site) == ASPECT_HEAP && settings->poisons;
}
