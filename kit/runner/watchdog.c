#include "watchdog.h"

#include "base/self.h"
#include "keeper.h"
#include "output.h"
#include "protocol/task.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A thread that has slept through this many ticks is blocked where no hook can see. */
    ASLEEP_TICKS = 2,
    /* The same when the others all wait, so that only the outside could wake them. */
    UNHURRIED_ASLEEP_TICKS = 25,
    /* One that runs for this many hundredths of a second with no preemption point may be spinning.
     * Taking the turn from it makes the run unrepeatable, so a long computation gets time, unless
     * the run is unrepeatable already. */
    RUNAWAY_TIME = 200,
    NEXT_RUNAWAY_TIME = 2,
    LONE_NANOSECONDS = 100000000,
    /* With this fraction of its time gone, a run that waits for a deadline by computing needs the
     * clock to run at real speed, to reach it in the rest. */
    OVERDUE_FRACTION = 4,
    /* After this long, a run that has also made far more steps than any other is worth a look. */
    SLOW_NANOSECONDS = 1000 * 1000 * 1000,
    /* On a crowded machine a run may take this many times its limit, and is looked at this often.
     */
    MOST_STARVED_FACTOR = 10,
    SPARED_NANOSECONDS = 100 * 1000 * 1000,
    /* For a run that has timed out to record its stacks. */
    GRACE_TICKS = 250,
    HOST_GRACE_TICKS = 30000
};

static pid_t pid_of(const struct shared *shared, const struct thread_record *thread)
{
    return shared->processes[thread->process % MAX_PROCESSES].pid;
}

static struct task task_of(const struct shared *shared, const struct thread_record *thread)
{
    return task_read(pid_of(shared, thread), thread->tid);
}

static struct thread_record *find_rescuer(struct shared *shared, const struct thread_record *holder)
{
    if (shared->control.lender < MAX_THREADS)
        return &shared->threads[shared->control.lender];
    const bool stopping = task_of(shared, holder).state == 'T';
    for (uint32_t i = 0; i < shared->totals.threads && i < MAX_THREADS; i++) {
        struct thread_record *thread = &shared->threads[i];
        if (thread == holder || thread->state == THREAD_ENDED || !thread->gate)
            continue;
        if (stopping && thread->process == holder->process)
            continue;
        const struct task task = task_of(shared, thread);
        if (!task_is_dead(task) && !task_is_stopped(task))
            return thread;
    }
    return NULL;
}

/* False if no thread is parked to take it. */
static bool take_turn(struct shared *shared, uint32_t turn, struct thread_record *holder)
{
    struct thread_record *rescuer = find_rescuer(shared, holder);
    if (!rescuer)
        return false;
    const uint32_t new_turn = (uint32_t)(rescuer - shared->threads + 1) | TURN_INSIDE;
    if (!__atomic_compare_exchange_n(&shared->control.turn, &turn, new_turn, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return true;
    shared->control.vacated = (uint32_t)(holder - shared->threads);
    shared->control.progress++;
    rescuer->purpose = TURN_TO_RESCUE;
    __atomic_store_n(&rescuer->gate, 0, __ATOMIC_RELEASE);
    futex_wake(&rescuer->gate);
    return true;
}

static struct thread_record *holder_of(struct shared *shared, uint32_t turn)
{
    const uint32_t index = (turn & ~TURN_INSIDE) - 1;
    return index < MAX_THREADS ? &shared->threads[index] : NULL;
}

static bool is_stuck(struct watchdog *watchdog, const struct shared *shared,
                     const struct thread_record *holder)
{
    const struct task task = task_of(shared, holder);
    /* A thread that calls exec takes over its process's id. */
    const pid_t pid = pid_of(shared, holder);
    if (task_is_dead(task) && shared->control.execing && !task_is_dead(task_read(pid, pid)))
        return false;
    if (task_is_dead(task))
        return true;
    if (watchdog->turn & TURN_INSIDE)
        return false;
    if (holder->state == THREAD_ENDED)
        return true;
    if (shared->control.escaping)
        return ++watchdog->asleep >= ASLEEP_TICKS;
    watchdog->asleep = task.state == 'S' || task.state == 'T' ? watchdog->asleep + 1 : 0;
    if (!shared->control.eager)
        return watchdog->asleep >= UNHURRIED_ASLEEP_TICKS;
    if (!watchdog->first_cpu)
        watchdog->first_cpu = task.cpu + 1;
    const uint64_t patience = shared->totals.runaways ? NEXT_RUNAWAY_TIME : RUNAWAY_TIME;
    return watchdog->asleep >= ASLEEP_TICKS || task.cpu + 1 - watchdog->first_cpu >= patience;
}

static bool is_descendant(pid_t pid)
{
    return task_descends(pid, getpid());
}

/* A lone thread that reaches no preemption point would never see its timers expire. */
static void send_time(const struct watchdog *watchdog, const struct shared *shared,
                      const struct thread_record *holder)
{
    const uint64_t elapsed = self_elapsed() - watchdog->since;
    const pid_t pid = pid_of(shared, holder);
    if (elapsed < LONE_NANOSECONDS || !shared->control.eager || shared->control.escaping ||
        shared->control.signal_claimed || holder->state == THREAD_ENDED || !is_descendant(pid))
        return;
    siginfo_t info = {.si_signo = STACKS_SIGNAL, .si_code = TIME_PASSED_CODE};
    info.si_ptr = (void *)elapsed;
    syscall(SYS_rt_tgsigqueueinfo, pid, holder->tid, STACKS_SIGNAL, &info);
}

/* A host may have its own use for the signal that send_time sends. */
static void watch_turn(struct watchdog *watchdog, struct shared *shared, bool hosted)
{
    const uint64_t progress = __atomic_load_n(&shared->control.progress, __ATOMIC_ACQUIRE);
    const uint32_t turn = __atomic_load_n(&shared->control.turn, __ATOMIC_ACQUIRE);
    struct thread_record *holder = holder_of(shared, turn);
    if (progress != watchdog->progress || turn != watchdog->turn) {
        watchdog->progress = progress;
        watchdog->turn = turn;
        watchdog->since = self_elapsed();
        watchdog->asleep = 0;
        watchdog->first_cpu = 0;
    } else if (holder && is_stuck(watchdog, shared, holder) &&
               shared->control.progress == progress && !take_turn(shared, turn, holder) &&
               !hosted) {
        send_time(watchdog, shared, holder);
    }
}

/* The runtime catches the signal, and records every thread's stack. */
static void ask_for_stacks(struct shared *shared, int signal)
{
    const struct thread_record *holder =
        holder_of(shared, shared->control.free_mode ? 1 : shared->control.turn);
    const pid_t pid = holder ? pid_of(shared, holder) : 0;
    if (holder && is_descendant(pid))
        tgkill(pid, holder->tid, signal);
}

/* Whether jostle, and not the target, has the processor: a sample, as a profiler takes them. Time
 * in which the runtime waits for the outside is the target's. */
static bool is_in_jostle(struct watchdog *watchdog, const struct shared *shared)
{
    const bool waited = shared->totals.real_waits != watchdog->real_waits;
    watchdog->real_waits = shared->totals.real_waits;
    return shared->control.turn & TURN_INSIDE && !waited && !shared->control.free_mode;
}

/* Shares out the time since the last tick. Threads that take turns would have run side by side. */
static void keep_time(struct watchdog *watchdog, const struct shared *shared)
{
    const uint64_t time = self_elapsed();
    const uint64_t spent = time - (watchdog->last_tick ? watchdog->last_tick : watchdog->start);
    const uint64_t cores = MIN(1 + (uint64_t)shared->control.eager, MAX(shared->settings.cpus, 1));
    watchdog->last_tick = time;
    const bool in_jostle = is_in_jostle(watchdog, shared);
    if (shared->request.pending)
        return;
    watchdog->age += spent;
    if (shared->totals.effort > watchdog->effort) {
        watchdog->effort = shared->totals.effort;
        watchdog->effort_age = watchdog->age;
    }
    watchdog->own_age += in_jostle ? 0 : watchdog->asleep ? spent : spent / cores;
}

static bool has_used(const struct watchdog *watchdog, const struct shared *shared, uint64_t limit,
                     unsigned fraction)
{
    return limit &&
           (watchdog->own_age > limit / fraction + shared->plan.known_slowdown / fraction ||
            watchdog->age > limit / fraction + shared->plan.slowdown / fraction);
}

static bool can_run(pid_t pid)
{
    char path[sizeof "/proc/4294967295/task"];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    bool found = false;
    for (const struct dirent *entry; tasks && !found && (entry = readdir(tasks));)
        found = task_read(pid, (pid_t)strtol(entry->d_name, NULL, 10)).state == 'R';
    if (tasks)
        closedir(tasks);
    return found;
}

/* Whether the run is late only because other programs have had its processor: it could run now, and
 * has had less than half of its limit in processor time. A plain run is judged by its first
 * process.
 */
static bool is_starved(struct watchdog *watchdog, const struct shared *shared, uint64_t limit)
{
    if (watchdog->age < watchdog->spared_until)
        return true;
    const bool is_plain = shared->plan.uncontrolled;
    const uint32_t count = is_plain ? 1 : MIN(shared->totals.processes, MAX_PROCESSES);
    uint64_t used = 0;
    bool is_ready = false;
    for (uint32_t i = 0; i < count; i++) {
        const pid_t pid = is_plain ? watchdog->first : shared->processes[i].pid;
        clockid_t clock = 0;
        struct timespec time = {0};
        /* What a process had is not known once it has gone. */
        if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
            return false;
        used += (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
        is_ready = is_ready || can_run(pid);
    }
    watchdog->spared_until = watchdog->age + SPARED_NANOSECONDS;
    return is_ready && used < limit / 2 && watchdog->age / MOST_STARVED_FACTOR < limit;
}

/* A host must end by itself to finish its work, so only the first process is ended for it. Nothing
 * is written that a recording would miss, unless the turn is stuck. */
static bool watch_hosted(struct watchdog *watchdog, struct shared *shared, const struct host *host)
{
    if (!shared->control.attached) /* the host is still starting */
        watchdog->start = self_elapsed();
    if (!watchdog->timed_out && host->timeout && self_elapsed() - watchdog->start > host->timeout) {
        watchdog->timed_out = true;
        ask_for_stacks(shared, SIGABRT); /* rr keeps the usual signal for itself */
    }
    if (!shared->control.over && (!watchdog->timed_out || host->is_attended))
        watch_turn(watchdog, shared, true);
    else if (++watchdog->ending_ticks == GRACE_TICKS && is_descendant(shared->processes[0].pid))
        kill(shared->processes[0].pid, SIGKILL);
    return watchdog->ending_ticks > HOST_GRACE_TICKS;
}

bool watchdog_tick(struct watchdog *watchdog, const struct launch *launch)
{
    struct shared *shared = launch->shared;
    const uint64_t limit = launch->target->timeout;
    keep_time(watchdog, shared);
    if (output_trim(launch)) /* which can take a while */
        watchdog->last_tick = self_elapsed();
    if (launch->host)
        return watch_hosted(watchdog, shared, launch->host);
    if (watchdog->timed_out)
        return !shared->plan.traced || shared->control.over ||
               ++watchdog->ending_ticks > GRACE_TICKS;
    if (shared->control.over || shared->control.magic != SHARED_MAGIC)
        return true;
    if (has_used(watchdog, shared, limit, 1) && !is_starved(watchdog, shared, limit)) {
        watchdog->timed_out = true;
        shared->totals.ending = ENDING_TIMEOUT;
        if (shared->plan.traced)
            ask_for_stacks(shared, STACKS_SIGNAL);
        return false;
    }
    if (shared->plan.slow_effort_limit && watchdog->age > SLOW_NANOSECONDS)
        shared->plan.effort_limit = shared->plan.slow_effort_limit;
    shared->control.overdue = has_used(watchdog, shared, limit, OVERDUE_FRACTION);
    watch_turn(watchdog, shared, false);
    return false;
}
