#include "lifetime.h"

#include "clock.h"
#include "injection.h"
#include "protocol/arch/kernel.h"
#include "protocol/task.h"
#include "runtime/base/folder.h"
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/base/upcalls.h"
#include "signals.h"
#include "timers.h"
#include "turn.h"
#include "wait.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

/* Whether every thread of the process has gone, waiting up to `milliseconds` for that. */
static bool await_death(uint32_t process, int milliseconds)
{
    const int32_t pid = shared->processes[process].pid;
    const long fd = KERNEL(SYS_pidfd_open, pid, 0);
    if (fd == -ESRCH)
        return true;
    if (fd < 0) { /* the target has used up its descriptors, or a debugger is in the way */
        if (milliseconds)
            KERNEL(SYS_poll, NULL, 0, 1);
        return task_is_dead(task_read(pid, pid));
    }
    struct pollfd death = {.fd = (int)fd, .events = POLLIN};
    const bool died = KERNEL(SYS_poll, &death, 1, milliseconds) == 1;
    KERNEL(SYS_close, fd);
    return died;
}

bool lifetime_has_died(uint32_t process)
{
    return await_death(process, 0);
}

static void retire_threads(uint32_t process)
{
    LIST_FOR_EACH (thread, &all_processes[process].threads, LINK_PROCESS)
        thread_retire(thread);
    timers_discard(process, true);
}

/* An orphan's news goes to whichever ancestor has adopted it. Telling one too many does no harm. */
static void tell_parent(struct thread *self, uint32_t process)
{
    uint32_t parent = shared->processes[process].parent;
    const bool orphan = parent != INDEX_NONE && all_processes[parent].ended;
    for (; parent != INDEX_NONE; parent = orphan ? shared->processes[parent].parent : INDEX_NONE)
        signals_raised(self, parent, SIGCHLD);
}

/* The kernel has sent them the signals that they asked for with PR_SET_PDEATHSIG. */
static void tell_children(struct thread *self, uint32_t process)
{
    for (uint32_t child = process + 1; child < shared->totals.processes; child++)
        if (shared->processes[child].parent == process)
            signals_sent_for_death(self, child);
}

/* The end of a thread sends them too, as its children pass to the process's oldest thread. */
static void pass_on_children(struct thread *self, const struct thread *ended)
{
    const int32_t pid = shared->processes[ended->process].pid;
    for (uint32_t index = ended->process + 1; index < shared->totals.processes; index++) {
        struct process *child = &all_processes[index];
        if (child->parent_thread != ended->index || child->ended ||
            shared->processes[index].parent != ended->process)
            continue;
        child->parent_thread = process_of(ended)->threads.first - 1;
        if (!child->death_signal)
            continue;
        runtime_mask(self);
        while (!task_is_dead(task_read(pid, record_of(ended)->tid)))
            KERNEL(SYS_sched_yield);
        signals_sent_for_death(self, index);
        wait_look(self, CHANNEL_DESCRIPTORS); /* for signalfd */
    }
}

/* For a process that has died unseen, and that its parent has not yet waited for: one that ran
 * freely, overflowed its stack, or was killed outright. */
static void examine_corpse(struct process_record *record, uint32_t thread)
{
    const struct task task = task_read(record->pid, record->pid);
    task_count_free_threads(record);
    if (task.state != 'Z' || thread == INDEX_NONE)
        return;
    const int signal = WIFSIGNALED(task.status) ? WTERMSIG(task.status) : 0;
    record->fatal_signal = signal;
    record->exited_unseen = !signal && !all_threads[thread].inside;
    record->ending_thread = thread;
    record->crash_site = SITE_NONE;
    record->fate = signal_is_crash(signal) ? PROCESS_CRASHED
                   : signal                ? PROCESS_KILLED
                                           : PROCESS_EXITED;
    if (record->fate == PROCESS_CRASHED && all_threads[thread].inside &&
        shared->threads[thread].in_own_work)
        shared->totals.own_crash = true;
}

/* If the process died waiting as the child of a vfork, its parent is about to ask for the turn. */
static void admit_vfork_parent(const struct process *process)
{
    struct thread *parent = &all_threads[process->parent_thread];
    if (record_of(parent)->state != THREAD_UNSCHEDULED || parent->queue ||
        parent->key != (uint64_t)(process - all_processes))
        return;
    while (!turn_take_request(parent)) {
        if (process_of(parent)->stopped || await_death(parent->process, 0)) {
            thread_move(parent, THREAD_UNSCHEDULED, &world->unscheduled);
            return;
        }
        KERNEL(SYS_sched_yield);
    }
    schedule_ready(parent);
}

void lifetime_reap_process(struct thread *self, uint32_t index)
{
    struct process *process = &all_processes[index];
    if (process->ended)
        return;
    runtime_mask(self);
    while (!await_death(index, -1))
        continue;
    /* The run is over when its first process is, and the keeper is about to end the rest. */
    if (index == 0)
        for (;;)
            KERNEL(SYS_pause);
    struct process_record *record = &shared->processes[index];
    const uint32_t vacated = shared->control.vacated;
    if (record->fate == PROCESS_LIVE)
        examine_corpse(record, record->controlled && shared->threads[vacated].process == index
                                   ? vacated
                                   : INDEX_NONE);
    if (renewed_pass_to_proxy(index))
        while (!await_death(index, -1))
            continue;
    retire_threads(index);
    process->ended = true;
    admit_vfork_parent(process);
    world->outsiders -= !shared->processes[index].controlled;
    tell_parent(self, index);
    tell_children(self, index);
    wait_look(self, CHANNEL_ALL);
    upcalls.task_died(self);
}

void lifetime_lose_process(uint32_t process)
{
    retire_threads(process);
    shared->processes[process].controlled = false;
    if (world->outsiders++)
        shared->processes[process].free_threads = FREE_THREADS_PEER;
}

void lifetime_check_outsiders(struct thread *self)
{
    for (uint32_t i = 0; world->outsiders && i < shared->totals.processes; i++)
        if (!shared->processes[i].controlled && !all_processes[i].ended && lifetime_has_died(i))
            lifetime_reap_process(self, i);
}

/* A member has sent it a signal that may stop it when one of its threads takes that. */
PROCESS_STATE(bool, expects_stop);

void lifetime_expect_stop(uint32_t process)
{
    *expects_stop(&all_processes[process]) = true;
}

/* Waiting for a stop begins with a few yields, and goes on with naps of a millisecond. */
enum { YIELDS = 10, MOST_TRIES = 1000 };

static void give_way(int tries)
{
    if (tries < YIELDS)
        KERNEL(SYS_sched_yield);
    else
        KERNEL(SYS_poll, NULL, 0, 1);
}

/* The parent's SIGCHLD comes from the last thread to stop, or from the first to go on. A thread
 * that goes on sleeps again as soon as it finds that it lacks the turn. */
static void await_stop_or_start(const struct thread *thread, bool stopped)
{
    for (int tries = 0; stopped || tries < MOST_TRIES; tries++) {
        const struct task task =
            task_read(shared->processes[thread->process].pid, record_of(thread)->tid);
        if (task_is_dead(task) || (stopped ? task_is_stopped(task) : task.state != 'R'))
            return;
        give_way(tries);
    }
}

static const char *name_if_moving(const char *name, long folder)
{
    (void)folder;
    const int32_t tid = (int32_t)text_number(&(const char *){name}, 10);
    const struct task task = task_read(tid, tid);
    return task_is_dead(task) || task_is_stopped(task) ? NULL : name;
}

/* Its parent sees no stop until the threads that are not the target's have stopped too, such as a
 * sanitizer's. */
static void await_whole_stop(uint32_t process)
{
    char path[32];
    text_format(path, sizeof path, "/proc/%d/task", shared->processes[process].pid);
    for (int tries = 0; tries < MOST_TRIES && folder_each(path, name_if_moving); tries++)
        give_way(tries);
}

void lifetime_set_stopped(struct thread *self, uint32_t index, bool stopped)
{
    struct process *process = &all_processes[index];
    *expects_stop(process) = false;
    if (process->stopped == stopped || index == self->process)
        return;
    if (renewed_process(index))
        renewed_ids_show("stops one of its processes", "");
    process->stopped = stopped;
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS) {
        if (stopped || record_of(thread)->gate ||
            thread->queue == offsetof(struct world, suspended) + 1)
            await_stop_or_start(thread, stopped);
        if (stopped)
            wait_disturb(thread, self);
    }
    LIST_FOR_EACH (thread, &world->suspended, LINK_QUEUE) {
        if (thread->process != index || stopped)
            continue;
        if (record_of(thread)->state == THREAD_UNSCHEDULED)
            thread_move(thread, THREAD_UNSCHEDULED, &world->unscheduled);
        else
            schedule_ready(thread);
    }
    if (stopped)
        await_whole_stop(index);
    if (world->stand_ins)
        upcalls.settle_stand_ins();
    tell_parent(self, index);
    wait_look(self, CHANNEL_ALL);
}

bool lifetime_stop_self(struct thread *self)
{
    bool helped = false;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        helped |= thread->process != self->process && record_of(thread)->gate &&
                  !process_of(thread)->stopped;
    if (!helped)
        return false;
    runtime_mask(self);
    process_of(self)->stopped = process_of(self)->stopping = true;
    thread_move(self, THREAD_RUNNABLE, &world->suspended);
    record_of(self)->gate = 1;
    gate_open(turn_bequeath(self));
    turn_await(self);
    return true;
}

static void settle_stop(struct thread *self, uint32_t index)
{
    all_processes[index].stopped = all_processes[index].stopping = false;
    KERNEL(SYS_kill, shared->processes[index].pid, SIGSTOP);
    lifetime_set_stopped(self, index, true);
}

static void bequeath_now(struct thread *self)
{
    uint32_t *gate = turn_bequeath(self);
    this_thread = NULL;
    if (gate)
        gate_open(gate);
}

void lifetime_end_process(struct thread *self)
{
    runtime_mask(self);
    struct process_record *record = &shared->processes[self->process];
    if (record->fate == PROCESS_LIVE) {
        record->fate = PROCESS_EXITED;
        record->ending_thread = self->index;
    }
    if (self->process == 0)
        return;
    retire_threads(self->process);
    bequeath_now(self);
}

void lifetime_release_thread(struct thread *self)
{
    runtime_mask(self);
    const uint64_t mask = self->mask;
    thread_retire(self);
    bequeath_now(self);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void lifetime_first_turn(struct thread *self)
{
    turn_await(self);
    const struct thread_record *record = record_of(self);
    const struct step step = {site_with_aspect(record->site, ASPECT_BEFORE), OP_THREAD_START,
                              record->id, self->woken_by};
    injection_woken(self, &step);
    schedule_point(self, &step, ASPECT_WOKEN);
}

void lifetime_exit_thread(struct thread *self, const struct step *step, long status)
{
    runtime_mask(self);
    if (process_of(self)->threads.length == 1) {
        lifetime_end_process(self);
        for (;;)
            KERNEL(SYS_exit_group, status);
    }
    if (self->clear_tid) {
        *self->clear_tid = 0;
        upcalls.wake_futex(self, self->clear_tid);
    }
    signals_note_ending(self);
    upcalls.thread_ending(self);
    schedule_last_point(self, step);
    thread_retire(self);
    upcalls.exit_thread(self, turn_bequeath(self), status);
}

static void settle_rescue(struct thread *self, struct thread *vacated)
{
    const struct thread_record *record = record_of(vacated);
    const uint32_t process = vacated->process;
    const struct task task = task_read(shared->processes[process].pid, record->tid);
    if (shared->control.escaping) {
        shared->control.escaping = false;
        lifetime_lose_process(process);
        wait_look(self, CHANNEL_ALL);
    } else if (task.state == 'T' && *expects_stop(process_of(vacated))) {
        process_of(vacated)->taker = 0;
        thread_move(vacated, THREAD_UNSCHEDULED, &world->suspended);
        lifetime_set_stopped(self, process, true);
    } else if (!task_is_dead(task)) {
        shared->totals.unscheduled++;
        shared->totals.runaways += task.state == 'R';
        process_of(vacated)->taker = 0;
        thread_move(vacated, THREAD_UNSCHEDULED, &world->unscheduled);
    } else if (process != self->process && await_death(process, 100)) {
        lifetime_reap_process(self, process);
    } else {
        if (process == self->process && vacated->clear_tid) /* which the kernel has cleared */
            upcalls.wake_futex(self, vacated->clear_tid);
        thread_retire(vacated);
        upcalls.task_died(self);
    }
}

void lifetime_settle(struct thread *self, struct thread *vacated, bool rescued)
{
    if (rescued && record_of(vacated)->state != THREAD_ENDED)
        settle_rescue(self, vacated);
    else if (process_of(vacated)->stopping)
        settle_stop(self, vacated->process);
    else if (process_of(vacated)->threads.length == 0)
        lifetime_reap_process(self, vacated->process);
    else if (record_of(vacated)->state == THREAD_ENDED && shared->totals.processes > 1)
        pass_on_children(self, vacated);
}
