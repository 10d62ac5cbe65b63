/* Ending, stopping and waiting for threads and processes. */
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct word children[] = {WORD("B", 1), {"C", 2, TOPIC_THIRD_ACTOR, 0}};
static const struct word signals[] = {NAMED(SIGKILL), NAMED(SIGTERM), NAMED(SIGSTOP),
                                      NAMED(SIGSTOP), NAMED(SIGTSTP), NAMED(SIGCONT),
                                      NAMED(SIGCONT), NAMED(SIGCONT)};
static const struct word wait_options[] = {NAMED(0), NAMED(WNOHANG), NAMED(WUNTRACED),
                                           NAMED(WUNTRACED | WCONTINUED)};
static const struct word waitid_options[] = {NAMED(WEXITED), NAMED(WEXITED | WNOWAIT),
                                             NAMED(WSTOPPED), NAMED(WEXITED | WNOHANG)};
static const struct word death_signals[] = {NAMED(SIGUSR1), NAMED(SIGKILL)};

/* An actor's number from 1, or 0. */
static long actor_with_pid(long pid)
{
    for (long i = 0; pid > 0 && i < MAX_ACTORS; i++)
        if (stage->actors[i].pid == pid)
            return i + 1;
    return pid;
}

static long exit_process(const int32_t *a)
{
    (void)a;
    _exit(3);
}

static long exit_thread(const int32_t *a)
{
    (void)a;
    pthread_exit(NULL);
}

static long send_signal(const int32_t *a)
{
    const struct actor *actor = &stage->actors[a[0]];
    const long result = is_ours(actor) ? kill(actor->pid, a[1]) : -1;
    stage_pause(); /* another thread may take the signal, and stop or end this one */
    return result;
}

static long wait_for_any_child(const int32_t *a)
{
    int status = 0;
    const long pid = waitpid(-1, &status, a[0]);
    set_detail(status);
    return actor_with_pid(pid);
}

static long wait_for_child(const int32_t *a)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)stage->actors[a[0]].pid, &info, a[1]))
        return -1;
    set_detail(info.si_code * 100 + info.si_status);
    return actor_with_pid(info.si_pid);
}

static long open_pidfd(const int32_t *a)
{
    const struct actor *actor = &stage->actors[a[0]];
    return is_ours(actor) ? place_descriptor(syscall(SYS_pidfd_open, actor->pid, 0), CHILD) : -1;
}

static long signal_pidfd(const int32_t *a)
{
    return syscall(SYS_pidfd_send_signal, CHILD, a[0], NULL, 0);
}

static long ask_for_death_signal(const int32_t *a)
{
    return prctl(PR_SET_PDEATHSIG, a[0]);
}

/* An actor that has been joined, or is being, can be neither joined nor cancelled. */
static bool claimed[MAX_ACTORS];

static bool is_free_sibling(int32_t actor)
{
    errno = ESRCH;
    return stage->actors[actor].pid == self->pid && !claimed[actor];
}

static long join(const int32_t *a)
{
    if (!is_free_sibling(a[0]))
        return -1;
    claimed[a[0]] = true;
    const struct timespec *limit = absolute_time(CLOCK_REALTIME, a[1]);
    const int error = pthread_timedjoin_np(stage->actors[a[0]].thread, NULL, limit);
    claimed[a[0]] = !error;
    return from_error(error);
}

static long cancel(const int32_t *a)
{
    return is_free_sibling(a[0]) ? from_error(pthread_cancel(stage->actors[a[0]].thread)) : -1;
}

/* The result is the letter that ps would show. */
static long read_state(const int32_t *a)
{
    char path[64], text[64] = "";
    const struct actor *actor = &stage->actors[a[0]];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", actor->pid, actor->tid);
    const int fd = open(path, O_RDONLY);
    if (fd < 0)
        return -1;
    const char *end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return end ? end[2] : 0;
}

#define ACTOR DOMAIN(actor_words)

/* clang-format off */
const struct call life_calls[] = {
    {"exit", exit_process, 2, NEVER_WAITS, TOPIC_LIFE, {{0}}},
    {"pthread-exit", exit_thread, 3, NEVER_WAITS, TOPIC_LIFE, {{0}}},
    {"signal-child", send_signal, 10, NEVER_WAITS, TOPIC_LIFE, {DOMAIN(children), DOMAIN(signals)}},
    {"waitpid", wait_for_any_child, 6, WAITS_FOR_CHILD, TOPIC_LIFE, {DOMAIN(wait_options)}},
    {"waitid", wait_for_child, 4, WAITS_FOR_CHILD, TOPIC_LIFE,
     {DOMAIN(children), DOMAIN(waitid_options)}},
    {"pidfd-open", open_pidfd, 12, NEVER_WAITS, TOPIC_LIFE | TOPIC_POLL, {DOMAIN(children)}},
    {"pidfd-signal", signal_pidfd, 3, NEVER_WAITS, TOPIC_LIFE | TOPIC_POLL, {DOMAIN(signals)}},
    {"death-signal", ask_for_death_signal, 1, NEVER_WAITS, TOPIC_LIFE, {DOMAIN(death_signals)}},
    {"join", join, 3, WAITS_ALONE, TOPIC_LIFE, {ACTOR, DOMAIN(timeout_words)}},
    {"cancel", cancel, 3, NEVER_WAITS, TOPIC_LIFE, {ACTOR}},
    {"state", read_state, 2, NEVER_WAITS, TOPIC_LIFE, {ACTOR}},
    {0},
};
/* clang-format on */
