/* Steps at which either of two waiters may be served first. */
#include "tester.h"

#include "differential/steps/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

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

/* The order in which two blocked writers fill a buffer's pages shows only later. */
static bool had_rival_writers(const struct program *program, const struct comparison *comparison)
{
    for (size_t row = 0; row < comparison->row; row++) {
        const struct outcome *actors = comparison->kernel.rows[row].actors;
        for (size_t a = 0; a < MAX_ACTORS; a++) {
            const struct outcome *first = &actors[a], *second = &actors[(a + 1) % MAX_ACTORS];
            const struct step *one = &program->steps[first->step];
            if (first->state >= ACTOR_BLOCKED && second->state >= ACTOR_BLOCKED &&
                first->step != row && second->step != row &&
                call_at(one->call)->rivalry == WAITS_FOR_ROOM &&
                are_rivals(one, &program->steps[second->step]) &&
                call_at(program->steps[row].call)->rivalry == WAITS_FOR_INPUT)
                return true;
        }
    }
    return false;
}

/* Linux does not promise which of two waiters it serves first. If they ask for the same, their
 * outcomes may change places. If they ask for different amounts of one thing, their outcomes cannot
 * be compared. */
bool is_tie(const struct program *program, const struct comparison *comparison)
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
    return had_rival_writers(program, comparison);
}
