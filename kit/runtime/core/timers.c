#include "timers.h"

#include "clock.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/upcalls.h"
#include "signals.h"
#include "turn.h"
#include "wait.h"

static RUN_TABLE(struct timer, timers, MAX_TIMERS);
static RUN_STATE(uint32_t, timer_count);

#define FOR_EACH_TIMER(timer) \
    for (struct timer *timer = timers; timer < timers + *timer_count; timer++)

/* An interval timer has expired, and its process has yet to signal itself. */
static RUN_STATE(bool, signal_is_owed);

uint32_t timer_index(const struct timer *timer)
{
    return (uint32_t)(timer - timers);
}

struct timer *timer_at(uint32_t index)
{
    return index < *timer_count ? &timers[index] : NULL;
}

struct timer *timer_new(enum timer_kind kind, int id)
{
    struct timer *timer = timers;
    while (timer < timers + *timer_count && timer->kind != TIMER_FREE)
        timer++;
    if (timer == timers + MAX_TIMERS)
        run_abandon("the target has more than %d timers at once; give it less work", MAX_TIMERS);
    *timer_count += timer == timers + *timer_count;
    *timer = (struct timer){
        .kind = (uint8_t)kind, .id = id, .process = this_process, .deadline = TIME_NEVER};
    return timer;
}

struct timer *timer_find(enum timer_kind kind, int id)
{
    FOR_EACH_TIMER (timer)
        if (timer->kind == kind && timer->id == id && timer->process == this_process)
            return timer;
    return NULL;
}

void timer_count_cpu(struct timer *timer, clockid_t clock)
{
    const uint64_t *counter = clock_cpu_counter(clock);
    timer->cpu = true;
    timer->counter = counter ? (uintptr_t)counter - (uintptr_t)shared : 0;
}

static uint64_t cpu_used(const struct timer *timer)
{
    return *(const uint64_t *)((uintptr_t)shared + timer->counter);
}

static bool is_pending(const struct timer *timer)
{
    const int32_t pid = shared->processes[timer->process].pid;
    const struct pending_signals pending = signals_read_pending(pid, timer->tid ? timer->tid : pid);
    return (timer->tid ? pending.of_thread : pending.of_process) & signal_bit(timer->signal);
}

bool timer_is_running(const struct timer *timer)
{
    /* That of alarm starts its next period only when its signal is taken. */
    return timer->deadline != TIME_NEVER && !(timer->kind == TIMER_INTERVAL && !timer->cpu &&
                                              timer->has_expired && is_pending(timer));
}

void timers_note_other_signal(uint32_t process, int signal)
{
    if (signal != SIGALRM)
        return;
    FOR_EACH_TIMER (timer)
        if (timer->kind == TIMER_INTERVAL && !timer->cpu && timer->process == process)
            timer->has_expired = timer->has_expired && is_pending(timer);
}

uint64_t timer_time_left(const struct timer *timer)
{
    return timer->counter ? timer->cpu_deadline - least(timer->cpu_deadline, cpu_used(timer))
                          : time_until(timer->deadline);
}

void timer_arm(struct timer *timer, uint64_t deadline, uint64_t interval)
{
    if (timer->counter)
        timer->cpu_deadline = add_saturating(cpu_used(timer), time_until(deadline));
    world->armed_timers -= timer->deadline != TIME_NEVER;
    world->armed_timers += deadline != TIME_NEVER;
    clock_note_deadline(deadline);
    timer->deadline = deadline;
    timer->interval = interval;
    timer->queued &= interval != 0;
    timer->late = 0;
}

void timer_discard(struct timer *timer)
{
    timer_arm(timer, TIME_NEVER, 0);
    timer->kind = TIMER_FREE;
    timer->owed = 0;
}

void timers_discard(uint32_t process, bool all)
{
    FOR_EACH_TIMER (timer)
        if (timer->process == process &&
            (timer->kind == TIMER_POSIX || (all && timer->kind == TIMER_INTERVAL)))
            timer_discard(timer);
    if (all)
        upcalls.drop_timer_descriptors(process);
}

void timers_pay(void)
{
    upcalls.pay_timer_descriptors();
    if (!*signal_is_owed)
        return;
    FOR_EACH_TIMER (timer) {
        if (timer->kind != TIMER_INTERVAL || !timer->owed || timer->process != this_process)
            continue;
        /* A thread may give this code only to its own id, which stands for its process here. */
        const siginfo_t info = {.si_signo = timer->signal, .si_code = SI_KERNEL};
        timer->owed = KERNEL(SYS_rt_sigqueueinfo, KERNEL(SYS_gettid), timer->signal, &info) != 0;
    }
}

/* False if no thread of the timer's process could do it. */
static bool send_as_kernel(struct thread *self, struct timer *timer)
{
    runtime_mask(self);
    timer->owed = *signal_is_owed = true;
    if (timer->process == this_process)
        timers_pay();
    else
        wait_look_in(self, timer->process);
    const bool sent = !timer->owed;
    timer->owed = *signal_is_owed = false;
    if (sent) {
        signals_sent(self, timer->process, 0, timer->signal);
        wait_look(self, CHANNEL_DESCRIPTORS); /* for signalfd */
    }
    return sent;
}

static void send_signal(struct thread *self, struct timer *timer)
{
    if (timer->kind == TIMER_INTERVAL && send_as_kernel(self, timer))
        return;
    if (timer->kind != TIMER_INTERVAL)
        timers_note_other_signal(timer->process, timer->signal);
    /* The kernel lets one process give another any code below 0. */
    siginfo_t info = {.si_signo = timer->signal, .si_code = SI_TIMER};
    info.si_timerid = timer->id;
    info.si_overrun = timer->next_overrun;
    info.si_ptr = (void *)timer->value;
    signals_send(self, timer->process, timer->tid, &info);
}

/* Whether its latest signal is still to be taken. */
static bool is_queued(struct timer *timer)
{
    if (timer->queued && !is_pending(timer)) {
        timer->queued = false;
        timer->overrun = timer->next_overrun;
    }
    return timer->queued;
}

int timer_overrun(struct timer *timer)
{
    is_queued(timer);
    return timer->overrun;
}

int timer_signal_overrun(int id, int signal, int carried)
{
    struct timer *timer = timer_find(TIMER_POSIX, id);
    return timer && timer->signal == signal && timer_overrun(timer) > carried ? timer->overrun
                                                                              : carried;
}

/* Others have used some of the time that has passed. True if the timer has been put off for that.
 */
static bool put_off(struct timer *timer)
{
    /* Linux looks at these timers once a tick, and a shorter step would hold the clock back. */
    const uint64_t left = timer_time_left(timer), tick = MILLISECOND;
    if (left)
        timer->deadline = now() + (left > tick ? left : tick);
    return left > 0;
}

/* Arms it for its next period, if it has one, and returns how many times it has expired. */
static uint64_t expire(struct timer *timer)
{
    const uint64_t interval = timer->interval;
    const uint64_t late = timer->late + (timer->counter ? cpu_used(timer) - timer->cpu_deadline
                                                        : now() - timer->deadline);
    timer_arm(timer, interval ? now() + interval - late % interval : TIME_NEVER, interval);
    return interval ? 1 + late / interval : 1;
}

static void signal_expiry(struct thread *self, struct timer *timer, uint64_t count)
{
    const bool queued = is_queued(timer);
    if (!queued && signals_would_drop(self, timer->process, timer->tid, timer->signal)) {
        if (timer->kind == TIMER_INTERVAL &&
            !timer->cpu) /* only taking its signal would start it again */
            timer_arm(timer, TIME_NEVER, timer->interval);
        return;
    }
    timer->next_overrun =
        (int)least(queued ? (uint64_t)timer->next_overrun + count : count - 1, INT_MAX);
    if (!queued) {
        timer->queued = timer->kind == TIMER_POSIX;
        send_signal(self, timer);
    }
}

void timers_fire(struct thread *self)
{
    bool owing = false;
    FOR_EACH_TIMER (timer) {
        if (timer->deadline > now() || put_off(timer))
            continue;
        const uint64_t count = expire(timer);
        timer->futile = timer->has_expired = true;
        if (timer->kind == TIMER_DESCRIPTOR) {
            timer->owed += count;
            owing = true;
        } else if (timer->signal) {
            signal_expiry(self, timer, count);
        }
    }
    if (owing) {
        upcalls.pay_timer_descriptors();
        wait_look(self, CHANNEL_DESCRIPTORS);
    }
}

uint64_t timers_first_deadline(bool idle)
{
    uint64_t first = TIME_NEVER;
    FOR_EACH_TIMER (timer)
        if (!idle || !(timer->cpu || timer->futile))
            first = least(first, timer->deadline);
    return first;
}

void timers_forget_futility(void)
{
    FOR_EACH_TIMER (timer)
        timer->futile = false;
}

void timers_pause_cpu(uint64_t time)
{
    FOR_EACH_TIMER (timer)
        if (timer->cpu && timer->deadline != TIME_NEVER)
            timer->deadline += time;
}

uint64_t timers_next_signal(uint64_t signals)
{
    uint64_t first = TIME_NEVER;
    FOR_EACH_TIMER (timer)
        if (timer->process == this_process && !timer->cpu && (signal_bit(timer->signal) & signals))
            first = least(first, timer->deadline);
    return first;
}

void timers_follow_thread(int32_t before, int32_t tid)
{
    FOR_EACH_TIMER (timer)
        if (timer->tid == before)
            timer->tid = tid;
}
