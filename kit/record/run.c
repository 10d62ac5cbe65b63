#include "run.h"

const char *failure_kind_name(enum failure_kind kind)
{
    static const char *const names[] = {
#define X(id, name) name,
        FAILURE_KINDS(X)
#undef X
    };
    return names[kind < FAILURE_KIND_COUNT ? kind : FAILURE_NONE];
}

const struct note *run_next_note(const struct run_result *result, const struct note *previous)
{
    const size_t at =
        previous ? (size_t)((const char *)previous - result->notes) + note_size(previous->length)
                 : 0;
    const struct note *note = (const struct note *)(result->notes + at);
    return at + sizeof *note <= result->totals.note_bytes &&
                   at + note_size(note->length) <= result->totals.note_bytes
               ? note
               : NULL;
}

GArray *run_schedule(const struct run_result *result)
{
    GArray *schedule =
        g_array_sized_new(false, false, sizeof(struct intervention), result->totals.fired);
    for (uint32_t i = 0; i < result->totals.fired; i++)
        g_array_append_val(schedule, result->fired[i].intervention);
    return schedule;
}
