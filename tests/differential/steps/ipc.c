/* A System V set of two semaphores, and a queue of each kind that holds two messages. */
#include "stage.h"

#include <mqueue.h>
#include <signal.h>
#include <sys/msg.h>
#include <sys/sem.h>

enum { MESSAGE_SIZE = 8 };

static const struct word changes[] = {NAMED(1),  NAMED(1),  NAMED(2), NAMED(-1),
                                      NAMED(-1), NAMED(-2), NAMED(0)};
static const struct word semaphore_flags[] = {NAMED(0), NAMED(0), NAMED(0), NAMED(SEM_UNDO),
                                              NAMED(IPC_NOWAIT)};
static const struct word queries[] = {NAMED(GETVAL), NAMED(GETNCNT), NAMED(GETZCNT)};
static const struct word values[] = {NAMED(0), NAMED(1)};
static const struct word sent_types[] = {NAMED(1), NAMED(2)};
static const struct word wanted_types[] = {NAMED(0), NAMED(0), NAMED(1), NAMED(2)};
static const struct word message_flags[] = {NAMED(0), NAMED(0), NAMED(0), NAMED(IPC_NOWAIT)};

static long change_semaphore(const int32_t *a)
{
    struct sembuf change = {.sem_op = (short)a[0], .sem_flg = (short)a[1]};
    return semtimedop(stage->semaphore_set, &change, 1, relative_time(a[2]));
}

/* Moves one from a semaphore to the other. */
static long move_between_semaphores(const int32_t *a)
{
    struct sembuf both[] = {{.sem_num = (unsigned short)a[0], .sem_op = -1},
                            {.sem_num = !a[0], .sem_op = 1, .sem_flg = IPC_NOWAIT}};
    return semop(stage->semaphore_set, both, COUNT_OF(both));
}

static long query_semaphore(const int32_t *a)
{
    return semctl(stage->semaphore_set, 0, a[0]);
}

static long set_semaphore(const int32_t *a)
{
    return semctl(stage->semaphore_set, 0, SETVAL, a[0]);
}

static long remove_semaphores(const int32_t *a)
{
    (void)a;
    return semctl(stage->semaphore_set, 0, IPC_RMID);
}

struct message {
    long type;
    char text[MESSAGE_SIZE];
};

static long send_message(const int32_t *a)
{
    const struct message message = {a[0], {(char)self->outcome.step}};
    return msgsnd(stage->message_queue, &message, MESSAGE_SIZE, a[1]);
}

static long receive_message(const int32_t *a)
{
    struct message message = {0};
    const long result = msgrcv(stage->message_queue, &message, MESSAGE_SIZE, a[0], a[1]);
    set_detail(message.type * 100 + message.text[0]);
    return result;
}

static long remove_queue(const int32_t *a)
{
    (void)a;
    return msgctl(stage->message_queue, IPC_RMID, NULL);
}

static long send_posix_message(const int32_t *a)
{
    return mq_timedsend(QUEUE, bytes_to_send(MESSAGE_SIZE), MESSAGE_SIZE, (unsigned)a[0],
                        absolute_time(CLOCK_REALTIME, a[1]));
}

static long receive_posix_message(const int32_t *a)
{
    return note_received(mq_timedreceive(QUEUE, receiving_buffer(), MESSAGE_SIZE, NULL,
                                         absolute_time(CLOCK_REALTIME, a[0])),
                         MESSAGE_SIZE);
}

static long ask_for_notice(const int32_t *a)
{
    (void)a;
    return mq_notify(QUEUE,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1});
}

#define TIMEOUT DOMAIN(timeout_words)

/* clang-format off */
const struct call ipc_calls[] = {
    {"semop", change_semaphore, 40, WAITS_FOR_LOCK, TOPIC_SEMAPHORE_SET,
     {DOMAIN(changes), DOMAIN(semaphore_flags), TIMEOUT}},
    {"semop-move", move_between_semaphores, 5, WAITS_FOR_LOCK, TOPIC_SEMAPHORE_SET,
     {DOMAIN(values)}},
    {"sem-query", query_semaphore, 5, NEVER_WAITS, TOPIC_SEMAPHORE_SET, {DOMAIN(queries)}},
    {"sem-set", set_semaphore, 5, NEVER_WAITS, TOPIC_SEMAPHORE_SET, {DOMAIN(values)}},
    {"sem-remove", remove_semaphores, 1, NEVER_WAITS, TOPIC_SEMAPHORE_SET, {{0}}},
    {"msgsnd", send_message, 24, WAITS_FOR_ROOM, TOPIC_MESSAGE_QUEUE,
     {DOMAIN(sent_types), DOMAIN(message_flags)}},
    {"msgrcv", receive_message, 24, WAITS_FOR_INPUT, TOPIC_MESSAGE_QUEUE,
     {DOMAIN(wanted_types), DOMAIN(message_flags)}},
    {"msg-remove", remove_queue, 1, NEVER_WAITS, TOPIC_MESSAGE_QUEUE, {{0}}},
    {"mq-send", send_posix_message, 24, WAITS_FOR_ROOM, TOPIC_POSIX_QUEUE,
     {DOMAIN(values), TIMEOUT}},
    {"mq-receive", receive_posix_message, 24, WAITS_FOR_INPUT, TOPIC_POSIX_QUEUE, {TIMEOUT}},
    {"mq-notify", ask_for_notice, 5, NEVER_WAITS, TOPIC_POSIX_QUEUE, {{0}}},
    {0},
};
/* clang-format on */
