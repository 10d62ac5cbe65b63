#include "timers.h"

#include "kernel.h"
#include "signals.h"
#include "wait.h"

#define FOR_EACH_TIMER(timer) \
    for (struct timer *timer = area->timers; timer < area->timers + world->timer_count; timer++)

struct timer *timer_new(enum timer_kind kind, int id)
{
    struct timer *timer = area->timers;
    while (timer < area->timers + world->timer_count && timer->kind != TIMER_FREE)
        timer++;
    if (timer == area->timers + MAX_TIMERS)
        return NULL;
    world->timer_count += timer == area->timers + world->timer_count;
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

void timer_arm(struct timer *timer, uint64_t deadline, uint64_t interval)
{
    world->armed_timers -= timer->deadline != TIME_NEVER;
    world->armed_timers += deadline != TIME_NEVER;
    world->next_deadline = least(world->next_deadline, deadline);
    timer->deadline = deadline;
    timer->interval = interval;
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
        if (timer->process == process && (all || timer->kind != TIMER_INTERVAL))
            timer_discard(timer);
}

static void send_signal(struct thread *self, struct timer *timer)
{
    /* The kernel lets one process give another any code below 0. */
    siginfo_t info = {.si_signo = timer->signal, .si_code = SI_TIMER};
    info.si_timerid = timer->id;
    info.si_overrun = timer->overrun;
    info.si_ptr = (void *)timer->value;
    signals_send(self, timer->process, timer->tid, &info);
}

void timers_fire(struct thread *self)
{
    bool owing = false;
    FOR_EACH_TIMER (timer) {
        if (timer->deadline > now())
            continue;
        const uint64_t interval = timer->interval;
        const uint64_t count = interval ? 1 + (now() - timer->deadline) / interval : 1;
        timer_arm(timer, interval ? timer->deadline + count * interval : TIME_NEVER, interval);
        timer->overrun = (int)least(count - 1, INT_MAX);
        timer->futile = true;
        if (timer->kind == TIMER_DESCRIPTOR) {
            timer->owed += count;
            owing = true;
        } else if (timer->signal) {
            send_signal(self, timer);
        }
    }
    if (owing) {
        timers_pay_descriptors();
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

void timers_pay_descriptors(void)
{
    FOR_EACH_TIMER (timer) {
        if (timer->owed && timer->process == this_process) {
            KERNEL(SYS_write, timer->id, &timer->owed, sizeof timer->owed);
            timer->owed = 0;
        }
    }
}

uint64_t timers_next_signal(uint64_t signals)
{
    uint64_t first = TIME_NEVER;
    FOR_EACH_TIMER (timer)
        if (timer->process == this_process && !timer->cpu && (signal_bit(timer->signal) & signals))
            first = least(first, timer->deadline);
    return first;
}
