/* Decides whether the run can stop here, and stops its threads. */
#include "snapshot.h"
#include "template.h"

#include "runtime/arch/cpu.h"
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/calls/io/outside.h"
#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/pickers/picker.h"
#include "runtime/reuse/warm.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Something that passes, such as a pending signal, is given this many points to do so. */
enum { MOST_TRIES = 64 };

enum verdict { VERDICT_OPEN, VERDICT_LATER, VERDICT_STOP };

static RUN_STATE(uint32_t, tries);

static bool has_template;
static struct frozen_thread *freezing; /* threads stop one at a time */

static void set_obstacle(const char *obstacle)
{
    text_format(shared->snapshot.obstacle, sizeof shared->snapshot.obstacle, "%s", obstacle);
}

void template_fail(const char *obstacle)
{
    set_obstacle(obstacle);
    run_finish(ENDING_ISOLATE);
}

void template_answer(void)
{
    futex_raise(&shared->snapshot.answers);
}

static void await_answers(uint32_t count)
{
    uint32_t *answers = &shared->snapshot.answers;
    for (uint32_t seen; (seen = __atomic_load_n(answers, __ATOMIC_ACQUIRE)) < count;)
        futex_sleep(answers, seen, 0);
}

static const char *find_lasting_obstacle(void)
{
    if (shared->totals.unscheduled || shared->totals.real_waits || outside_was_reached())
        return "the start of its run depends on something outside";
    if (world->any_robust)
        return "it uses robust mutexes";
    if (world->live.length > MAX_FROZEN_THREADS)
        return "it has too many threads";
    /* The one that --leaks preloads knows nothing of an entered program. */
    if (world->live.length > 1 && !(modules_entered && shared->settings.leaks) &&
        exports_find("__sanitizer_set_report_path", false, NULL))
        return "a sanitizer keeps the ids of its threads";
    return NULL;
}

static const char *check_thread(const struct thread *thread, const struct thread *self)
{
    const struct thread_record *record = record_of(thread);
    const struct process *process = process_of(thread);
    if (thread->has_free_sharer)
        return "one of its threads runs freely";
    if (process->shares_memory)
        return "two of its processes share all their memory";
    if (process->stopped || thread->execing || thread->spawned || (thread != self && !record->gate))
        return "one of its processes is stopped or starting";
    if (record_of(list_entry(process->threads.first))->tid !=
        shared->processes[thread->process].pid)
        return "the first thread of one of its processes has ended";
    /* Its arguments are the kernel's ids already. */
    return record->operation == OP_SIGNAL_SEND ? "it is sending a signal" : NULL;
}

static const char *find_passing_obstacle(const struct thread *self)
{
    const char *obstacle = world->outsiders ? "one of its processes runs freely" : NULL;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        obstacle = obstacle ? obstacle : check_thread(thread, self);
    return obstacle;
}

static bool list_processes(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    snapshot->process_count = snapshot->memory_count = 0;
    for (uint32_t index = 0; index < shared->totals.processes; index++) {
        if (!all_processes[index].threads.length)
            continue;
        if (snapshot->process_count == MAX_FROZEN_PROCESSES)
            return false;
        snapshot->processes[snapshot->process_count++] =
            (struct frozen_process){.index = index, .pid = shared->processes[index].pid};
    }
    return true;
}

static struct frozen_thread *add_frozen_thread(struct thread *self)
{
    if (!has_template &&
        KERNEL(SYS_mmap, TEMPLATE_ADDRESS, sizeof *TEMPLATE, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
               0) != TEMPLATE_ADDRESS)
        template_fail("there is no room for one in its memory");
    has_template = true;
    struct frozen_thread *frozen = &TEMPLATE->threads[TEMPLATE->thread_count++];
    frozen->thread = self;
    frozen->tid = record_of(self)->tid;
    return frozen;
}

/* A fork would lose both. */
static void look_for_news(void)
{
    uint64_t pending = 0;
    siginfo_t child = {0};
    KERNEL(SYS_rt_sigpending, &pending, sizeof pending);
    KERNEL(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (pending)
        set_obstacle("it has a signal pending");
    else if (child.si_pid)
        set_obstacle("it has yet to wait for a child that has ended");
}

static void give_verdict(void)
{
    __atomic_store_n(&shared->snapshot.verdict,
                     shared->snapshot.obstacle[0] ? VERDICT_LATER : VERDICT_STOP, __ATOMIC_RELEASE);
    KERNEL(SYS_futex, &shared->snapshot.verdict, FUTEX_WAKE, INT_MAX);
}

/* On the frozen thread's own stack. True in a copy, and false if the run goes on after all. */
static bool stop_here(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    struct frozen_thread *frozen = freezing;
    frozen_registers_save(&frozen->registers);
    KERNEL(SYS_get_robust_list, 0, &frozen->robust_list, &frozen->robust_size);
    KERNEL(SYS_sigaltstack, NULL, &frozen->signal_stack);
    KERNEL(SYS_prctl, PR_GET_NAME, frozen->name);
    look_for_news();
    if (snapshot->answers + 1 == world->live.length)
        give_verdict();
    else
        template_answer();
    uint32_t verdict = VERDICT_OPEN;
    while ((verdict = __atomic_load_n(&snapshot->verdict, __ATOMIC_ACQUIRE)) == VERDICT_OPEN)
        futex_sleep(&snapshot->verdict, VERDICT_OPEN, 0);
    if (verdict == VERDICT_LATER) {
        TEMPLATE->thread_count = 0;
        template_answer();
        return false;
    }
    while (frozen->tid != shared->processes[this_process].pid)
        KERNEL(SYS_pause);
    template_serve(frozen);
    return true;
}

static bool freeze(struct thread *self)
{
    struct frozen_thread *frozen = freezing = add_frozen_thread(self);
    return on_other_stack(stop_here, frozen->stack + sizeof frozen->stack, &frozen->sp,
                          &frozen->sp);
}

void snapshot_freeze_thread(struct thread *self)
{
    record_of(self)->gate = 1;
    freeze(self);
}

/* All who answer when a run resumes: the keeper, the templates, their copies and the proxies. */
static uint32_t count_parts(void)
{
    uint32_t count = 1;
    for (uint32_t i = 0; i < shared->snapshot.process_count; i++)
        count += shared->snapshot.processes[i].parent == shared->control.keeper ? 2 : 3;
    return count;
}

/* The turn stays where it is, since passing it would show in the run's record. */
static bool freeze_all(struct thread *self)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    uint32_t others = 0;
    snapshot->obstacle[0] = '\0';
    snapshot->answers = 0;
    snapshot->verdict = VERDICT_OPEN;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
        if (thread == self)
            continue;
        record_of(thread)->purpose = TURN_TO_FREEZE;
        gate_open(&record_of(thread)->gate);
        await_answers(++others);
    }
    const bool resumed = freeze(self);
    await_answers(resumed ? count_parts() : 2 * others + 1);
    return resumed;
}

/* Before the run begins the target has seen no id, so it can simply have the new one. */
static void take_new_ids(const struct thread *self)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    const int32_t old_id = record_of(self)->tid;
    const bool is_unseen = !run_has_begun() && warm_can_fork_here(self);
    snapshot->id_count = 0;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
        const struct renewed_id id = *renewed_id_of(thread);
        record_of(thread)->tid = id.now;
        if (id.before == shared->processes[thread->process].pid)
            shared->processes[thread->process].pid = id.now;
        timers_follow_thread(id.before, id.now);
        snapshot->ids[snapshot->id_count++] = id;
    }
    if (is_unseen) {
        int *cached = libc_id_field(self->clear_tid, old_id);
        if (cached)
            *cached = record_of(self)->tid;
        snapshot->id_count = 0;
    }
}

static bool try_snapshot(struct thread *self, bool is_last_chance)
{
    static const uint64_t all = UINT64_MAX;
    const char *obstacle = find_lasting_obstacle();
    if (obstacle || !list_processes())
        template_fail(obstacle ? obstacle : "it has too many processes");
    obstacle = find_passing_obstacle(self);
    bool resumed = false;
    if (obstacle) {
        set_obstacle(obstacle);
    } else {
        uint64_t mask = 0;
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof all);
        resumed = freeze_all(self);
        if (resumed) {
            take_new_ids(self);
            __atomic_store_n(&shared->control.turn, (self->index + 1) | TURN_INSIDE,
                             __ATOMIC_RELEASE);
        }
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    }
    if (!resumed && (is_last_chance || ++*tries == MOST_TRIES))
        run_finish(ENDING_ISOLATE);
    return resumed;
}

void snapshot_at_beginning(struct thread *self)
{
    if (!snapshot_is_wanted() || !shared->snapshot.at_beginning || shared->tests.request[0])
        return;
    warm_arm_early();
    try_snapshot(self, true);
}

/* One at the very first choice serves every plan, which one at a later choice would not. */
bool snapshot_at_choice(struct thread *self, const struct visit *visit)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    snapshot->visit = (uint32_t)(visit - shared->visits);
    if (shared->totals.steps < snapshot->step)
        return false;
    if (self->process == 0)
        warm_arm_early();
    if (!try_snapshot(self, snapshot->step == 0))
        return false;
    for (uint32_t i = 0; shared->plan.count && i < shared->totals.visits; i++)
        shared->visits[i].planned = choice_is_planned_at(shared->visits[i].site);
    if (shared->plan.picker.kind != PICKER_NONE)
        picker_start(&shared->plan.picker);
    return true;
}

bool snapshot_after_loading(struct thread *self)
{
    if (!snapshot_is_wanted())
        return false;
    warm_arm_early();
    return try_snapshot(self, true);
}
