#include "scheduler.h"

#include "finalizer.h"

struct fiber *fiber_scheduler_fiber(struct scheduler *scheduler, void (*body)(void *),
                                    void *argument)
{
    return scheduler->fiber(scheduler, body, argument);
}

uint32_t fiber_scheduler_io_wait(struct scheduler *scheduler, int descriptor, uint32_t events,
                                 int64_t timeout)
{
    return scheduler->io_wait(scheduler, descriptor, events, timeout);
}

void fiber_scheduler_kernel_sleep(struct scheduler *scheduler, int64_t duration)
{
    scheduler->kernel_sleep(scheduler, duration);
}

bool fiber_scheduler_block(struct scheduler *scheduler, int64_t timeout)
{
    fiber_run_finalizers_if_due();
    return scheduler->block(scheduler, timeout);
}

void fiber_scheduler_unblock(struct scheduler *scheduler, struct fiber *fiber)
{
    scheduler->unblock(scheduler, fiber);
}
