/* System V objects do what the kernel's do. */
#include "waits.h"

#include <sys/msg.h>
#include <sys/sem.h>

static void *await_removal(void *id)
{
    FAILS(semop((int)(intptr_t)id, (struct sembuf[]){{0, 0, IPC_NOWAIT}, {1, -1, 0}}, 2), EIDRM);
    return NULL;
}

CASE(a_semaphore_counts_its_waiters)
{
    const int id = semget(IPC_PRIVATE, 2, 0600);
    const pid_t child = start_child(await_removal, (void *)(intptr_t)id);
    while (semctl(id, 1, GETNCNT) != 1)
        usleep(1000);
    CHECK(semctl(id, 0, GETNCNT) == 0 && semctl(id, 1, GETZCNT) == 0);
    CHECK(semctl(id, 0, IPC_RMID) == 0 && reap(child) == 0);
}

CASE(a_queue_keeps_time_by_the_clock)
{
    struct msqid_ds status;
    const int id = msgget(IPC_PRIVATE, 0600);
    const time_t before = time(NULL);
    CHECK(msgsnd(id, (long[2]){1}, 1, 0) == 0 && msgctl(id, IPC_STAT, &status) == 0);
    CHECK(msgctl(id, IPC_RMID, NULL) == 0);
    CHECK(status.msg_stime >= before && status.msg_stime <= time(NULL) && status.msg_rtime == 0);
}

static struct sembuf reused_operation = {.sem_op = -1};

static void *take_semaphore(void *unused)
{
    sleeper = gettid();
    CHECK(semop(ends[0], &reused_operation, 1) == 0);
    return unused;
}

CASE(semop_reads_its_request_once)
{
    ends[0] = semget(IPC_PRIVATE, 1, 0600);
    const pthread_t thread = start_sleeper(take_semaphore);
    reused_operation.sem_op = 1;
    CHECK(semop(ends[0], &reused_operation, 1) == 0);
    join(thread);
    const int value = semctl(ends[0], 0, GETVAL);
    CHECK(semctl(ends[0], 0, IPC_RMID) == 0 && value == 0);
}
