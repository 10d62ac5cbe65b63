#include "endings.h"

#include "runtime/base/text.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "settling.h"

#define FOR_EVER (SECOND * 60 * 60 * 24 * 365)

/* Once this many ticks in a row have woken nobody, each skips this fraction of the time since the
 * first. So another timer is late by no more than that. */
enum { PACED_TICKS = 256 };

static struct {
    uint64_t activity; /* when a goroutine last ran */
    uint64_t futile_ticks;
    uint64_t tick_step; /* plus 1, and the time, at the first of those */
    uint64_t tick_time;
} state;

void endings_note_activity(void)
{
    state.activity = now();
    settling_note_activity();
}

/* None can run, and none knows when it will. */
static bool do_all_wait(void)
{
    FOR_EACH_GOROUTINE(thread)
    {
        const struct goroutine *goroutine = goroutine_of(thread);
        const struct thread *carrier = carrier_of(thread);
        if (carrier ? carrier->deadline != TIME_NEVER || record_of(carrier)->state != THREAD_BLOCKED
                    : !goroutine->has_exited &&
                          (!goroutine->is_parked || record_of(thread)->state != THREAD_BLOCKED ||
                           record_of(thread)->operation == OP_SLEEP))
            return false;
    }
    return true;
}

/* Go's own check for a deadlock takes the alarm of `go test` for something that could end it. */
void endings_note_start(struct thread *self, uintptr_t function)
{
    if (function == go_bias + go_program->test_alarm && this_process == 0 &&
        now() - state.activity >= least(SECOND, now() / 2) && do_all_wait())
        run_end(self, ENDING_DEADLOCK);
}

static bool is_alone(void)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (thread->process != this_process ||
            (record_of(thread)->state == THREAD_BLOCKED && thread->outside))
            return false;
    return !world->outsiders && !world->unscheduled.length && !world->held.length &&
           !world->stranded.length;
}

/* A ticker that nobody listens to would keep a deadlocked program going for ever. */
void endings_note_tick(struct thread *self)
{
    if (state.tick_step != shared->totals.steps + 1) {
        state.tick_step = shared->totals.steps + 1;
        state.tick_time = now();
        state.futile_ticks = 0;
    }
    if (++state.futile_ticks < PACED_TICKS || !is_alone())
        return;
    const uint64_t idle = now() - state.tick_time;
    if (idle < FOR_EVER) {
        clock_pass_idle(self, idle / PACED_TICKS);
    } else if (do_all_wait()) {
        if (settling_has_begun())
            settling_finish(self);
        run_end(self, ENDING_DEADLOCK);
    }
}

void endings_fatal(struct thread *self, const char *message, size_t length)
{
    static const char asleep[] = "all goroutines are asleep";
    if (length < sizeof asleep || memcmp(message, asleep, sizeof asleep - 1) != 0)
        return;
    if (settling_has_begun())
        settling_finish(self);
    if (this_process == 0)
        run_end(self, ENDING_DEADLOCK);
}

static void record_stack(void *record)
{
    ((struct thread_record *)record)->stack = stack_record(MAX_STACKS);
}

void endings_capture(struct thread *self)
{
    record_of(guest_of(self))->stack = record_of(self)->stack;
    FOR_EACH_GOROUTINE(thread)
    {
        struct thread_record *record = record_of(thread);
        const struct goroutine *goroutine = goroutine_of(thread);
        if (thread->partner || record->stack != INDEX_NONE)
            continue;
        if (goroutine->has_exited) {
            record->state = THREAD_ENDED;
            continue;
        }
        if (goroutine->is_parked && !goroutine_runs_own_code(goroutine))
            record->role = ROLE_BYSTANDER;
        goroutine_visit(goroutine, record_stack, record);
    }
}
