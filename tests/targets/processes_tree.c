/* Starting, waiting for, stopping and sharing things with other processes. */
#include "cases.h"

#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/syscall.h>

static int ends[2];

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    sem_t ready;
    volatile int counter;
} * common;

static void share(void)
{
    common = mmap(NULL, sizeof *common, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t mutex;
    pthread_mutexattr_init(&mutex);
    pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&mutex, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&common->mutex, &mutex);
    pthread_condattr_t condition;
    pthread_condattr_init(&condition);
    pthread_condattr_setpshared(&condition, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&common->condition, &condition);
    sem_init(&common->ready, 1, 0);
}

static void bump(void)
{
    const int before = common->counter;
    sched_yield();
    common->counter = before + 1;
}

static void count_in_two_children(void *(*body)(void *), void *argument)
{
    const pid_t first = start_child(body, argument), second = start_child(body, argument);
    CHECK(reap(first) == 0 && reap(second) == 0 && common->counter == 2);
}

CASE(ways_to_start)
{
    char *const arguments[] = {"sh", "-c", "exit 3", NULL}, line[8] = "";
    pid_t child = 0;
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) == 0);
    CHECK(WEXITSTATUS(reap(child)) == 3);
    CHECK(posix_spawn(&child, "/missing", NULL, NULL, arguments, environ) == ENOENT);
    if ((child = vfork()) == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(4);
    CHECK(WEXITSTATUS(reap(child)) == 4 && WEXITSTATUS(system("exit 5")) == 5);
    FILE *output = popen("echo a | tr a b", "r");
    CHECK(fgets(line, sizeof line, output) && strcmp(line, "b\n") == 0 && pclose(output) == 0);
    FAILS(wait(NULL), ECHILD);
}

static void *sleep_with_nothing(void *unused)
{
    closefrom(0);
    execle("/bin/sleep", "sleep", "1000", NULL, (char *[]){NULL});
    abort();
    return unused;
}

VIRTUAL_CASE(control_survives_an_empty_exec)
{
    const int64_t before = milliseconds(CLOCK_MONOTONIC);
    CHECK(reap(start_child(sleep_with_nothing, NULL)) == 0);
    CHECK(milliseconds(CLOCK_MONOTONIC) - before >= 1000000);
}

VIRTUAL_CASE(second_thread_calls_exec)
{
    start_thread(sleep_with_nothing, NULL);
    pause();
    abort();
}

static void *become_daemon(void *unused)
{
    CHECK(daemon(0, 0) == 0);
    sleep(100);
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

VIRTUAL_CASE(daemonising)
{
    char byte;
    CHECK(pipe(ends) == 0 && reap(start_child(become_daemon, NULL)) == 0 && close(ends[1]) == 0);
    CHECK(read(ends[0], &byte, 1) == 1);
    CHECK(read(ends[0], &byte, 1) == 0);
}

static void *count_and_meet(void *unused)
{
    CHECK(pthread_mutex_lock(&common->mutex) == 0);
    bump();
    pthread_cond_broadcast(&common->condition);
    while (common->counter < 2)
        pthread_cond_wait(&common->condition, &common->mutex);
    pthread_mutex_unlock(&common->mutex);
    return unused;
}

CASE(shared_locks)
{
    share();
    count_in_two_children(count_and_meet, NULL);
}

static void *count_unlocked(void *unused)
{
    common->counter = common->counter + 1;
    return unused;
}

BROKEN_CASE(shared_memory_race)
{
    share();
    count_in_two_children(count_unlocked, NULL);
}

static void *be_killed_holding(void *unused)
{
    pthread_mutex_lock(&common->mutex);
    sem_post(&common->ready);
    usleep(1000);
    raise(SIGKILL);
    return unused;
}

CASE(robust_owner_is_killed)
{
    share();
    const pid_t child = start_child(be_killed_holding, NULL);
    sem_wait(&common->ready);
    CHECK(pthread_mutex_lock(&common->mutex) == EOWNERDEAD && reap(child) == SIGKILL);
}

static void *count_under_file_lock(void *command)
{
    const int fd = open("lock", O_RDWR | O_CREAT, 0600);
    const struct flock whole = {.l_type = F_WRLCK};
    CHECK((command ? fcntl(fd, *(int *)command, &whole) : flock(fd, LOCK_EX)) == 0);
    bump();
    return NULL;
}

CASE(file_locks)
{
    int *const commands[] = {NULL, &(int){F_SETLKW}, &(int){F_OFD_SETLKW}};
    enter_tmpdir();
    for (int i = 0; i < 3; i++) {
        share();
        count_in_two_children(count_under_file_lock, commands[i]);
    }
}

static void *lock_both_bytes(void *first)
{
    const int fd = open("lock", O_RDWR | O_CREAT, 0600);
    struct flock byte = {.l_type = F_WRLCK, .l_start = first != NULL, .l_len = 1};
    CHECK(fcntl(fd, F_SETLKW, &byte) == 0);
    __atomic_add_fetch(&common->counter, 1, __ATOMIC_SEQ_CST);
    while (common->counter < 2)
        usleep(100);
    byte.l_start = !byte.l_start;
    _exit(fcntl(fd, F_SETLKW, &byte) == 0 ? 0 : errno);
}

CASE(record_lock_cycle_is_refused)
{
    enter_tmpdir();
    share();
    const pid_t first = start_child(lock_both_bytes, ""), second = start_child(lock_both_bytes, 0);
    CHECK(WEXITSTATUS(reap(first)) + WEXITSTATUS(reap(second)) == EDEADLK);
}

static void *create_if_missing(void *unused)
{
    if (access("folder", F_OK) != 0)
        CHECK(syscall(SYS_mkdir, "folder", 0700) == 0);
    return unused;
}

BROKEN_CASE(check_then_create)
{
    enter_tmpdir();
    const pid_t child = start_child(create_if_missing, NULL);
    create_if_missing(NULL);
    CHECK(reap(child) == 0);
}

static void *count_under_semaphore(void *id)
{
    CHECK(semop(*(int *)id, &(struct sembuf){0, -1, 0}, 1) == 0);
    bump();
    CHECK(semop(*(int *)id, &(struct sembuf){0, 1, 0}, 1) == 0);
    return NULL;
}

CASE(system_v_semaphore)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    share();
    FAILS(semtimedop(id, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 1000000}), EAGAIN);
    semctl(id, 0, SETVAL, 1);
    count_in_two_children(count_under_semaphore, &id);
    semctl(id, 0, IPC_RMID);
}

static void *send_messages(void *unused)
{
    CHECK(msgsnd(ends[0], (long[]){1, 42}, sizeof(long), 0) == 0);
    CHECK(mq_send(ends[1], "x", 1, 0) == 0);
    return unused;
}

CASE(message_queues)
{
    char name[32], text[8];
    long message[2];
    snprintf(name, sizeof name, "/jostle-test-%d", getpid());
    ends[0] = msgget(IPC_PRIVATE, 0600);
    ends[1] = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){0, 1, sizeof text, 0, {0}});
    CHECK(mq_unlink(name) == 0);
    const struct timespec limit = in_milliseconds(CLOCK_REALTIME, 2);
    FAILS(mq_timedreceive(ends[1], text, sizeof text, NULL, &limit), ETIMEDOUT);
    const pid_t child = start_child(send_messages, NULL);
    CHECK(msgrcv(ends[0], message, sizeof(long), 0, 0) == sizeof(long) && message[1] == 42);
    CHECK(mq_receive(ends[1], text, sizeof text, NULL) == 1 && reap(child) == 0);
    msgctl(ends[0], IPC_RMID, NULL);
}

static void *stop_then_wait(void *unused)
{
    raise(SIGSTOP);
    for (;;)
        pause();
    return unused;
}

CASE(stopping_and_continuing)
{
    const pid_t child = start_child(stop_then_wait, NULL);
    int status = 0;
    for (int i = 0; i < 2; i++) {
        CHECK(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
        kill(child, SIGCONT);
        CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
        kill(child, SIGSTOP);
    }
    kill(child, SIGKILL);
    CHECK(reap(child) == SIGKILL);
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

CASE(group_signal_and_pidfd)
{
    const pid_t first = start_child(wait_for_ever, NULL), second = start_child(wait_for_ever, NULL);
    struct pollfd death = {(int)syscall(SYS_pidfd_open, second, 0), POLLIN, 0};
    CHECK(setpgid(first, first) == 0 && setpgid(second, first) == 0 && kill(-first, SIGTERM) == 0);
    CHECK(poll(&death, 1, -1) == 1 && reap(first) == SIGTERM && reap(second) == SIGTERM);
}

static void *follow_parent(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sem_post(&common->ready);
    return wait_for_ever(unused);
}

static void *leave_orphan(void *unused)
{
    start_child(follow_parent, NULL);
    sem_wait(&common->ready);
    return unused;
}

CASE(orphan_is_signalled_and_adopted)
{
    int status = 0;
    share();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    CHECK(pipe(ends) == 0 && reap(start_child(leave_orphan, NULL)) == 0 && close(ends[1]) == 0);
    CHECK(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 60000) == 1);
    CHECK(wait(&status) > 0 && status == SIGTERM);
}

BROKEN_CASE(parent_waits_before_draining)
{
    FILE *output = popen("head -c 200000 /dev/zero", "r");
    wait(NULL);
    pclose(output);
}
