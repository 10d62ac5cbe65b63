#include "retry.h"

long retry_once(struct retry *retry)
{
    long *args = retry->args;
    if (retry->held)
        args[retry->descriptor - 1] = held_descriptor(retry->held, retry->fd);
    retry->result = retry->attempt ? retry->attempt(retry)
                                   : kernel_call(retry->number, args[0], args[1], args[2], args[3],
                                                 args[4], args[5]);
    return retry->result;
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
    retry->descriptor = call->row->descriptor;
    retry->fd = (int)argument_value(retry->args, retry->descriptor, -1);
    while (!is_done(wait) && now() < wait->deadline) {
        world->any_outside |= wait->outside;
        retry->held = retry->descriptor ? held_take(call, NULL) : NULL;
        const enum wait_outcome outcome = wait_block(call->self, wait);
        if (outcome == WAIT_INTERRUPTED)
            return -EINTR;
        if (outcome == WAIT_SIGNALLED && retry->held)
            return CALL_RESTART;
    }
    return retry->result;
}
