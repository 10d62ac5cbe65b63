#include "tester.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* Every way to give the actors urgencies. */
enum { VARIATIONS = URGENCIES * URGENCIES * URGENCIES, VARIATIONS_AT_ONCE = 3 };

static bool are_alike(const struct step *a, const struct step *b)
{
    return a->call == b->call && memcmp(a->arguments, b->arguments, sizeof a->arguments) == 0;
}

static bool are_rivals(const struct step *a, const struct step *b)
{
    const uint8_t rivalry = call_at(a->call)->rivalry;
    return rivalry > WAITS_ALONE && rivalry == call_at(b->call)->rivalry &&
           (step_topics(a) & step_topics(b) & ~(uint32_t)TOPIC_HOUR);
}

/* Whether the rows would be the same if the two actors had changed places. */
static bool differ_by_swap(struct row kernel, const struct row *jostle, size_t a, size_t b)
{
    const struct outcome first = kernel.actors[a], second = kernel.actors[b];
    kernel.actors[a] = second;
    kernel.actors[a].step = first.step;
    kernel.actors[b] = first;
    kernel.actors[b].step = second.step;
    return memcmp(&kernel, jostle, sizeof kernel) == 0;
}

static bool differ_only_in(struct row kernel, const struct row *jostle, size_t a, size_t b)
{
    kernel.actors[a] = jostle->actors[a];
    kernel.actors[b] = jostle->actors[b];
    return memcmp(&kernel, jostle, sizeof kernel) == 0;
}

/* Linux does not promise which of two waiters it serves first. If they ask for the same, their
 * outcomes may change places. If they ask for different amounts of one thing, their outcomes cannot
 * be compared. */
static bool is_tie(const struct program *program, const struct comparison *comparison)
{
    const size_t row = comparison->row;
    const struct row *kernel = &comparison->kernel.rows[row],
                     *jostle = &comparison->jostle.rows[row];
    for (size_t a = 0; a < MAX_ACTORS; a++) {
        const size_t b = (a + 1) % MAX_ACTORS;
        const struct outcome *first = &kernel->actors[a], *second = &kernel->actors[b];
        if (first->state < ACTOR_BLOCKED || second->state < ACTOR_BLOCKED || first->step == row ||
            second->step == row)
            continue;
        const struct step *one = &program->steps[first->step],
                          *other = &program->steps[second->step];
        if (are_alike(one, other) ? differ_by_swap(*kernel, jostle, a, b)
                                  : are_rivals(one, other) && differ_only_in(*kernel, jostle, a, b))
            return true;
    }
    return false;
}

static bool fails_with(const struct outcome *outcome, int error)
{
    return outcome->state == ACTOR_RETURNED && outcome->result == -error;
}

static bool makes(const struct step *step, const char *name)
{
    return strcmp(call_at(step->call)->name, name) == 0;
}

static bool has_call(const struct program *program, const char *name)
{
    bool found = false;
    for (size_t i = 0; i < program->step_count; i++)
        found |= makes(&program->steps[i], name);
    return found;
}

/* Whether another actor was waiting for the same thing, and was served on Linux. */
static bool has_served_rival(const struct program *program, const struct comparison *comparison,
                             size_t actor)
{
    const struct outcome *outcomes = comparison->kernel.rows[comparison->row].actors;
    bool found = false;
    for (size_t i = 0; i < MAX_ACTORS; i++)
        found |=
            i != actor && outcomes[i].state == ACTOR_RETURNED &&
            outcomes[i].step != comparison->row &&
            are_rivals(&program->steps[outcomes[i].step], &program->steps[outcomes[actor].step]);
    return found;
}

static bool peeks_for_all(const struct step *step)
{
    return makes(step, "recv") && step->arguments[2] == (MSG_PEEK | MSG_WAITALL);
}

/* Where jostle is known to differ; docs/differential.md says why. */
static bool is_exception(const struct program *program, const struct comparison *comparison)
{
    for (size_t actor = 0; actor < MAX_ACTORS; actor++) {
        const struct outcome *kernel = &comparison->kernel.rows[comparison->row].actors[actor],
                             *jostle = &comparison->jostle.rows[comparison->row].actors[actor];
        if (kernel->state < ACTOR_BLOCKED || memcmp(kernel, jostle, sizeof *kernel) == 0)
            continue;
        const struct step *step = &program->steps[kernel->step];
        if (fails_with(kernel, EDEADLK) && makes(step, "lock") && has_call(program, "ofd-lock"))
            return true;
        if (kernel->step == comparison->row)
            continue;
        const uint8_t rivalry = call_at(step->call)->rivalry;
        if ((rivalry == WAITS_FOR_INPUT || rivalry == WAITS_FOR_ROOM) &&
            kernel->state == ACTOR_BLOCKED && has_served_rival(program, comparison, actor))
            return true;
        if (peeks_for_all(step) && kernel->state == ACTOR_RETURNED &&
            jostle->state == ACTOR_RETURNED)
            return true;
        if ((call_at(step->call)->topics & TOPIC_POLL) && fails_with(kernel, EBADF))
            return true;
        if (kernel->state == ACTOR_BLOCKED && call_at(step->call)->rivalry == WAITS_FOR_ROOM &&
            (makes(step, "connect") || (step_topics(step) & TOPIC_MAILBOX)) &&
            has_call(program, "shutdown"))
            return true;
    }
    return false;
}

void compare(const struct program *program, struct comparison *comparison)
{
    const struct trace *kernel = &comparison->kernel, *jostle = &comparison->jostle;
    comparison->agreement = jostle->complete ? SAME : DIFFERENT;
    comparison->row = program->step_count;
    for (size_t i = 0; i <= program->step_count && comparison->agreement == SAME; i++) {
        if (memcmp(&kernel->rows[i], &jostle->rows[i], sizeof(struct row)) != 0) {
            comparison->row = i;
            comparison->agreement = is_tie(program, comparison)         ? TIED
                                    : is_exception(program, comparison) ? EXCEPTED
                                                                        : DIFFERENT;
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
