#include "interpreter.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A socket's timeout is counted in ticks, which may be 10 ms long. */
enum { LATEST_TIMEOUT_MICROSECONDS = 30000 };

static bool is_blocked(size_t actor)
{
    return __atomic_load_n(&stage->actors[actor].outcome.state, __ATOMIC_ACQUIRE) == ACTOR_BLOCKED;
}

/* The director's own timer is armed later than the step's, so it fires later. */
static void let_time_pass(const struct step *step)
{
    for (unsigned nap = SOON + SOON / 2; nap < LATEST_TIMEOUT_MICROSECONDS; nap *= 2) {
        usleep(nap);
        stillness_await();
        if (!is_blocked(step->actor))
            return;
    }
}

static void give_step(const struct step *step)
{
    struct actor *actor = &stage->actors[step->actor];
    actor->outcome.step = (uint8_t)(step - stage->program->steps);
    __atomic_store_n(&actor->outcome.state, ACTOR_ABSENT, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&actor->orders, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &actor->orders, FUTEX_WAKE, 1);
    stillness_await();
    if (step_topics(step) & TOPIC_SOON)
        let_time_pass(step);
}

static void take_notes(struct row *row)
{
    row->taken = true;
    for (size_t i = 0; i < MAX_ACTORS; i++) {
        struct outcome *outcome = &stage->actors[i].outcome;
        row->actors[i] = *outcome;
        *outcome = is_blocked(i) ? (struct outcome){.state = ACTOR_BLOCKED, .step = outcome->step}
                                 : (struct outcome){0};
    }
}

void direct(struct trace *trace)
{
    const struct program *program = stage->program;
    *trace = (struct trace){.complete = true};
    stillness_watch_actors();
    stillness_await();
    for (size_t i = 0; i < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        const bool is_taken = !is_blocked(step->actor);
        if (is_taken && program->late_until[i]) {
            stage->actors[step->actor].outcome.step = (uint8_t)i;
            __atomic_store_n(&stage->actors[step->actor].outcome.state, ACTOR_BLOCKED,
                             __ATOMIC_SEQ_CST);
        } else if (is_taken) {
            give_step(step);
        }
        for (size_t late = 0; late < i; late++)
            if (program->late_until[late] == i)
                give_step(&program->steps[late]);
        if (is_taken)
            take_notes(&trace->rows[i]);
    }
    take_notes(&trace->rows[program->step_count]);
    stillness_forget_actors();
}
