/* For twins.c: what ends its waits, and what only looks as if it would. */
#ifndef JOSTLE_TEST_TWIN_WAKEUPS_H
#define JOSTLE_TEST_TWIN_WAKEUPS_H

#include "twin_setups.h"

/* Near misses */

static void close_number(void)
{
    must(close(number));
}

static void change_word(void)
{
    word = 1;
    must(syscall(SYS_futex, &word, FUTEX_WAKE, 1)); /* which is not the private futex */
}

static void send_ignored(void)
{
    must(-pthread_kill(waiter, SIGURG));
}

static void post_other(void)
{
    must(semop(id, &(struct sembuf){1, 1, 0}, 1));
}

static void send_other_type(void)
{
    must(msgsnd(id, (long[2]){2}, 1, 0));
}

/* Wakeups */

static void put(void)
{
    must(write(to, "1234567\n", 8));
}

static void drain(void)
{
    must(fcntl(to, F_SETFL, O_NONBLOCK));
    while (read(to, buffer, sizeof buffer) > 0)
        continue;
}

static void take_connection(void)
{
    must(accept(to, NULL, NULL));
}

static void arm_timer(void)
{
    must(timerfd_settime(from, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
}

static void open_other_end(void)
{
    must(open(path, O_RDWR));
}

static void unlock_file(void)
{
    must(close(to));
}

static void send_signal(void)
{
    must(-pthread_kill(waiter, SIGUSR1));
}

static void post(void)
{
    must(semop(id, &(struct sembuf){0, 1, 0}, 1));
}

static void send_letter(void)
{
    must(msgsnd(id, letter, 1, 0));
}

static void take_letter(void)
{
    must(msgrcv(id, buffer, 1, 0, 0));
}

static void send_posix(void)
{
    must(mq_send(to, "", 1, 0));
}

static void take_posix(void)
{
    must(mq_receive(to, buffer, 1, NULL));
}

static void wake_word(void)
{
    must(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
}

static void unlock(void)
{
    must(syscall(SYS_futex, &lock, FUTEX_UNLOCK_PI_PRIVATE));
}

static void requeue(void)
{
    must(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 0, &lock, 0));
}

#endif
