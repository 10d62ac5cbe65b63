#include "loading.h"

#include "leftovers.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/core/choice.h"
#include "runtime/core/ending.h"
#include "runtime/core/turn.h"
#include "runtime/libc/criterion.h"
#include "runtime/pickers/picker.h"
#include "runtime/reuse/warm.h"
#include "runtime/snapshot/snapshot.h"
#include "start.h"

#include <errno.h>
#include <jostle.h>
#include <jostle_tests.h>

struct loading {
    bool started;
    bool finished;
    bool may_serve;   /* the runner wants a warm process */
    bool has_company; /* threads or processes outlive the loading */
    uint64_t fork_time;
    struct plan_header plan; /* the run's own */
};

static RUN_STATE(struct loading, loading);
static __thread bool expects_fork;

static void put_plan_aside(void)
{
    struct plan_header *plan = &shared->plan;
    loading->plan = *plan;
    plan->count = plan->log_capacity = plan->counts_chances = 0;
    plan->effort_limit = plan->cycle_effort = UINT64_MAX;
    plan->slow_effort_limit = 0;
    plan->screening = SCREEN_NOTHING;
    plan->picker.kind = PICKER_NONE;
}

bool tests_start(void)
{
    if (!loading->started) {
        loading->started = true;
        loading->may_serve = shared->control.warm_point != WARM_NEVER;
        shared->control.warm_point = WARM_NEVER;
        put_plan_aside();
    }
    if (!loading->finished)
        leftovers_note_program();
    return shared->tests.request[0];
}

bool tests_are_loading(void)
{
    return shared && loading->started && !loading->finished;
}

const char *tests_request(void)
{
    return shared->tests.request;
}

void tests_reply(const char *line)
{
    struct test_channel *channel = &shared->tests;
    const size_t length = strlen(line);
    if (channel->reply_bytes + length + 1 > sizeof channel->reply)
        run_abandon("the names of the tests take more than %d MB; search a part of the suite",
                    MAX_TEST_REPLY_BYTES >> 20);
    memcpy(channel->reply + channel->reply_bytes, line, length);
    channel->reply[channel->reply_bytes + length] = '\n';
    channel->reply_bytes += (uint32_t)length + 1;
}

void tests_lack(const char *name)
{
    run_abandon("the command has no test named '%s'; the names of its tests must be the same each "
                "time that it loads them",
                name);
}

static void refuse_fork(const char *why)
{
    char line[200];
    text_format(line, sizeof line, "slow %s", why);
    tests_reply(line);
}

bool tests_expect_fork(void)
{
    if (this_thread->index != 0)
        refuse_fork("another program starts the test runner, and does more than wait for it");
    return expects_fork = this_thread->index == 0 && mode.schedules;
}

/* All that is left of the loading is this thread, the clock, the notes, and its modules. */
static void forget_loading(struct thread *self)
{
    const struct loading kept = *loading;
    const struct thread thread = *self;
    const struct thread_record thread_record = *record_of(self);
    const struct process process = *process_of(self);
    const struct process_record process_record = shared->processes[0];
    uint32_t modules = 0;
    for (uint32_t i = 0; i < shared->totals.loaded_modules; i++)
        if (shared->loaded_modules[i].process == 0)
            shared->loaded_modules[modules++] = shared->loaded_modules[i];
    shared->totals = (struct run_totals){.time = now(),
                                         .note_bytes = shared->totals.note_bytes,
                                         .loaded_modules = modules,
                                         .culprit = INDEX_NONE,
                                         .crash_site = SITE_NONE};
    start_world();
    *loading = kept;
    *self = thread;
    self->children = 0;
    *record_of(self) = thread_record;
    *process_of(self) = process;
    shared->processes[0] = process_record;
    *run_begun = true;
    choice_start_again();
}

static long fork_runs(struct thread *self)
{
    run_begin(self);
    if (snapshot_after_loading(self))
        put_plan_aside();
    loading->has_company = world->live.length > 1 || world->outsiders;
    const char *obstacle = loading->has_company
                               ? "loading them leaves a thread or a process running"
                           : world->armed_timers ? "loading them sets a timer"
                                                 : leftovers_find();
    if (obstacle) {
        refuse_fork(obstacle);
        return -EPERM;
    }
    forget_loading(self);
    loading->fork_time = now();
    if (loading->may_serve) {
        shared->plan = loading->plan; /* the runner writes each later one */
        warm_serve(self);
        put_plan_aside();
        leftovers_renew();
    }
    return 0;
}

/* A test that has a process to itself may go on, which spares the later ones a new start. */
static void found_reorderable(void)
{
    static bool said;
    const char *name = criterion_running_test();
    if (!name)
        run_finish(ENDING_REORDERABLE);
    if (!said)
        tests_reply(name);
    said = true;
}

bool loading_takes_clone(struct thread *self, bool is_fork, long *result)
{
    const enum screening screening = shared->plan.screening;
    if (screening && !self->spared && (screening == SCREEN_EVERY_THREAD || self->index != 0))
        found_reorderable();
    if (!is_fork || !expects_fork)
        return false;
    expects_fork = false;
    *result = fork_runs(self);
    return true;
}

void tests_begin(void)
{
    /* A real child does a little more than a pretended one to renew itself. Both go on from one
     * moment, with a whole time slice, and with the interpreter's own threads at rest. */
    const uint64_t moment = loading->fork_time + MILLISECOND;
    if (loading->fork_time && now() < moment)
        jostle_stall(moment - now());
    struct thread *self = runtime_enter();
    run_begin(self);
    loading->finished = true;
    shared->plan = loading->plan;
    if (loading->has_company && shared->plan.screening)
        run_finish(ENDING_REORDERABLE);
    choice_start_again();
    if (shared->plan.picker.kind != PICKER_NONE)
        picker_start(&shared->plan.picker);
    runtime_leave(self);
}
