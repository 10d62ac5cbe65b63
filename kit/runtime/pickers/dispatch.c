/* Hands the runtime's calls to the picker that the plan names. */
#include "pickers.h"

static const struct picker *picker_of(const struct picker_settings *settings)
{
    static const struct picker *const pickers[] = {[PICKER_STAGGER] = &stagger_picker,
                                                   [PICKER_SAMPLE] = &sample_picker,
                                                   [PICKER_CHANCE] = &chance_picker,
                                                   [PICKER_LINGER] = &linger_picker};
    return pickers[settings->kind];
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
    choice->value = picker_choose_fault(settings, visit);
    return choice->value != 0;
}
