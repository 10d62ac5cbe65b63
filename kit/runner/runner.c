#include "runner.h"

#include "base/captured.h"
#include "base/message.h"
#include "base/self.h"
#include "guard/judge.h"
#include "output.h"
#include "prepare.h"
#include "record/prefix.h"
#include "result.h"
#include "sites/sites.h"
#include "state.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* How soon an interrupt is noticed in a thread that did not get the signal. */
    POLL_NANOSECONDS = 20 * 1000 * 1000,
    /* The first few runs also note what the injectors that are off could have done. */
    RUNS_THAT_COUNT_CHANCES = 4,
    /* Readying a process for reuse costs about one fork, which a short search would not earn back.
     */
    RUNS_BEFORE_REUSE = 8
};

struct runner *runner_new(const struct target *target, unsigned job, GError **error)
{
    g_autoptr(GRegex) bad_output = NULL;
    if (target->fail_on_output && !(bad_output = output_pattern(target->fail_on_output, error)))
        return NULL;
    struct launch *launch = launch_new(target, error);
    if (!launch)
        return NULL;
    struct runner *runner = g_new0(struct runner, 1);
    runner->launch = launch;
    runner->bad_output = g_steal_pointer(&bad_output);
    runner->job = job;
    runner->reuse_from = target->check ? UINT64_MAX : RUNS_BEFORE_REUSE;
    runner->confinement = confinement_start(target);
    /* The program's start-up must see what --setup has done. */
    runner->warm_point = target->setup || target->free_mode ? WARM_NEVER : WARM_AT_BEGINNING;
    runner->resumer = runner_make_resumer(runner);
    return runner;
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    if (runner->keeper)
        keeper_free(runner->keeper);
    resumer_free(runner->resumer);
    confinement_clear(&runner->confinement);
    launch_free(runner->launch);
    if (runner->patches.arming)
        arming_unref(runner->patches.arming);
    if (runner->bad_output)
        g_regex_unref(runner->bad_output);
    g_free(runner);
}

struct launch *runner_relaunch(struct runner *runner)
{
    if (runner->keeper)
        keeper_free(g_steal_pointer(&runner->keeper));
    return runner->launch;
}

void runner_cancel(struct runner *runner)
{
    __atomic_store_n(&runner->cancelled, true, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&runner->launch->shared->control.attention, 1, __ATOMIC_SEQ_CST);
    futex_wake(&runner->launch->shared->control.attention);
}

void runner_set_patience(struct runner *runner, uint64_t nanoseconds)
{
    runner->patience = nanoseconds;
}

const struct target *runner_target(const struct runner *runner)
{
    return runner->launch->target;
}

unsigned runner_job(const struct runner *runner)
{
    return runner->job;
}

void runner_expect_workers(struct runner *runner)
{
    runner->launch->shared->control.arm_early = true;
    if (!runner_is_isolating(runner))
        confinement_prefer_copies(&runner->confinement, runner->launch);
}

const struct run_result *runner_latest(const struct runner *runner)
{
    return runner->runs ? &runner->result : NULL;
}

bool runner_is_isolating(const struct runner *runner)
{
    return confinement_has_own_files(&runner->confinement);
}

bool runner_withheld_privilege(const struct runner *runner)
{
    return runner->launch->shared->isolation.withheld_privilege &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

bool runner_can_run_plainly(const struct runner *runner)
{
    return !runner->confinement.guards || runner->launch->shared->isolation.supervised;
}

void runner_request_tests(struct runner *runner, const char *request)
{
    g_strlcpy(runner->launch->shared->tests.request, request, MAX_TEST_REQUEST_BYTES);
}

char *runner_test_reply(const struct runner *runner)
{
    const struct test_channel *channel = &runner->launch->shared->tests;
    return g_strndup(channel->reply, MIN(channel->reply_bytes, sizeof channel->reply));
}

/* Job 0 stays on the core that the kernel chose, so that separate commands spread out. */
static bool pin_to_core(unsigned job)
{
    static cpu_set_t usable;
    static gsize first;
    if (g_once_init_enter(&first)) {
        sched_getaffinity(getpid(), sizeof usable, &usable);
        g_once_init_leave(&first, (gsize)MAX(sched_getcpu(), 0) + 1);
    }
    if (CPU_COUNT(&usable) == 0)
        return false;
    size_t core = first - 1;
    for (unsigned skip = job % (unsigned)CPU_COUNT(&usable);
         !CPU_ISSET(core, &usable) || skip-- > 0;)
        core = (core + 1) % CPU_SETSIZE;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

static void start_run(struct runner *runner, const struct run_plan *plan, bool fresh,
                      bool stay_warm)
{
    const struct launch *launch = runner->launch;
    struct control *control = &launch->shared->control;
    const bool resumes = runner->start == START_RESUMED;
    if (fresh) {
        runner->armed_early = control->arm_early;
        prepare_program(launch, stay_warm ? runner->warm_point : WARM_NEVER);
    }
    launch->shared->isolation.need = 0;
    /* A recording would lack the answers. */
    launch->shared->isolation.question.state =
        launch->host && !launch->host->is_attended ? QUESTION_REFUSED : QUESTION_FREE;
    prepare_run(launch, plan,
                runner->runs < RUNS_THAT_COUNT_CHANCES && !plan->traced && !plan->screening);
    if (runner->start != START_AS_USUAL)
        prepare_snapshot(launch, plan, resumes);
    control->one_core = runner->pinned && !launch->host;
    control->guards = runner->confinement.guards;
    control->reuse = (resumes || (stay_warm && !runner_is_isolating(runner))) &&
                     runner->runs >= runner->reuse_from;
    runner->reused = runner->resting && !fresh;
    if (resumes) /* a copy that rests is the keeper's to start */
        control->rested = runner->reused ? REST_OVER : REST_NONE;
    keeper_start_run(runner->keeper, fresh || resumes);
    if (runner->reused && !resumes) {
        __atomic_store_n(&control->rested, REST_OVER, __ATOMIC_SEQ_CST);
        futex_wake(&control->rested);
    } else if (!fresh && runner->start == START_AS_USUAL) {
        __atomic_add_fetch(&control->go, 1, __ATOMIC_SEQ_CST);
        futex_wake(&control->go);
    }
}

static bool check_wanted(const struct runner *runner, GError **error)
{
    if (!self_interrupted() && !__atomic_load_n(&runner->cancelled, __ATOMIC_SEQ_CST))
        return true;
    g_set_error_literal(error, JOSTLE_ERROR, ERROR_INTERRUPTED, "interrupted");
    return false;
}

static const struct keeper_report *await_run(struct runner *runner, GError **error)
{
    struct shared *shared = runner->launch->shared;
    const uint64_t start = runner->patience ? self_elapsed() : 0;
    for (;;) {
        const uint32_t attention = __atomic_load_n(&shared->control.attention, __ATOMIC_SEQ_CST);
        runner->resting =
            __atomic_load_n(&shared->control.rested, __ATOMIC_ACQUIRE) == REST_WAITING &&
            shared->control.magic == SHARED_MAGIC;
        if (runner->resting)
            keeper_end_run(runner->keeper);
        const struct keeper_report *report = keeper_report(runner->keeper);
        if (report)
            return report;
        const uint64_t waited = runner->patience ? self_elapsed() - start : 0;
        const uint64_t patience = runner->patience ? runner->patience : UINT64_MAX;
        if (waited > patience || self_is_overdue()) {
            g_set_error_literal(error, JOSTLE_ERROR, ERROR_INTERRUPTED, "the run took too long");
            return NULL;
        }
        if (!check_wanted(runner, error) || !patch_server_answer(&runner->patches, shared, error))
            return NULL;
        confinement_tell_owner(runner->launch);
        if (syscall(SYS_futex, &shared->control.attention, FUTEX_WAIT, attention,
                    &(struct timespec){0, (long)MIN(patience - waited, POLL_NANOSECONDS)}) != 0 &&
            !keeper_is_alive(runner->keeper)) {
            fail(error,
                 "the process that watches the target was killed; if the target did that, stop "
                 "it from signalling its parent");
            return NULL;
        }
    }
}

static bool finish_run(struct runner *runner, const struct keeper_report *report, GError **error)
{
    const struct launch *launch = runner->launch;
    const struct control *control = &launch->shared->control;
    /* A warm process can still be armed once a run has shown the need, but a snapshot cannot. */
    runner->warm = !report->warm_lost && runner->start == START_AS_USUAL;
    runner->frozen =
        !report->warm_lost && runner->armed_early == (bool)control->arm_early &&
        runner->start != START_AS_USUAL &&
        (control->snapshot == SNAPSHOT_READY || control->snapshot == SNAPSHOT_RESUMED) &&
        launch->shared->totals.ending != ENDING_ISOLATE;
    if (control->warm_point == WARM_AT_LOAD)
        runner->warm_point = WARM_AT_LOAD;
    if (launch->target->input_pending && lseek(launch->input, 0, SEEK_CUR) > 0) {
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_NEEDS_INPUT, "the target reads its input");
        return false;
    }
    if (!result_read(&runner->result, launch->shared))
        return fail(error,
                    "the target overwrote jostle's shared memory, so its run cannot be judged; "
                    "build it with -fsanitize=address to find the stray write");
    return result_judge(&runner->result, launch, report, runner->bad_output, error);
}

static const struct keeper_report *attempt(struct runner *runner, const struct run_plan *plan,
                                           GError **error)
{
    if (!check_wanted(runner, error))
        return NULL;
    if (!runner->keeper) {
        runner->pinned = !runner->launch->target->free_mode && pin_to_core(runner->job);
        runner->warm = false;
        runner->keeper = keeper_new(runner->launch, &runner->confinement, error);
        if (!runner->keeper)
            return NULL;
    }
    const bool stale = patch_server_prepare(&runner->patches, runner->launch->shared, plan->arming);
    /* A warm process would stay in the first run's view of the files. */
    const bool alone = plan->fresh || plan->traced || plan->uncontrolled ||
                       plan->finds_generated_code || has_view(runner->confinement.guards);
    confinement_lock(&runner->confinement);
    runner->frozen = false;
    if (runner->start == START_AS_USUAL)
        start_run(runner, plan, alone || stale || !runner->warm, !alone);
    else
        start_run(runner, plan, runner->start == START_TO_FREEZE, false);
    const struct keeper_report *report = await_run(runner, error);
    if (!report)
        keeper_free(g_steal_pointer(&runner->keeper));
    confinement_unlock(&runner->confinement);
    return report;
}

/* The step limit under which a run ends as this one did. */
static uint64_t replay_limit(const struct runner *runner, const struct run_plan *plan,
                             const struct keeper_report *report)
{
    const struct run_totals *totals = &runner->launch->shared->totals;
    if (plan->needs_cycle)
        return report->timed_out ? 0 : MAX(plan->step_limit, 2 * totals->effort);
    return totals->ending == ENDING_LIVELOCK ? MIN(plan->step_limit, totals->effort - 1)
                                             : plan->step_limit;
}

const struct run_result *runner_run_confined(struct runner *runner, const struct run_plan *plan,
                                             GError **error)
{
    for (uint32_t executions = 1;; executions++) {
        const uint64_t start = self_elapsed();
        const struct keeper_report *report = attempt(runner, plan, error);
        if (!report)
            return NULL;
        if (confinement_was_too_small(&runner->confinement, runner->launch) &&
            !plan->stays_unconfined && runner->start == START_AS_USUAL) {
            keeper_free(g_steal_pointer(&runner->keeper));
            if (!confinement_grow(&runner->confinement, runner->launch, error))
                return NULL;
            continue;
        }
        struct ids *ids = &runner->launch->shared->ids;
        if (ids->stopped_run && !runner->launch->host && runner->start == START_AS_USUAL) {
            ids->stopped_run = ids->were_shown = false;
            runner->warm = false;
            continue;
        }
        runner->runs++;
        runner->result =
            (struct run_result){.log_capacity = plan->log_capacity,
                                .arming = plan->arming,
                                .step_limit = replay_limit(runner, plan, report),
                                .slowed = report->slowed,
                                .stood_still = report->stood_still,
                                .real_time = self_elapsed() - start,
                                .executions = executions,
                                .forked = runner->launch->shared->control.warm,
                                .resumed = runner->start == START_RESUMED,
                                .in_place = runner->reused,
                                .made_code = runner->launch->shared->control.made_code,
                                .any_entered = runner->launch->shared->control.any_entered,
                                .isolated = runner_is_isolating(runner)};
        if (runner->launch->shared->control.first_choice)
            runner->result.first_choice = runner->launch->shared->control.first_choice_step + 1;
        if (runner->result.resumed && plan->follows_snapshot && runner_prefix(runner))
            runner->result.log_start = runner_prefix(runner)->steps;
        return finish_run(runner, report, error) ? &runner->result : NULL;
    }
}

bool runner_take_snapshot(struct runner *runner, const struct run_result *latest, uint64_t step,
                          GError **error)
{
    return resumer_take(runner->resumer, latest, step, error);
}

const struct prefix *runner_prefix(const struct runner *runner)
{
    return resumer_prefix(runner->resumer);
}

const char *runner_snapshot_obstacle(const struct runner *runner)
{
    return resumer_obstacle(runner->resumer);
}

GBytes *runner_output(struct runner *runner)
{
    GByteArray *all = g_bytes_unref_to_array(read_captured(runner->launch->output));
    g_autoptr(GBytes) commands = read_captured(runner->launch->command_output);
    gsize size = 0;
    const guint8 *data = g_bytes_get_data(commands, &size);
    return g_byte_array_free_to_bytes(g_byte_array_append(all, data, (guint)size));
}

GBytes *runner_whole_output(const struct runner *runner)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(runner->launch->output, false, NULL);
    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

GBytes *runner_sanitizer_output(struct runner *runner)
{
    const uint32_t size = runner->result.totals.sanitizer_bytes;
    return size ? g_bytes_new(runner->launch->shared->sanitizer_text, size) : NULL;
}
