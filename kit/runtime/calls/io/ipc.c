/* System V semaphores, and both kinds of message queue. */
#include "descriptor.h"
#include "retry.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/turn.h"

#include <fcntl.h>
#include <sys/sem.h>

static const struct timespec at_once;

/* A run that has made none of these objects must be sharing them with the outside. */
static long create_call(struct call *call)
{
    const long *args = call->args, result = call_make(call);
    if (result >= 0 && call->number == SYS_mq_open)
        world->made_ipc |= (args[1] & O_CREAT) != 0;
    else if (result >= 0)
        world->made_ipc |=
            (int)args[0] == IPC_PRIVATE || (args[call->number == SYS_semget ? 2 : 1] & IPC_CREAT);
    return result;
}

static struct retry prepare(const struct call *call, long busy, enum interruption interruption)
{
    struct retry retry = {
        .wait = {.deadline = TIME_NEVER, .interruption = interruption, .outside = !world->made_ipc},
        .number = call->number,
        .busy = busy,
    };
    memcpy(retry.args, call->args, sizeof retry.args);
    return retry;
}

static long perform(struct call *call, struct retry *retry, bool waits)
{
    runtime_mask(call->self); /* a pending signal must not fail a call that does not wait */
    long result = retry_once(retry);
    if (waits)
        result = retry_until_done(call, retry);
    if (result >= 0) {
        spin_progress(call->self);
        wait_look(call->self, CHANNEL_DESCRIPTORS);
    } else {
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
    }
    return result;
}

static long semaphore_call(struct call *call)
{
    const struct sembuf *operations = (const struct sembuf *)call->args[1];
    const struct timespec *limit =
        call->number == SYS_semtimedop ? (const struct timespec *)call->args[3] : NULL;
    if (is_wild(operations) || (limit && !timespec_is_valid(limit)))
        return call_make(call);
    struct retry retry = prepare(call, -EAGAIN, INTERRUPT_ALWAYS);
    retry.number = SYS_semtimedop;
    retry.args[3] = (long)&at_once;
    if (limit)
        retry.wait.deadline = clock_deadline(CLOCK_MONOTONIC, false, from_timespec(limit));
    bool waits = false;
    for (size_t i = 0; i < (uint32_t)call->args[2]; i++)
        waits |= operations[i].sem_op <= 0 && !(operations[i].sem_flg & IPC_NOWAIT);
    return perform(call, &retry, waits);
}

static long message_call(struct call *call)
{
    const bool sending = call->number == SYS_msgsnd;
    const size_t flags = sending ? 3 : 4;
    struct retry retry = prepare(call, sending ? -EAGAIN : -ENOMSG, INTERRUPT_ALWAYS);
    retry.args[flags] |= IPC_NOWAIT;
    return perform(call, &retry, !(call->args[flags] & IPC_NOWAIT));
}

static long posix_message_call(struct call *call)
{
    const struct timespec *limit = (const struct timespec *)call->args[4];
    if (limit && !timespec_is_valid(limit))
        return call_make(call);
    struct retry retry = prepare(call, -ETIMEDOUT, INTERRUPT_RESTARTS);
    retry.args[4] = (long)&at_once;
    if (limit)
        retry.wait.deadline = clock_deadline(CLOCK_REALTIME, true, from_timespec(limit));
    return perform(call, &retry, true);
}

SYSCALLS(ipc_calls) = {
    SYSCALL(semget, create_call, OP_NONE, 0, .ipc_flags = ARG(2)),
    SYSCALL(msgget, create_call, OP_NONE, 0, .ipc_flags = ARG(1)),
    PLAIN(shmget, .ipc_flags = ARG(2)),
    SYSCALL(mq_open, create_call, OP_NONE, CALL_MAKES_DESCRIPTOR, .ipc_flags = ARG(1)),
    SYSCALL(semctl, descriptor_changing_call, OP_OTHER_WAIT, CALL_POINTS),
    SYSCALL(msgctl, descriptor_changing_call, OP_OTHER_WAIT, CALL_POINTS),
    SYSCALL(semop, semaphore_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(semtimedop, semaphore_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(msgsnd, message_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(msgrcv, message_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(mq_timedsend, posix_message_call, OP_WRITE, CALL_POINTS | CALL_WAITS, WRITES(0)),
    SYSCALL(mq_timedreceive, posix_message_call, OP_READ, CALL_POINTS | CALL_WAITS, READS(0)),
};
