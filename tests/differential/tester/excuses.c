/* The differences that are not counted. docs/differential.md gives the reason for each. */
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

/* One actor's outcomes in the row that differs. */
struct difference {
    const struct program *program;
    const struct comparison *comparison;
    const struct outcome *kernel, *jostle;
    const struct step *step;  /* the actor's */
    const struct step *cause; /* the row's */
};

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

static uint8_t rivalry_of(const struct step *step)
{
    return call_at(step->call)->rivalry;
}

static bool was_waiting(const struct difference *d)
{
    return d->kernel->state >= ACTOR_BLOCKED && d->step != d->cause;
}

static bool is_second_waiter(const struct difference *d)
{
    const struct outcome *all = d->comparison->kernel.rows[d->comparison->row].actors;
    bool first_served = false;
    for (size_t i = 0; i < MAX_ACTORS; i++)
        first_served |= all[i].state == ACTOR_RETURNED && all[i].step != d->comparison->row &&
                        are_rivals(&d->program->steps[all[i].step], d->step);
    return first_served && was_waiting(d) && d->kernel->state == ACTOR_BLOCKED &&
           (rivalry_of(d->step) == WAITS_FOR_INPUT || rivalry_of(d->step) == WAITS_FOR_ROOM);
}

static bool polls_closed_descriptor(const struct difference *d)
{
    return was_waiting(d) && (call_at(d->step->call)->topics & TOPIC_POLL) &&
           (fails_with(d->kernel, EBADF) || fails_with(d->jostle, EBADF));
}

static bool peeks_beside_reader(const struct difference *d)
{
    return was_waiting(d) && makes(d->step, "recv") &&
           d->step->arguments[2] == (MSG_PEEK | MSG_WAITALL) &&
           d->kernel->state == ACTOR_RETURNED && d->jostle->state == ACTOR_RETURNED &&
           d->kernel->result > d->jostle->result;
}

static bool is_interrupted_writer(const struct difference *d)
{
    return was_waiting(d) && rivalry_of(d->step) == WAITS_FOR_ROOM &&
           !(step_topics(d->step) & (TOPIC_PIPE | TOPIC_FIFO)) && d->kernel->handlers &&
           d->jostle->handlers && d->kernel->state == ACTOR_RETURNED &&
           d->jostle->state == ACTOR_RETURNED && d->kernel->result > d->jostle->result &&
           d->jostle->result > 0;
}

static bool mixes_kinds_of_lock(const struct difference *d)
{
    return (fails_with(d->kernel, EDEADLK) ||
            (fails_with(d->jostle, EDEADLK) && d->kernel->state == ACTOR_BLOCKED)) &&
           makes(d->step, "lock") && has_call(d->program, "ofd-lock");
}

static bool waits_for_socket_shut_down(const struct difference *d)
{
    return was_waiting(d) && d->kernel->state == ACTOR_BLOCKED &&
           rivalry_of(d->step) == WAITS_FOR_ROOM && makes(d->cause, "shutdown") &&
           (d->cause->arguments[0] == LISTENER || d->cause->arguments[0] == MAILBOX ||
            d->cause->arguments[0] == SENDER);
}

static bool has_filled_fifo(const struct difference *d)
{
    bool found = false;
    for (const struct step *step = d->program->steps; step < d->cause; step++)
        found |= rivalry_of(step) != NEVER_WAITS && step->arguments[0] == FIFO_OUT;
    return found;
}

static bool opens_fifo_with_old_data(const struct difference *d)
{
    return d->step == d->cause && makes(d->step, "open-fifo") &&
           d->step->arguments[0] == O_RDONLY && d->kernel->state == ACTOR_BLOCKED &&
           d->jostle->state == ACTOR_RETURNED && has_filled_fifo(d);
}

static bool gets_sigio_beside_waiter(const struct difference *d)
{
    const struct outcome *all = d->comparison->kernel.rows[d->comparison->row].actors;
    bool waiter = false;
    for (size_t i = 0; i < MAX_ACTORS; i++) {
        const uint8_t rivalry = rivalry_of(&d->program->steps[all[i].step]);
        waiter |= all[i].state >= ACTOR_BLOCKED && all[i].step != d->comparison->row &&
                  (rivalry == WAITS_FOR_INPUT || rivalry == WAITS_FOR_ROOM);
    }
    return waiter && (d->kernel->signal == SIGIO || d->jostle->signal == SIGIO);
}

const char *exception_for(const struct program *program, const struct comparison *comparison)
{
    static const struct {
        const char *name;
        bool (*applies)(const struct difference *difference);
    } exceptions[] = {
        {"second waiter", is_second_waiter},
        {"closed while polled", polls_closed_descriptor},
        {"peek beside a reader", peeks_beside_reader},
        {"interrupted writer", is_interrupted_writer},
        {"mixed locks", mixes_kinds_of_lock},
        {"shut-down listener", waits_for_socket_shut_down},
        {"FIFO with old data", opens_fifo_with_old_data},
        {"SIGIO beside a waiter", gets_sigio_beside_waiter},
    };
    const size_t row = comparison->row;
    for (size_t actor = 0; actor < MAX_ACTORS && row < program->step_count; actor++) {
        const struct outcome *kernel = &comparison->kernel.rows[row].actors[actor],
                             *jostle = &comparison->jostle.rows[row].actors[actor];
        const struct difference difference = {program,
                                              comparison,
                                              kernel,
                                              jostle,
                                              &program->steps[kernel->step],
                                              &program->steps[row]};
        for (size_t i = 0; i < COUNT_OF(exceptions) && memcmp(kernel, jostle, sizeof *kernel) != 0;
             i++)
            if (exceptions[i].applies(&difference))
                return exceptions[i].name;
    }
    return NULL;
}
