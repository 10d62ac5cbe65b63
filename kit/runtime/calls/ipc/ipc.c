/* System V semaphores, and both kinds of message queue. */
#include "runtime/base/text.h"
#include "runtime/calls/io/descriptor.h"
#include "runtime/calls/io/retry.h"
#include "runtime/calls/scratch.h"
#include "runtime/calls/side_effects.h"
#include "runtime/calls/stand_in.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/turn.h"

#include <fcntl.h>
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

static const struct timespec at_once;

/* The semaphore that a blocked thread waits for. The kernel knows of no waiter, so GETNCNT and
 * GETZCNT count these. */
struct blocker {
    int32_t set; /* its id plus 1, or 0 */
    uint16_t number;
    bool for_zero;
};

THREAD_STATE(struct blocker, blocker_of);

struct ipc_retry {
    struct retry retry;
    struct thread *thread;
    struct sembuf *copy; /* Linux reads the operations once, so the target may reuse its own */
};

static uint64_t device_of(long number)
{
    if (number == SYS_shmget || number == SYS_shmctl)
        return DEVICE_MEMORY;
    return number == SYS_semget || number == SYS_semop || number == SYS_semtimedop ||
                   number == SYS_semctl
               ? DEVICE_SEMAPHORES
               : DEVICE_MESSAGES;
}

/* An object has three times, which are kept like a file's: two for its uses, and that of its latest
 * change. */
static void stamp(long number, long id, enum file_time which)
{
    known_add(device_of(number), (uint32_t)id)->times[which] = clock_read(CLOCK_REALTIME);
}

/* An object that the run has not made must be shared with the outside. */
static long get_call(struct call *call)
{
    const long *args = call->args;
    const bool is_new =
        (int)args[0] == IPC_PRIVATE || KERNEL(call->number, args[0], 0, 0) == -ENOENT;
    const long id = call_make(call);
    if (id >= 0 && is_new) {
        known_note(device_of(call->number), (uint64_t)id, FACT_MADE);
        stamp(call->number, id, FILE_CHANGED);
    }
    return id;
}

static long open_queue_call(struct call *call)
{
    const long existing = KERNEL(SYS_mq_open, call->args[0], O_RDONLY);
    KERNEL(SYS_close, existing);
    const long fd = call_make(call);
    if (fd >= 0 && existing == -ENOENT) {
        const struct descriptor queue = descriptor_inspect(fd);
        descriptor_note(&queue, FACT_MADE);
    }
    return fd;
}

static struct retry prepare(const struct call *call, long busy, enum interruption interruption)
{
    const struct descriptor object = call->row->descriptor
                                         ? descriptor_inspect(call->args[0])
                                         : (struct descriptor){.device = device_of(call->number),
                                                               .inode = (uint32_t)call->args[0]};
    struct retry retry = {
        .wait = {.deadline = TIME_NEVER,
                 .interruption = interruption,
                 .outside = !descriptor_has(&object, FACT_MADE)},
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
    if (waits && result == retry->busy && !call->row->descriptor &&
        edition_has(SINCE_REAL_TRANSFERS)) {
        /* The kernel serves these strictly in order, across processes, and counts them itself. */
        blocker_of(call->self)->set = 0;
        result =
            stand_in_call(call, &retry->wait,
                          call->number == SYS_semtimedop ? SYS_semop : call->number, call->args);
    } else if (waits && result == retry->busy && edition_has(SINCE_REAL_TRANSFERS)) {
        /* A POSIX queue passes a message to or from a sleeper directly, with no edge for epoll. */
        const long *args = call->args;
        result = stand_in_call(call, &retry->wait, call->number,
                               (const long[6]){args[0], args[1], args[2], args[3]});
        if (result == -EAGAIN && now() >= retry->wait.deadline)
            result = -ETIMEDOUT;
    } else if (waits && result == retry->busy) {
        result = retry_until_done(call, retry);
        if (result == -EINVAL && !call->row->descriptor) /* its id was good a moment ago */
            result = -EIDRM;
    }
    if (result >= 0) {
        if (!call->row->descriptor)
            stamp(call->number, call->args[0],
                  call->number == SYS_msgrcv ? FILE_ACCESSED : FILE_MODIFIED);
        spin_progress(call->self);
        wait_look(call->self, CHANNEL_DESCRIPTORS);
    } else {
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
    }
    return result;
}

/* The first of the operations that cannot be done now, or NULL. */
static const struct sembuf *find_blocker(const long args[6])
{
    const struct sembuf *operations = (const struct sembuf *)args[1];
    for (size_t i = 0; i < (uint32_t)args[2]; i++) {
        const struct sembuf *operation = &operations[i];
        long value = KERNEL(SYS_semctl, args[0], operation->sem_num, GETVAL);
        for (size_t k = 0; k < i; k++)
            value += operations[k].sem_num == operation->sem_num ? operations[k].sem_op : 0;
        if (operation->sem_op ? value + operation->sem_op < 0 : value != 0)
            return operation;
    }
    return NULL;
}

/* Not an error of semop's, and so free to mean "not yet". */
enum { MUST_WAIT = -EINPROGRESS };

static long attempt_semaphores(struct retry *retry)
{
    struct ipc_retry *waiting = (struct ipc_retry *)retry;
    long *args = retry->args;
    const long result = KERNEL(SYS_semtimedop, args[0], args[1], args[2], &at_once);
    const struct sembuf *blocker = result == -EAGAIN ? find_blocker(args) : NULL;
    if (result != -EAGAIN || (blocker && (blocker->sem_flg & IPC_NOWAIT)))
        return result;
    if (blocker)
        *blocker_of(waiting->thread) =
            (struct blocker){(int32_t)args[0] + 1, blocker->sem_num, !blocker->sem_op};
    if (!waiting->copy) {
        waiting->copy =
            scratch_copy((const void *)args[1], (uint32_t)args[2] * sizeof(struct sembuf));
        args[1] = (long)waiting->copy;
    }
    return MUST_WAIT;
}

static long semaphore_call(struct call *call)
{
    const struct timespec *limit =
        call->number == SYS_semtimedop ? (const struct timespec *)call->args[3] : NULL;
    if (limit && (is_wild(limit) || !timespec_is_valid(limit)))
        return call_make(call);

    struct ipc_retry waiting = {prepare(call, MUST_WAIT, INTERRUPT_EVEN_UNHANDLED), call->self,
                                NULL};
    waiting.retry.attempt = attempt_semaphores;
    if (limit)
        waiting.retry.wait.deadline = clock_deadline(CLOCK_MONOTONIC, false, from_timespec(limit));
    const long result = perform(call, &waiting.retry, true);
    blocker_of(call->self)->set = 0;
    scratch_give_back(waiting.copy);
    return result == MUST_WAIT ? -EAGAIN : result;
}

static long count_waiters(const long args[6], bool for_zero)
{
    long count = 0;
    LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE) {
        const struct blocker *blocker = blocker_of(thread);
        count += record_of(thread)->operation == OP_OTHER_WAIT &&
                 blocker->set == (int32_t)args[0] + 1 && blocker->number == (int)args[1] &&
                 blocker->for_zero == for_zero;
    }
    return count;
}

/* A time that the kernel has not set stays 0. */
static void edit_time(const struct call *call, enum file_time which, time_t *real)
{
    const struct known *known = known_find(device_of(call->number), (uint32_t)call->args[0]);
    if (*real && known && known->times[which])
        *real = (time_t)(known->times[which] / SECOND);
}

static long control_call(struct call *call)
{
    const bool semaphores = call->number == SYS_semctl;
    const int command = (int)call->args[semaphores ? 2 : 1];
    void *status = (void *)call->args[semaphores ? 3 : 2];
    const long result = descriptor_changing_call(call);
    if (result < 0)
        return result;
    if (semaphores && (command == GETNCNT || command == GETZCNT))
        return result + count_waiters(call->args, command == GETZCNT);
    if (command == IPC_SET || (semaphores && (command == SETVAL || command == SETALL))) {
        stamp(call->number, call->args[0], FILE_CHANGED);
    } else if (command == IPC_STAT && semaphores) {
        edit_time(call, FILE_MODIFIED, &((struct semid_ds *)status)->sem_otime);
        edit_time(call, FILE_CHANGED, &((struct semid_ds *)status)->sem_ctime);
    } else if (command == IPC_STAT && call->number == SYS_msgctl) {
        edit_time(call, FILE_MODIFIED, &((struct msqid_ds *)status)->msg_stime);
        edit_time(call, FILE_ACCESSED, &((struct msqid_ds *)status)->msg_rtime);
        edit_time(call, FILE_CHANGED, &((struct msqid_ds *)status)->msg_ctime);
    } else if (command == IPC_STAT) {
        edit_time(call, FILE_ACCESSED, &((struct shmid_ds *)status)->shm_atime);
        edit_time(call, FILE_MODIFIED, &((struct shmid_ds *)status)->shm_dtime);
        edit_time(call, FILE_CHANGED, &((struct shmid_ds *)status)->shm_ctime);
    }
    return result;
}

static long message_call(struct call *call)
{
    const bool sending = call->number == SYS_msgsnd;
    const size_t flags = sending ? 3 : 4;
    if (!sending && (call->args[flags] & MSG_COPY))
        return call_make(call);
    struct retry retry = prepare(call, sending ? -EAGAIN : -ENOMSG, INTERRUPT_ALWAYS);
    retry.args[flags] |= IPC_NOWAIT;
    return perform(call, &retry, !(call->args[flags] & IPC_NOWAIT));
}

/* Linux gives a message straight to a blocked receiver, and so sends no notice of it. Once a member
 * has asked for notices, a message that fits here goes the same way. */
enum { LARGEST_HANDED_MESSAGE = 1 << 16 };

struct handed_message {
    uint32_t receiver; /* its index plus 1, until it has taken the message */
    uint32_t size;
    uint32_t priority;
};

static RUN_STATE(struct handed_message, handed);
static RUN_TABLE(char, handed_text, LARGEST_HANDED_MESSAGE);

/* The inode of the queue that it is receiving from, or 0. */
THREAD_STATE(uint64_t, queue_of);

static long attempt_message(struct retry *retry)
{
    const long *args = retry->args;
    if (handed->receiver != ((struct ipc_retry *)retry)->thread->index + 1) {
        const long result = KERNEL(retry->number, args[0], args[1], args[2], args[3], args[4]);
        /* O_NONBLOCK means nothing to a call that is waiting already. */
        return result == -EAGAIN && retry->held ? retry->busy : result;
    }
    handed->receiver = 0;
    if (is_wild((const void *)args[1]) || is_wild_option(args[3]))
        return -EFAULT;
    memcpy((void *)args[1], handed_text, handed->size);
    if (args[3])
        *(unsigned *)args[3] = handed->priority;
    return handed->size;
}

/* False if nobody waits for the message, or the kernel would refuse it. */
static bool hand_over(const struct call *call)
{
    const long *args = call->args;
    struct mq_attr limits = {0};
    if (KERNEL(SYS_mq_getsetattr, args[0], NULL, &limits) != 0 || limits.mq_curmsgs > 0 ||
        (size_t)args[2] > least((size_t)limits.mq_msgsize, LARGEST_HANDED_MESSAGE) ||
        (unsigned)args[3] >= MQ_PRIO_MAX || is_wild((const void *)args[1]) ||
        (KERNEL(SYS_fcntl, args[0], F_GETFL) & O_ACCMODE) == O_RDONLY)
        return false;
    const uint64_t queue = descriptor_inspect(args[0]).inode;
    LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE) {
        if (*queue_of(thread) == queue && record_of(thread)->operation == OP_READ) {
            *handed =
                (struct handed_message){thread->index + 1, (uint32_t)args[2], (uint32_t)args[3]};
            memcpy(handed_text, (const void *)args[1], handed->size);
            wait_look(call->self, CHANNEL_DESCRIPTORS);
            const bool taken = !handed->receiver;
            handed->receiver = 0;
            return taken;
        }
    }
    return false;
}

static long posix_message_call(struct call *call)
{
    const struct timespec *limit = (const struct timespec *)call->args[4];
    if (limit && (is_wild(limit) || !timespec_is_valid(limit)))
        return call_make(call);
    if (call->row->sink && side_effects_send_signals() && hand_over(call))
        return 0;
    struct ipc_retry waiting = {prepare(call, -ETIMEDOUT, INTERRUPT_RESTARTS), call->self, NULL};
    waiting.retry.args[4] = (long)&at_once;
    if (limit)
        waiting.retry.wait.deadline = clock_deadline(CLOCK_REALTIME, true, from_timespec(limit));
    waiting.retry.attempt = attempt_message;
    if (call->row->source)
        *queue_of(call->self) = descriptor_inspect(call->args[0]).inode;
    const long result = perform(call, &waiting.retry, true);
    *queue_of(call->self) = 0;
    return result;
}

SYSCALLS(ipc_calls) = {
    SYSCALL(semget, get_call, OP_NONE, 0, .gets_ipc = true),
    SYSCALL(msgget, get_call, OP_NONE, 0, .gets_ipc = true),
    SYSCALL(shmget, get_call, OP_NONE, 0, .gets_ipc = true),
    SYSCALL(mq_open, open_queue_call, OP_NONE, CALL_MAKES_DESCRIPTOR, .gets_ipc = true),
    SYSCALL(semctl, control_call, OP_OTHER_WAIT, CALL_POINTS),
    SYSCALL(msgctl, control_call, OP_OTHER_WAIT, CALL_POINTS),
    SYSCALL(shmctl, control_call, OP_NONE, 0),
    SYSCALL(semop, semaphore_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(semtimedop, semaphore_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(msgsnd, message_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(msgrcv, message_call, OP_OTHER_WAIT, CALL_POINTS | CALL_WAITS),
    SYSCALL(mq_timedsend, posix_message_call, OP_WRITE, CALL_POINTS | CALL_WAITS, WRITES(0)),
    SYSCALL(mq_timedreceive, posix_message_call, OP_READ, CALL_POINTS | CALL_WAITS, READS(0)),
};
