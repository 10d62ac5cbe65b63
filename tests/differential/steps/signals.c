#include "signals.h"

#include <errno.h>
#include <unistd.h>

enum { QUEUED = 40 }; /* a real-time signal */
enum { IGNORE = -1, DEFAULT = -2, EVERY_SIGNAL = 0 };

static const struct word sent[] = {NAMED(SIGUSR1), NAMED(SIGUSR1),         NAMED(SIGUSR2),
                                   NAMED(SIGUSR2), WORD("queued", QUEUED), NAMED(SIGURG)};
static const struct word handled[] = {NAMED(SIGUSR1),
                                      NAMED(SIGUSR2),
                                      NAMED(SIGURG),
                                      NAMED(SIGPIPE),
                                      {"SIGALRM", SIGALRM, TOPIC_TIMER, 0},
                                      {"SIGCHLD", SIGCHLD, TOPIC_LIFE, 0},
                                      {"SIGCHLD", SIGCHLD, TOPIC_LIFE, 0},
                                      {"SIGCONT", SIGCONT, TOPIC_LIFE, 0}};
static const struct word masked[] = {WORD("all", EVERY_SIGNAL), WORD("all", EVERY_SIGNAL),
                                     NAMED(SIGUSR1), NAMED(SIGUSR2)};
static const struct word actions[] = {WORD("handle", 0),
                                      NAMED(SA_RESTART),
                                      WORD("SA_RESETHAND", (int32_t)SA_RESETHAND),
                                      {"SA_NOCLDSTOP", SA_NOCLDSTOP, TOPIC_LIFE, 0},
                                      WORD("ignore", IGNORE),
                                      WORD("default", DEFAULT)};

static void note_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    /* Linux sends SIGIO for each part of a write, and those may or may not merge. */
    if (!self || (signal == SIGIO && self->outcome.signal == SIGIO))
        return;
    self->outcome.handlers++;
    if (signal > self->outcome.signal) {
        self->outcome.signal = (uint8_t)signal;
        self->outcome.code = info->si_code;
    }
    stage_pause();
}

static long set_action(const int32_t *a)
{
    struct sigaction old, action = {.sa_sigaction = note_signal, .sa_flags = a[1] | SA_SIGINFO};
    sigfillset(&action.sa_mask);
    if (a[1] == IGNORE || a[1] == DEFAULT)
        action = (struct sigaction){.sa_handler = a[1] == IGNORE ? SIG_IGN : SIG_DFL};
    if (sigaction(a[0], &action, &old))
        return -1;
    return old.sa_handler == SIG_DFL ? 0 : old.sa_handler == SIG_IGN ? 1 : 2;
}

void signals_set_up(void)
{
    for (int signal = 1; signal < SIGRTMAX; signal++)
        set_action((const int32_t[]){signal, DEFAULT});
    static const int interrupting[] = {SIGUSR1, SIGPIPE, SIGALRM, SIGIO, QUEUED};
    for (size_t i = 0; i < COUNT_OF(interrupting); i++)
        set_action((const int32_t[]){interrupting[i], 0});
    set_action((const int32_t[]){SIGUSR2, SA_RESTART});
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
}

sigset_t signals_awaited(void)
{
    static const int awaited[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD, SIGURG, SIGIO, QUEUED};
    sigset_t set = {0};
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&set, awaited[i]);
    return set;
}

bool is_ours(const struct actor *actor)
{
    const bool ours = getpgid(actor->pid) == stage->actors[0].pid;
    errno = ESRCH;
    return ours;
}

static long send_to_process(const int32_t *a)
{
    const struct actor *actor = &stage->actors[a[0]];
    return is_ours(actor) ? kill(actor->pid, a[1]) : -1;
}

static long send_to_thread(const int32_t *a)
{
    const struct actor *actor = &stage->actors[a[0]];
    return is_ours(actor) ? tgkill(actor->pid, actor->tid, a[1]) : -1;
}

static long send_with_value(const int32_t *a)
{
    const struct actor *actor = &stage->actors[a[0]];
    return is_ours(actor) ? sigqueue(actor->pid, a[1], (union sigval){0}) : -1;
}

static long send_to_group(const int32_t *a)
{
    return kill(-stage->actors[0].pid, a[0]);
}

static long change_mask(int how, int32_t signal)
{
    sigset_t set = signal == EVERY_SIGNAL ? signals_awaited() : (sigset_t){0};
    if (signal != EVERY_SIGNAL)
        sigaddset(&set, signal);
    return from_error(pthread_sigmask(how, &set, NULL));
}

static long block(const int32_t *a)
{
    return change_mask(SIG_BLOCK, a[0]);
}

static long unblock(const int32_t *a)
{
    /* A signalfd is for signals that are blocked. */
    return program_topics(stage->program) & TOPIC_SIGNALFD ? 0 : change_mask(SIG_UNBLOCK, a[0]);
}

/* The result is the sum of their numbers. */
static long list_pending(const int32_t *a)
{
    (void)a;
    sigset_t set;
    long sum = sigpending(&set);
    for (int signal = 1; signal <= QUEUED; signal++)
        sum += sigismember(&set, signal) == 1 ? signal : 0;
    return sum;
}

static long wait_for_signal(const int32_t *a)
{
    const sigset_t set = signals_awaited();
    siginfo_t info = {0};
    const long result = sigtimedwait(&set, &info, relative_time(a[0]));
    set_detail(info.si_code);
    return result;
}

static long suspend(const int32_t *a)
{
    (void)a;
    return sigsuspend(&(sigset_t){0});
}

static long pause_thread(const int32_t *a)
{
    (void)a;
    return pause();
}

#define TARGET                            \
    {                                     \
        DOMAIN(actor_words), DOMAIN(sent) \
    }

const struct call signal_calls[] = {
    {"kill", send_to_process, 14, NEVER_WAITS, TOPIC_SIGNAL, TARGET},
    {"tgkill", send_to_thread, 14, NEVER_WAITS, TOPIC_SIGNAL, TARGET},
    {"sigqueue", send_with_value, 2, NEVER_WAITS, TOPIC_SIGNAL, TARGET},
    {"kill-group", send_to_group, 2, NEVER_WAITS, TOPIC_SIGNAL, {DOMAIN(sent)}},
    {"sigaction", set_action, 5, NEVER_WAITS, TOPIC_SIGNAL, {DOMAIN(handled), DOMAIN(actions)}},
    {"block", block, 10, NEVER_WAITS, TOPIC_SIGNAL, {DOMAIN(masked)}},
    {"unblock", unblock, 4, NEVER_WAITS, TOPIC_SIGNAL, {DOMAIN(masked)}},
    {"sigpending", list_pending, 2, NEVER_WAITS, TOPIC_SIGNAL, {{0}}},
    {"sigtimedwait", wait_for_signal, 5, WAITS_FOR_SIGNAL, TOPIC_SIGNAL, {DOMAIN(timeout_words)}},
    {"sigsuspend", suspend, 2, WAITS_ALONE, TOPIC_SIGNAL, {{0}}},
    {"pause", pause_thread, 1, WAITS_ALONE, TOPIC_SIGNAL, {{0}}},
    {0},
};
