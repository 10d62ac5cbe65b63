#include "timers.h"

#include "clock.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "signals.h"
#include "wait.h"

static RUN_TABLE(struct timer, timers, MAX_TIMERS);
static RUN_STATE(uint32_t, timer_count);

#define FOR_EACH_TIMER(timer) \
    for (struct timer *timer = timers; timer < timers + *timer_count; timer++)

static struct {
    size_t count;
    struct timer_descriptor {
        int fd;
        struct timer *timer;
    } all[MAX_TIMERS];
} descriptors;

struct timer *timer_new(enum timer_kind kind, int id)
{
    struct timer *timer = timers;
    while (timer < timers + *timer_count && timer->kind != TIMER_FREE)
        timer++;
    if (timer == timers + MAX_TIMERS)
        return NULL;
    *timer_count += timer == timers + *timer_count;
    *timer = (struct timer){.kind = (uint8_t)kind,
                            .id = id,
                            .process = this_process,
                            .processes = shared->totals.processes,
                            .deadline = TIME_NEVER};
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
    clock_note_deadline(deadline);
    timer->deadline = deadline;
    timer->interval = interval;
    timer->queued &= interval != 0;
}

void timer_discard(struct timer *timer)
{
    timer_arm(timer, TIME_NEVER, 0);
    timer->kind = TIMER_FREE;
    timer->owed = 0;
}

/* A process that was started since it was made may have inherited it. */
static bool may_be_inherited(const struct timer *timer)
{
    return timer->kind == TIMER_DESCRIPTOR && timer->processes != shared->totals.processes;
}

void timers_discard(uint32_t process, bool all)
{
    FOR_EACH_TIMER (timer)
        if (timer->process == process && (all || timer->kind != TIMER_INTERVAL) &&
            !may_be_inherited(timer))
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

static bool is_pending(const struct timer *timer)
{
    static char status[4096];
    char path[48];
    const int32_t pid = shared->processes[timer->process].pid;
    text_format(path, sizeof path, "/proc/%d/task/%d/status", pid, timer->tid ? timer->tid : pid);
    text_read_file(path, status, sizeof status);
    const char *mask = text_find(status, timer->tid ? "\nSigPnd:\t" : "\nShdPnd:\t");
    const int digit = mask ? mask[(LAST_SIGNAL - timer->signal) / 4] : '0';
    return (digit > '9' ? digit - 'a' + 10 : digit - '0') >> (timer->signal - 1) % 4 & 1;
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
        const bool queued = timer->queued && is_pending(timer);
        timer->overrun = (int)least(queued ? (uint64_t)timer->overrun + count : count - 1, INT_MAX);
        timer->futile = true;
        if (timer->kind == TIMER_DESCRIPTOR) {
            timer->owed += count;
            owing = true;
        } else if (timer->signal && !queued) {
            timer->queued = timer->kind == TIMER_POSIX;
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

bool timers_add_descriptor(struct timer *timer, int fd)
{
    if (!timer || descriptors.count == MAX_TIMERS)
        return false;
    descriptors.all[descriptors.count++] = (struct timer_descriptor){fd, timer};
    return true;
}

struct timer *timer_of_descriptor(long fd)
{
    for (size_t i = 0; i < descriptors.count; i++)
        if (descriptors.all[i].fd == (int)fd)
            return descriptors.all[i].timer;
    return NULL;
}

static void close_descriptor(struct timer_descriptor *entry)
{
    struct timer *timer = entry->timer;
    *entry = descriptors.all[--descriptors.count];
    for (size_t i = 0; i < descriptors.count; i++)
        if (descriptors.all[i].timer == timer)
            return;
    if (!may_be_inherited(timer))
        timer_discard(timer);
}

void timers_close_descriptors(long first, long last)
{
    for (size_t i = descriptors.count; i-- > 0;) {
        const uint32_t fd = (uint32_t)descriptors.all[i].fd;
        if (fd >= (uint32_t)first && fd <= (uint32_t)last)
            close_descriptor(&descriptors.all[i]);
    }
}

void timers_pay_descriptors(void)
{
    for (size_t i = 0; i < descriptors.count; i++) {
        struct timer *timer = descriptors.all[i].timer;
        if (timer->owed)
            KERNEL(SYS_write, descriptors.all[i].fd, &timer->owed, sizeof timer->owed);
        timer->owed = 0;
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
