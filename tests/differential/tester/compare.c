#include "tester.h"

#include <string.h>

/* Every way to give the actors urgencies and pauses. */
enum {
    MIXES = URGENCIES * URGENCIES * URGENCIES,
    VARIATIONS = MIXES * PAUSE_KINDS,
    MOST_REORDERINGS = 4
};

void compare(const struct program *program, struct comparison *comparison)
{
    const struct trace *kernel = &comparison->kernel, *jostle = &comparison->jostle;
    comparison->agreement = jostle->complete ? SAME : DIFFERENT;
    comparison->row = program->step_count;
    for (size_t i = 0; i <= program->step_count && comparison->agreement == SAME; i++) {
        if (memcmp(&kernel->rows[i], &jostle->rows[i], sizeof(struct row)) != 0) {
            comparison->row = i;
            comparison->agreement = DIFFERENT;
        }
    }
}

struct comparison *compare_all(const struct program *programs, size_t count)
{
    struct comparison *comparisons = g_new(struct comparison, count);
    g_autofree struct trace *kernel = g_new(struct trace, count);
    g_autofree struct trace *jostle = g_new(struct trace, count);
    execute_on_kernel(programs, count, kernel);
    execute_under_jostle(programs, count, jostle);
    for (size_t i = 0; i < count; i++) {
        comparisons[i] = (struct comparison){.kernel = kernel[i], .jostle = jostle[i]};
        compare(&programs[i], &comparisons[i]);
    }
    return comparisons;
}

/* Keeps the variant whose trace on the kernel is most like jostle's. True if there is a better. */
static bool try_variants(const struct program *variants, size_t count, struct program *best,
                         struct comparison *comparison)
{
    g_autofree struct trace *traces = g_new(struct trace, count);
    bool is_better = false;
    execute_on_kernel(variants, count, traces);
    for (size_t i = 0; i < count && comparison->agreement == DIFFERENT; i++) {
        struct comparison other = {.kernel = traces[i], .jostle = comparison->jostle};
        compare(&variants[i], &other);
        if (other.agreement != DIFFERENT || other.row > comparison->row) {
            *comparison = other;
            *best = variants[i];
            is_better = true;
        }
    }
    return is_better;
}

/* Linux does not promise which of two waiters it serves first, and goes by the order in which they
 * came. So in the latest row up to the difference that has two, each is made to come last. */
static size_t list_reorderings(const struct program *program, const struct comparison *comparison,
                               struct program *variants)
{
    size_t count = 0;
    for (size_t row = MIN(comparison->row + 1, program->step_count); row-- > 0 && !count;) {
        size_t waiting[MAX_ACTORS], waiters = 0;
        bool wakes = row == comparison->row;
        for (size_t actor = 0; actor < MAX_ACTORS; actor++) {
            const struct outcome *outcome = &comparison->kernel.rows[row].actors[actor];
            if (outcome->state >= ACTOR_BLOCKED && outcome->step < row)
                waiting[waiters++] = outcome->step;
            wakes |= outcome->state == ACTOR_RETURNED && outcome->step < row;
        }
        for (size_t i = 0; waiters == 2 && wakes && i < 2; i++) {
            const size_t places[] = {MAX(waiting[0], waiting[1]), row - 1};
            for (size_t k = 0; k < COUNT_OF(places); k++) {
                if (places[k] <= waiting[i] || (k && places[k] == places[0]))
                    continue;
                variants[count] = *program;
                variants[count++].late_until[waiting[i]] = (uint8_t)places[k];
            }
        }
    }
    return count;
}

/* On a busy machine URGENCY_LAST is slow, so the variations without it come first. */
static struct program vary(struct program program, size_t variation)
{
    for (size_t number = 0;; number++) {
        bool is_slow = false;
        for (size_t actor = 0, digits = number; actor < MAX_ACTORS; actor++, digits /= URGENCIES)
            is_slow |= (program.urgency[actor] = (uint8_t)(digits % URGENCIES)) == URGENCY_LAST;
        program.pauses = (uint8_t)(number / MIXES % PAUSE_KINDS);
        if (is_slow == (number >= VARIATIONS) && variation-- == 0)
            return program;
    }
}

bool is_beyond_kernel(const struct program *program, struct comparison *comparison)
{
    if (comparison->agreement != DIFFERENT || !comparison->jostle.complete)
        return comparison->agreement == DIFFERENT;
    struct program best = *program;
    for (size_t variation = 0; variation < VARIATIONS && comparison->agreement == DIFFERENT;) {
        struct program variants[1 + MOST_REORDERINGS] = {vary(best, variation)};
        const size_t count = 1 + list_reorderings(variants, comparison, variants + 1);
        variation = try_variants(variants, count, &best, comparison) ? 0 : variation + 1;
    }
    if (comparison->agreement == SAME &&
        memcmp(best.late_until, program->late_until, sizeof best.late_until) != 0)
        comparison->agreement = TIED;
    return comparison->agreement == DIFFERENT;
}

static const char *describe_outcome(const struct outcome *outcome)
{
    if (outcome->state == ACTOR_RETURNED)
        return outcome->result < 0 ? strerrorname_np(-outcome->result) : "a result";
    return outcome->state == ACTOR_BLOCKED ? "no return" : "nothing";
}

char *describe_difference(const struct program *program, const struct comparison *comparison)
{
    if (!comparison->jostle.complete)
        return g_strdup(program->hangs ? "jostle does not report the deadlock"
                                       : "jostle does not get through the program");
    const struct outcome *kernel = comparison->kernel.rows[comparison->row].actors,
                         *jostle = comparison->jostle.rows[comparison->row].actors;
    while (memcmp(kernel, jostle, sizeof *kernel) == 0)
        kernel++, jostle++;
    const char *cause = comparison->row < program->step_count
                            ? call_at(program->steps[comparison->row].call)->name
                            : "the last step";
    if (kernel->state == ACTOR_IDLE)
        return g_strdup_printf("other handlers run after %s", cause);
    return g_strdup_printf("%s gives %s on Linux, and %s under jostle",
                           call_at(program->steps[kernel->step].call)->name,
                           describe_outcome(kernel), describe_outcome(jostle));
}
