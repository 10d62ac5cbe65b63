#include "run.h"

#include "symptom.h"

const char *failure_kind_name(enum failure_kind kind)
{
    static const char *const names[] = {
#define X(id, name) name,
        FAILURE_KINDS(X)
#undef X
    };
    return names[kind < FAILURE_KIND_COUNT ? kind : FAILURE_NONE];
}

uint64_t failure_cause_of(enum failure_kind kind, const struct symptom *symptom)
{
    return hash_mix(kind, symptom_digest(symptom));
}

const struct symptom *failure_symptom(const struct failure *failure, const GArray *symptoms)
{
    for (guint i = 0; i < symptoms->len; i++)
        if (failure_cause_of(failure->kind, &g_array_index(symptoms, struct symptom, i)) ==
            failure->cause)
            return &g_array_index(symptoms, struct symptom, i);
    return symptoms->len ? &g_array_index(symptoms, struct symptom, 0) : NULL;
}

static bool is_alike(const struct failure *saved, const struct failure *seen)
{
    return seen->kind == saved->kind &&
           (seen->cause == saved->cause ||
            (!saved->coarse_cause && seen->coarse_cause == saved->cause));
}

static const struct failure *find_match(const struct failure *saved,
                                        const struct run_result *result)
{
    if (is_alike(saved, &result->failure))
        return &result->failure;
    for (uint32_t i = 0; i < result->failure_count; i++)
        if (is_alike(saved, &result->failures[i]))
            return &result->failures[i];
    return NULL;
}

bool failure_matches(const struct failure *saved, const struct run_result *result)
{
    return result && find_match(saved, result);
}

struct run_result run_focus(const struct run_result *result, const struct failure *saved)
{
    struct run_result focused = *result;
    const struct failure *match = find_match(saved, result);
    focused.failure = match ? *match : result->failure;
    if (focused.failure.process) {
        focused.totals.culprit = result->processes[focused.failure.process].ending_thread;
        focused.totals.crash_site = result->processes[focused.failure.process].crash_site;
    }
    return focused;
}

bool run_had_choice(const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.visits; i++)
        if (visit_had_choice(&result->visits[i]))
            return true;
    return false;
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
