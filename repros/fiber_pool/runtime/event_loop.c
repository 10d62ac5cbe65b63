#include "event_loop.h"

#include "../../common/system.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#define NEVER INT64_MAX

enum { EVENTS_PER_TURN = 16 };

enum wait_kind { WAIT_NONE, WAIT_WAKEUP, WAIT_DESCRIPTOR, WAIT_TIME };

/* The loop's record of one fiber. Other threads touch `wakeups` alone. */
struct task {
    struct event_loop *loop;
    struct fiber *fiber;
    void (*body)(void *);
    void *argument;
    atomic_uint wakeups;
    enum wait_kind waiting_for;
    int64_t deadline;
    uint32_t ready_events;
    STAILQ_ENTRY(task) link;
};

struct event_loop {
    struct scheduler scheduler; /* first, so that a hook can find its loop */
    int epoll;
    int doorbell; /* an eventfd that interrupts epoll_wait */
    STAILQ_HEAD(, task) tasks;
    size_t live_tasks;
    const struct fiber_error *first_error;
};

const struct fiber_error event_loop_error_foreign_fiber = {"only the loop's own fibers can wait"};
const struct fiber_error event_loop_error_bad_descriptor = {"epoll cannot watch the descriptor"};

static void *run_task(void *argument)
{
    const struct task *task = argument;
    const struct fiber_error *error = fiber_protect(task->body, task->argument);
    if (!task->loop->first_error)
        task->loop->first_error = error;
    task->loop->live_tasks--;
    return NULL;
}

static struct fiber *spawn(struct scheduler *scheduler, void (*body)(void *), void *argument)
{
    struct event_loop *loop = (struct event_loop *)scheduler;
    struct task *task = allocate(1, sizeof *task);
    task->loop = loop;
    task->body = body;
    task->argument = argument;
    task->fiber = fiber_create(run_task, task);
    STAILQ_INSERT_TAIL(&loop->tasks, task, link);
    loop->live_tasks++;
    fiber_resume(task->fiber, task);
    return task->fiber;
}

static struct task *current_task(const struct scheduler *scheduler)
{
    struct task *task = fiber_current() ? fiber_owner(fiber_current()) : NULL;
    if (!task || &task->loop->scheduler != scheduler)
        fiber_throw(&event_loop_error_foreign_fiber);
    return task;
}

static void yield_to_loop(void *unused)
{
    (void)unused;
    fiber_yield(NULL);
}

/* Returns the error that was raised into the fiber, or NULL when the loop resumed it. */
static const struct fiber_error *suspend(struct task *task, enum wait_kind kind, int64_t timeout)
{
    task->waiting_for = kind;
    task->ready_events = 0;
    task->deadline = NEVER;
    if (timeout >= 0 && __builtin_add_overflow(monotonic_nanoseconds(), timeout, &task->deadline))
        task->deadline = NEVER;
    const struct fiber_error *error = fiber_protect(yield_to_loop, NULL);
    task->waiting_for = WAIT_NONE;
    return error;
}

static uint32_t io_wait(struct scheduler *scheduler, int descriptor, uint32_t events,
                        int64_t timeout)
{
    struct task *task = current_task(scheduler);
    struct epoll_event interest = {.events = events, .data.ptr = task};
    if (epoll_ctl(task->loop->epoll, EPOLL_CTL_ADD, descriptor, &interest) != 0)
        fiber_throw(&event_loop_error_bad_descriptor);
    const struct fiber_error *error = suspend(task, WAIT_DESCRIPTOR, timeout);
    epoll_ctl(task->loop->epoll, EPOLL_CTL_DEL, descriptor, NULL);
    if (error)
        fiber_throw(error);
    return task->ready_events;
}

static void kernel_sleep(struct scheduler *scheduler, int64_t duration)
{
    const struct fiber_error *error = suspend(current_task(scheduler), WAIT_TIME, duration);
    if (error)
        fiber_throw(error);
}

static bool block(struct scheduler *scheduler, int64_t timeout)
{
    struct task *task = current_task(scheduler);
    const struct fiber_error *error = suspend(task, WAIT_WAKEUP, timeout);
    if (error)
        fiber_throw(error);
    if (atomic_load(&task->wakeups) == 0)
        return false;
    atomic_fetch_sub(&task->wakeups, 1);
    return true;
}

static void unblock(struct scheduler *scheduler, struct fiber *fiber)
{
    const struct event_loop *loop = (struct event_loop *)scheduler;
    struct task *task = fiber_owner(fiber);
    const uint64_t ring = 1;
    atomic_fetch_add(&task->wakeups, 1);
    if (!write_fully(loop->doorbell, &ring, sizeof ring))
        die("cannot wake the event loop");
}

struct event_loop *event_loop_create(void)
{
    struct event_loop *loop = allocate(1, sizeof *loop);
    loop->scheduler = (struct scheduler){spawn, io_wait, kernel_sleep, block, unblock};
    STAILQ_INIT(&loop->tasks);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = NULL};
    if (loop->epoll < 0 || loop->doorbell < 0 ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->doorbell, &interest) != 0)
        die("cannot create an event loop");
    return loop;
}

void event_loop_destroy(struct event_loop *loop)
{
    for (struct task *task = STAILQ_FIRST(&loop->tasks), *next; task; task = next) {
        next = STAILQ_NEXT(task, link);
        fiber_destroy(task->fiber);
        free(task);
    }
    close(loop->doorbell);
    close(loop->epoll);
    free(loop);
}

struct scheduler *event_loop_scheduler(struct event_loop *loop)
{
    return &loop->scheduler;
}

/* Nanoseconds until TASK can go on, as far as is known now. */
static int64_t time_until_ready(struct task *task)
{
    if (task->waiting_for == WAIT_NONE)
        return NEVER;
    if (task->ready_events || (task->waiting_for == WAIT_WAKEUP && atomic_load(&task->wakeups)))
        return 0;
    if (task->deadline == NEVER)
        return NEVER;
    const int64_t left = task->deadline - monotonic_nanoseconds();
    return left > 0 ? left : 0;
}

static int epoll_timeout(const struct event_loop *loop)
{
    int64_t soonest = NEVER;
    for (struct task *task = STAILQ_FIRST(&loop->tasks); task; task = STAILQ_NEXT(task, link)) {
        const int64_t left = time_until_ready(task);
        if (left < soonest)
            soonest = left;
    }
    if (soonest == NEVER)
        return -1;
    const int64_t milliseconds =
        soonest / NANOSECONDS_PER_MILLISECOND + (soonest % NANOSECONDS_PER_MILLISECOND != 0);
    return milliseconds < INT_MAX ? (int)milliseconds : INT_MAX;
}

static void collect_events(const struct event_loop *loop, int timeout)
{
    struct epoll_event events[EVENTS_PER_TURN];
    const int count = epoll_wait(loop->epoll, events, EVENTS_PER_TURN, timeout);
    if (count < 0 && errno != EINTR)
        die("cannot wait for events");
    for (int index = 0; index < count; index++) {
        struct task *task = events[index].data.ptr;
        uint64_t rings;
        if (task)
            task->ready_events = events[index].events;
        else if (read_fully(loop->doorbell, &rings, sizeof rings) < 0 && errno != EAGAIN)
            die("cannot read the event loop's eventfd");
    }
}

/* Returns whether any fiber ran. */
static bool take_turn(const struct event_loop *loop, int timeout)
{
    bool ran = false;
    collect_events(loop, timeout);
    for (struct task *task = STAILQ_FIRST(&loop->tasks); task; task = STAILQ_NEXT(task, link)) {
        if (time_until_ready(task) == 0) {
            fiber_resume(task->fiber, NULL);
            ran = true;
        }
    }
    return ran;
}

const struct fiber_error *event_loop_run(struct event_loop *loop)
{
    while (loop->live_tasks > 0)
        take_turn(loop, epoll_timeout(loop));
    return loop->first_error;
}

void event_loop_run_ready(struct event_loop *loop)
{
    while (take_turn(loop, 0))
        ;
}

unsigned event_loop_pending_wakeups(const struct fiber *fiber)
{
    struct task *task = fiber_owner(fiber);
    return atomic_load(&task->wakeups);
}
