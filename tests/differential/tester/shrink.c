#include "tester.h"

#include <string.h>

static struct program without_step(struct program program, size_t step)
{
    program.step_count--;
    memmove(&program.steps[step], &program.steps[step + 1],
            (program.step_count - step) * sizeof(struct step));
    return program;
}

/* Drops the steps that were left out, and those after the difference. */
static struct program trimmed(struct program program, const struct comparison *comparison)
{
    for (size_t i = program.step_count; i-- > 0;)
        if (i > comparison->row || !comparison->kernel.rows[i].taken)
            program = without_step(program, i);
    return program;
}

static bool adopt(struct program *program, struct comparison *comparison, struct program candidate)
{
    g_autofree struct comparison *result = compare_all(&candidate, 1);
    if (!is_beyond_kernel(&candidate, result))
        return false;
    *program = candidate;
    *comparison = *result;
    return true;
}

void shrink(struct program *program, struct comparison *comparison)
{
    adopt(program, comparison, trimmed(*program, comparison));
    /* From the end, as a step can be needed only by those after it. */
    for (size_t i = program->step_count; i-- > 0;)
        adopt(program, comparison, without_step(*program, i));
    struct program threads = *program;
    memset(threads.process, 0, sizeof threads.process);
    if (program->process[program->actor_count - 1] > 0)
        adopt(program, comparison, threads);
}
