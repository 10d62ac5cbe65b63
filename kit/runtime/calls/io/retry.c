#include "retry.h"

long retry_once(struct retry *retry)
{
    const long *args = retry->args;
    return retry->result =
               kernel_call(retry->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static bool is_done(struct wait *wait)
{
    struct retry *retry = (struct retry *)wait;
    return retry->result != retry->busy || retry_once(retry) != retry->busy;
}

long retry_until_done(struct call *call, struct retry *retry)
{
    struct wait *wait = &retry->wait;
    wait->step = call->step;
    wait->queue = &world->watching;
    wait->ready = is_done;
    while (!is_done(wait) && now() < wait->deadline) {
        world->any_outside |= wait->outside;
        if (wait_block(call->self, wait) == WAIT_INTERRUPTED)
            return -EINTR;
    }
    return retry->result;
}
