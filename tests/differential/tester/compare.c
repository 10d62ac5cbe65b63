#include "tester.h"

#include <string.h>

/* Every way to give the actors urgencies. */
enum { VARIATIONS = URGENCIES * URGENCIES * URGENCIES, VARIATIONS_AT_ONCE = 3 };

void compare(const struct program *program, struct comparison *comparison)
{
    const struct trace *kernel = &comparison->kernel, *jostle = &comparison->jostle;
    comparison->agreement = jostle->complete ? SAME : DIFFERENT;
    comparison->row = program->step_count;
    for (size_t i = 0; i <= program->step_count && comparison->agreement == SAME; i++) {
        if (memcmp(&kernel->rows[i], &jostle->rows[i], sizeof(struct row)) != 0) {
            comparison->row = i;
            comparison->agreement = is_tie(program, comparison) ? TIED : DIFFERENT;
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

/* Keeps the kernel's trace that is most like jostle's. */
static void try_variations(const struct program *program, size_t first,
                           struct comparison *comparison)
{
    struct program variants[VARIATIONS_AT_ONCE];
    struct trace traces[VARIATIONS_AT_ONCE];
    for (size_t i = 0; i < VARIATIONS_AT_ONCE; i++) {
        variants[i] = *program;
        /* In an order that soon gives each actor each urgency. */
        size_t digits = (first + i) * 5 % VARIATIONS;
        for (size_t actor = 0; actor < MAX_ACTORS; actor++, digits /= URGENCIES)
            variants[i].urgency[actor] = (uint8_t)(digits % URGENCIES);
    }
    execute_on_kernel(variants, VARIATIONS_AT_ONCE, traces);
    for (size_t i = 0; i < VARIATIONS_AT_ONCE && comparison->agreement == DIFFERENT; i++) {
        struct comparison other = {.kernel = traces[i], .jostle = comparison->jostle};
        compare(program, &other);
        if (other.agreement != DIFFERENT || other.row > comparison->row)
            *comparison = other;
    }
}

bool is_beyond_kernel(const struct program *program, struct comparison *comparison)
{
    if (comparison->agreement != DIFFERENT || !comparison->jostle.complete)
        return comparison->agreement == DIFFERENT;
    for (size_t first = 0; first < VARIATIONS && comparison->agreement == DIFFERENT;
         first += VARIATIONS_AT_ONCE)
        try_variations(program, first, comparison);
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
