#include "cause.h"

#include "protocol/libraries.h"
#include "sites/sites.h"

#include <signal.h>

enum {
    /* Enough to tell apart the callers of a shared die(), and too few to reach the many ways in
     * which a program may come to one check. */
    EXIT_FRAMES = 3,
    /* A site belongs to an endless loop if it was reached this often. Start-up stays below. */
    LEAST_BUSY_COUNT = 500,
    /* And if it has at least this fraction of the busiest site's count, which leaves out a timer
     * that ticks now and then. */
    BUSY_FRACTION = 64
};

/* How well a site names a loop. Which instructions are sites changes during a search, and an
 * interpreter's calls are the same for every loop of a script. */
enum rank { RANK_INSTRUCTION, RANK_CALL, RANK_SCRIPT_LINE, RANKS };

/* Adds each value once, and in any order. */
static uint64_t add_to_set(GHashTable *set, uint64_t value)
{
    return g_hash_table_add(set, GSIZE_TO_POINTER(value)) ? value : 0;
}

/* The set of places at which threads wait, however many wait at each. */
static uint64_t digest_waits(const struct run_result *result)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        const struct thread_record *thread = &result->threads[i];
        /* Which of the stuck threads is being joined first is chance. */
        if (thread->state == THREAD_BLOCKED && thread->operation != OP_JOIN &&
            thread->role != ROLE_CARRIER && !run_thread_keeps_house(thread) &&
            (thread->role != ROLE_BYSTANDER || result->totals.ending != ENDING_LEAK))
            digest +=
                add_to_set(seen, hash_mix(thread->operation, site_address(thread->site) << 8));
    }
    return digest;
}

static uint64_t digest_ending(enum failure_kind kind, int code)
{
    return hash_mix(kind, (uint64_t)code << 8);
}

/* Findings of format version 1 hold this hash, so it must not change. */
struct failure cause_coarse(const struct run_result *result, enum failure_kind kind, int code)
{
    uint64_t cause = digest_ending(kind, code);
    if (kind == FAILURE_DEADLOCK || result->totals.ending == ENDING_LEAK)
        cause = hash_mix(cause, digest_waits(result));
    else if (kind == FAILURE_SIGNAL || kind == FAILURE_EXIT || kind == FAILURE_SANITIZER)
        cause = hash_mix(cause, result->totals.crash_digest);
    return (struct failure){.kind = kind, .code = code, .coarse_cause = cause};
}

static void add_cause(GArray *failures, struct failure failure, uint64_t detail)
{
    failure.cause = detail ? hash_mix(failure.coarse_cause, detail) : failure.coarse_cause;
    g_array_append_val(failures, failure);
}

/* 0 unless the program's own code chose to exit there. An interpreter or a shell exits in one
 * place whatever its script did, and so does a program that returns from main. */
static uint64_t digest_exit_place(const struct stack *stack)
{
    uint64_t digest = 0;
    for (uint64_t i = 0, found = 0; stack && i < stack->depth && found < EXIT_FRAMES; i++) {
        const struct module *module = module_get(site_module(stack->frames[i]));
        if (module && (library_of(module->path)->kind != LIBRARY_NONE ||
                       sites_is_in_linked_libc(stack->frames[i])))
            continue;
        const bool is_entry_point = i + 1 == stack->depth;
        if (found++ == 0 && (is_entry_point || !module || !sites_is_own_build(module->id)))
            return 0;
        digest = hash_mix(digest, site_address(stack->frames[i]));
    }
    return digest;
}

static uint64_t digest_last_words(GBytes *output)
{
    g_autofree char *line = last_complaint(output);
    return wording_digest(line);
}

/* A runner's exit status may count its failed tests, so it is left out. */
static void add_symptoms(GArray *failures, struct failure failure, const GArray *symptoms)
{
    for (guint i = 0; i < symptoms->len; i++) {
        failure.cause = failure_cause_of(failure.kind, &g_array_index(symptoms, struct symptom, i));
        g_array_append_val(failures, failure);
    }
}

void causes_refine(GArray *failures, struct failure coarse, const struct evidence *evidence)
{
    const bool gave_up = coarse.kind == FAILURE_EXIT || coarse.kind == FAILURE_CHECK;
    const bool aborted = coarse.kind == FAILURE_SIGNAL && coarse.code == SIGABRT;
    if (evidence->words || (!gave_up && !aborted)) {
        add_cause(failures, coarse, evidence->words);
        return;
    }
    g_autoptr(GArray) symptoms = symptoms_read(evidence->output);
    const struct symptom *first =
        symptoms->len ? &g_array_index(symptoms, struct symptom, 0) : NULL;
    if (aborted) { /* tests that failed earlier did not abort it */
        add_cause(failures, coarse, first && !first->test ? symptom_digest(first) : 0);
    } else if (first) {
        add_symptoms(failures, coarse, symptoms);
    } else {
        const uint64_t place = digest_exit_place(evidence->exit_stack);
        add_cause(failures, coarse, place ? place : digest_last_words(evidence->output));
    }
}

static enum rank rank_of(const struct visit *visit)
{
    if (site_is_in_script(visit->site))
        return RANK_SCRIPT_LINE;
    return operation_effects(visit->operation) & EFFECT_INSTRUCTION ? RANK_INSTRUCTION : RANK_CALL;
}

static uint32_t busy_count(const struct run_result *result)
{
    uint32_t most = 0;
    for (uint32_t i = 0; i < result->totals.visits; i++)
        most = MAX(most, result->visits[i].count);
    return MAX(most / BUSY_FRACTION, LEAST_BUSY_COUNT);
}

static bool is_busy(const struct run_result *result, const struct visit *visit, uint32_t least)
{
    return visit->count >= least && result->threads[visit->thread].state != THREAD_ENDED;
}

/* The set of the best-ranked sites that live threads keep coming to; 0 if there are none. */
static uint64_t digest_loops(const struct run_result *result)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const uint32_t least = busy_count(result);
    uint64_t digests[RANKS] = {0};
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        if (is_busy(result, visit, least))
            digests[rank_of(visit)] += add_to_set(seen, hash_mix(1, site_address(visit->site)));
    }
    enum rank best = RANK_SCRIPT_LINE;
    while (best > RANK_INSTRUCTION && !digests[best])
        best--;
    return digests[best];
}

/* Where the threads that could run were last seen. */
static uint64_t digest_runners(const struct run_result *result)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < result->totals.threads; i++)
        if (result->threads[i].state != THREAD_BLOCKED &&
            result->threads[i].state != THREAD_ENDED && result->threads[i].role != ROLE_CARRIER)
            digest += add_to_set(seen, hash_mix(1, site_address(result->threads[i].site)));
    return digest;
}

void causes_of_hang(GArray *failures, struct failure coarse, const struct run_result *result)
{
    const uint64_t loops = digest_loops(result);
    add_cause(failures, coarse, loops ? loops : digest_waits(result) + digest_runners(result));
}

bool cause_hangs_at(const struct run_result *result, uint64_t address)
{
    const uint32_t least = busy_count(result);
    for (uint32_t i = 0; i < result->totals.visits; i++)
        if (site_address(result->visits[i].site) == address &&
            is_busy(result, &result->visits[i], least))
            return true;
    for (uint32_t i = 0; i < result->totals.threads; i++)
        if (site_address(result->threads[i].site) == address &&
            result->threads[i].state != THREAD_ENDED)
            return true;
    return false;
}

/* One child may be meant to crash where another is not, so the second crash at a place has a cause
 * of its own. */
void causes_of_children(GArray *failures, const struct run_result *result)
{
    g_autoptr(GHashTable) counts = NULL;
    for (uint32_t i = 1; i < result->totals.processes; i++) {
        const struct process_record *child = &result->processes[i];
        if (child->fate != PROCESS_CRASHED)
            continue;
        counts = counts ? counts : g_hash_table_new(NULL, NULL);
        const struct failure crash = {
            .kind = FAILURE_SIGNAL,
            .code = child->fatal_signal,
            .coarse_cause =
                hash_mix(digest_ending(FAILURE_SIGNAL, child->fatal_signal), child->crash_digest),
            .process = i};
        void *const key = GSIZE_TO_POINTER(crash.coarse_cause);
        const gsize earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));
        g_hash_table_insert(counts, key, GSIZE_TO_POINTER(earlier + 1));
        add_cause(failures, crash, earlier);
    }
}
