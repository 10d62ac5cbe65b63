#include "call.h"

#include <stdlib.h>

const struct call *call_at(size_t index)
{
    static const struct call *const tables[] = {
        transfer_calls, socket_calls, polling_calls, timer_calls, futex_calls,
        pthread_calls,  signal_calls, life_calls,    lock_calls,  ipc_calls};
    static size_t lengths[COUNT_OF(tables)];
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        while (tables[i][lengths[i]].name)
            lengths[i]++;
        if (index < lengths[i])
            return &tables[i][index];
        index -= lengths[i];
    }
    return NULL;
}

size_t call_argument_count(const struct call *call)
{
    size_t count = 0;
    while (count < MAX_ARGUMENTS && call->arguments[count].words)
        count++;
    return count;
}

bool domain_has(const struct domain *domain, const struct word *word)
{
    return (word->traits & domain->traits) == domain->traits;
}

const struct word *step_word(const struct step *step, size_t argument)
{
    const struct domain *domain = &call_at(step->call)->arguments[argument];
    for (size_t i = 0; i < domain->count; i++)
        if (domain->words[i].value == step->arguments[argument])
            return &domain->words[i];
    abort();
}

uint32_t step_topics(const struct step *step)
{
    const struct call *call = call_at(step->call);
    uint32_t topics = call->topics;
    for (size_t i = 0; i < call_argument_count(call); i++)
        topics |= step_word(step, i)->topics;
    return topics;
}

uint32_t program_topics(const struct program *program)
{
    uint32_t topics = 0;
    for (size_t i = 0; i < program->step_count; i++)
        topics |= step_topics(&program->steps[i]);
    return topics;
}
