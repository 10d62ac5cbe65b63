#include "interpreter.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * 1024 };

static void take_step(void)
{
    const struct step *step = &stage->program->steps[self->outcome.step];
    const long result = call_at(step->call)->make(step->arguments);
    self->outcome.result = (int32_t)(result < 0 ? -errno : result);
    __atomic_store_n(&self->outcome.state, ACTOR_RETURNED, __ATOMIC_RELEASE);
    if (stage->last_row >= 0)
        pwrite(traces_file, &self->outcome, sizeof self->outcome,
               stage->last_row + (off_t)offsetof(struct row, actors[self - stage->actors]));
}

static __attribute__((noreturn)) void *act(void *actor)
{
    static const int policies[URGENCIES] = {SCHED_OTHER, SCHED_BATCH, SCHED_IDLE};
    self = actor;
    self->pid = getpid();
    self->tid = gettid();
    self->thread = pthread_self();
    const uint8_t urgency = stage->program->urgency[self - stage->actors];
    if (urgency != URGENCY_NORMAL)
        require(sched_setscheduler(0, policies[urgency], &(struct sched_param){0}), "hold back");
    if (__atomic_add_fetch(&stage->ready, 1, __ATOMIC_SEQ_CST) == stage->program->actor_count)
        syscall(SYS_futex, &stage->ready, FUTEX_WAKE, 1);
    for (;;) {
        const uint32_t orders = __atomic_load_n(&self->orders, __ATOMIC_SEQ_CST);
        /* The director counts it as absent until it has taken the step. */
        if (__atomic_compare_exchange_n(&self->outcome.state, &(uint8_t){ACTOR_ABSENT},
                                        ACTOR_BLOCKED, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            take_step();
        else
            syscall(SYS_futex, &self->orders, FUTEX_WAIT, orders, NULL);
    }
}

static __attribute__((noreturn)) void become_process(size_t first)
{
    const struct program *program = stage->program;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (size_t i = first + 1;
         i < program->actor_count && program->process[i] == program->process[first]; i++) {
        pthread_t thread;
        require(from_error(pthread_create(&thread, &attributes, act, &stage->actors[i])),
                "start a thread");
    }
    act(&stage->actors[first]);
}

/* The terminal's signals do not reach the actors' group. */
static void take_actors_along(int signal)
{
    if (stage && stage->actors[0].pid > 0)
        kill(-stage->actors[0].pid, SIGKILL);
    _exit(128 + signal);
}

static void handle_ending(void (*handler)(int))
{
    signal(SIGINT, handler);
    signal(SIGTERM, handler);
}

void actors_start(void)
{
    const struct program *program = stage->program;
    const pid_t first = (pid_t)require(fork(), "fork");
    handle_ending(first ? take_actors_along : SIG_DFL);
    if (first == 0) {
        require(setpgid(0, 0), "make a process group");
        stage_open_descriptors();
        for (size_t i = 1; i < program->actor_count; i++)
            if (program->process[i] != program->process[i - 1] && require(fork(), "fork") == 0)
                become_process(i);
        become_process(0);
    }
    for (uint32_t ready;
         (ready = __atomic_load_n(&stage->ready, __ATOMIC_SEQ_CST)) < program->actor_count;) {
        syscall(SYS_futex, &stage->ready, FUTEX_WAIT, ready, &(struct timespec){.tv_sec = 1});
        if (stage->ready < program->actor_count && waitpid(first, NULL, WNOHANG) == first)
            _exit(2); /* it has said why */
    }
}

void actors_kill(void)
{
    const pid_t group = stage->actors[0].pid;
    kill(-group, SIGKILL);
    while (waitpid(-group, NULL, 0) > 0)
        continue;
}
