#include "keeper.h"

#include "base/message.h"
#include "base/scratch.h"
#include "base/self.h"
#include "enclosure.h"
#include "guard/judge.h"
#include "output.h"
#include "protocol/task.h"
#include "snapshot/vault.h"
#include "watchdog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum state { STATE_IDLE, STATE_STARTING, STATE_RUNNING, STATE_QUITTING };

/* Shared by the runner and the keeper, and out of the target's reach. */
struct keeper {
    pid_t pid;
    volatile enum state state;
    volatile uint64_t run;
    struct keeper_report report;
};

/* The keeper's own. */
struct duty {
    struct keeper *keeper;
    const struct launch *launch;
    const struct confinement *confinement;
    int real_folder; /* the launch's, reachable from inside a view */
    int folder_error;
    struct enclosure enclosure;
    pid_t command;
    pid_t first; /* the process that it last started: a fresh run's, or the warm one */
    int events;  /* a signalfd */
    DIR *tmpdir;
    uint64_t watched_run;
    struct watchdog watchdog;
    struct vault *vault; /* or NULL */
};

void futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* Killing a child makes its children ours, so this repeats until there are none but `spared`,
 * and the templates of `vault`. */
static void end_children(pid_t spared, const struct vault *vault)
{
    for (bool found = true; found;) {
        found = false;
        char list[4096] = "";
        const int fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
        const ssize_t length = read(fd, list, sizeof list - 1);
        close(fd);
        for (int pass = 0; pass < 2 && length > 0; pass++) {
            /* Each ends with a space, so one that the buffer cut short is left for later. */
            for (char *at = list, *end; (end = strchr(at, ' ')); at = end + 1) {
                const pid_t child = (pid_t)strtol(at, NULL, 10);
                if (child != spared && child > 0 && !vault_holds(vault, child))
                    found |=
                        pass == 0 ? kill(child, SIGKILL) == 0 : waitpid(child, NULL, __WALL) > 0;
            }
        }
    }
}

static __attribute__((noreturn)) void quit(const struct duty *duty)
{
    close(duty->launch->command_output); /* so that there is a descriptor to work with */
    close(duty->launch->output);
    end_children(0, NULL);
    confinement_remove_ipc(duty->launch);
    if (fchdir(duty->real_folder) == 0 && chdir("..") == 0) {
        const char *name = strrchr(duty->launch->folder, '/') + 1;
        empty_folder(name);
        rmdir(name);
    }
    _exit(0);
}

/* The signal that came, or 0. */
static int next_event(struct duty *duty)
{
    struct signalfd_siginfo event = {0};
    const bool has_signal = enclosure_serve(&duty->enclosure, duty->events) &&
                            read(duty->events, &event, sizeof event) > 0;
    const int signal = has_signal ? (int)event.ssi_signo : 0;
    if (duty->keeper->state == STATE_QUITTING || (signal == SIGALRM && getppid() != duty->command))
        quit(duty);
    return signal;
}

static pid_t spawn(struct duty *duty, enum role role, const char *program, char *const *argv,
                   char *const *environment, const int streams[3])
{
    sigset_t none;
    sigemptyset(&none);
    /* NOLINTBEGIN(clang-analyzer-*): posix_spawn cannot set the parent-death signal. */
    const pid_t pid = vfork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(streams[fd], fd);
        duty->keeper->report.exec_error =
            enclosure_execute(&duty->enclosure, role, program, argv, environment);
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-*) */
    if (pid < 0)
        duty->keeper->report.exec_error = errno;
    enclosure_adopt(&duty->enclosure, role);
    return pid;
}

/* Runs --setup or --check under the run's time limit, and returns its wait status. */
static int run_command(struct duty *duty, enum role role, const char *script, int input)
{
    const struct launch *launch = duty->launch;
    const pid_t pid =
        spawn(duty, role, "/bin/sh", (char *[]){"sh", "-c", (char *)script, NULL},
              has_copies(duty->confinement->guards) ? launch->detoured : launch->environment,
              (int[]){input, launch->command_output, launch->command_output});
    const uint64_t start = self_elapsed();
    int status = 0;
    while (pid > 0 && waitpid(pid, &status, WNOHANG) == 0) {
        if (launch->shared->isolation.need ||
            (self_elapsed() - start > launch->target->timeout && launch->target->timeout))
            kill(pid, SIGKILL);
        next_event(duty);
    }
    return status;
}

static void clear_tmpdir(struct duty *duty)
{
    size_t entries = 0;
    if (duty->folder_error)
        return;
    if (duty->tmpdir) {
        rewinddir(duty->tmpdir);
        while (entries < 3 && readdir(duty->tmpdir))
            entries++;
        if (entries == 2) /* "." and ".." */
            return;
        closedir(duty->tmpdir);
    }
    empty_folder(duty->launch->tmpdir);
    mkdir(duty->launch->tmpdir, S_IRWXU);
    duty->tmpdir = opendir(duty->launch->tmpdir);
}

static void finish_run(struct duty *duty, int status, bool target_ran)
{
    const struct launch *launch = duty->launch;
    struct keeper_report *report = &duty->keeper->report;
    const pid_t warm = launch->shared->control.warm ? duty->first : 0;
    report->status = status;
    report->timed_out = target_ran && duty->watchdog.timed_out;
    report->slowed = report->timed_out && duty->watchdog.own_age <= launch->target->timeout;
    report->stood_still = report->timed_out && watchdog_stood_still(&duty->watchdog);
    report->warm_lost = !warm;
    for (uint32_t i = 1; target_ran && i < MIN(launch->shared->totals.processes, MAX_PROCESSES);
         i++)
        task_count_free_threads(&launch->shared->processes[i]);
    const bool checks = launch->target->check && target_ran && !report->exec_error &&
                        launch->shared->totals.ending == ENDING_NONE &&
                        !launch->shared->isolation.need;
    const int output = checks ? output_whole(launch) : -1;
    if (output >= 0) {
        lseek(output, 0, SEEK_SET);
        report->check_status = run_command(duty, ROLE_CHECK, launch->target->check, output);
    }
    const bool keeps_snapshot = warm && duty->vault && vault_end_run(duty->vault);
    if (!warm || launch->shared->totals.processes != 1 || launch->target->check)
        end_children(warm, keeps_snapshot ? duty->vault : NULL);
    confinement_remove_ipc(launch);
    if (!keeps_snapshot)
        clear_tmpdir(duty);
    if (warm && !keeps_snapshot && (duty->vault || !enclosure_restore(&duty->enclosure, warm)))
        report->warm_lost = true;
    enum state running = STATE_RUNNING;
    __atomic_compare_exchange_n(&duty->keeper->state, &running, STATE_IDLE, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&launch->shared->control.attention, 1, __ATOMIC_SEQ_CST);
    futex_wake(&launch->shared->control.attention);
}

/* On every core, as it would run by itself. */
static pid_t spawn_plainly(struct duty *duty)
{
    const struct launch *launch = duty->launch;
    cpu_set_t own, all;
    memset(&all, UINT8_MAX, sizeof all);
    sched_getaffinity(0, sizeof own, &own);
    sched_setaffinity(0, sizeof all, &all);
    const pid_t pid = spawn(duty, ROLE_TARGET, launch->program, launch->target->argv,
                            launch->environment, launch->streams);
    sched_setaffinity(0, sizeof own, &own);
    return pid;
}

static pid_t spawn_target(struct duty *duty)
{
    const struct launch *launch = duty->launch;
    const struct host *host = launch->host;
    if (launch->shared->plan.uncontrolled)
        return spawn_plainly(duty);
    return spawn(duty, ROLE_TARGET, host ? host->argv[0] : launch->executed,
                 host ? host->argv : launch->target->argv,
                 host ? host->environment : launch->controlled, launch->streams);
}

static void start_fresh(struct duty *duty)
{
    const struct launch *launch = duty->launch;
    if (duty->first || duty->vault)
        end_children(0, NULL);
    duty->first = 0;
    if (duty->vault) {
        vault_free(g_steal_pointer(&duty->vault));
        clear_tmpdir(duty);
    }
    struct keeper_report *report = &duty->keeper->report;
    if ((report->folder_error = duty->folder_error)) {
        finish_run(duty, 0, false);
        return;
    }
    report->isolation_error = enclosure_renew(&duty->enclosure);
    if (launch->target->setup && !report->isolation_error && !launch->shared->isolation.need)
        report->setup_status = run_command(duty, ROLE_SETUP, launch->target->setup, STDIN_FILENO);
    if (launch->shared->control.snapshot == SNAPSHOT_WANTED)
        duty->vault = vault_new(launch->shared);
    if (launch->shared->isolation.need)
        report->setup_status = 0; /* it was stopped, and has not failed */
    else if (!report->setup_status && !report->isolation_error)
        duty->first = spawn_target(duty);
    if (duty->first <= 0) {
        duty->first = 0;
        finish_run(duty, 0, false);
    }
}

/* The run has stopped for a snapshot. Its first process is then the warm one. */
static void keep_snapshot(struct duty *duty)
{
    struct control *control = &duty->launch->shared->control;
    control->warm = duty->vault && vault_fill(duty->vault, enclosure_add_trees, &duty->enclosure);
    control->snapshot = control->warm ? SNAPSHOT_READY : SNAPSHOT_NONE;
    finish_run(duty, 0, false);
}

static void start_resumed(struct duty *duty)
{
    struct shared *shared = duty->launch->shared;
    if (duty->first && duty->vault && vault_resume(duty->vault))
        return;
    shared->control.warm = false;
    shared->totals.ending = ENDING_ISOLATE;
    finish_run(duty, 0, false);
}

static void reap(struct duty *duty)
{
    const struct control *control = &duty->launch->shared->control;
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        const bool ends_run = pid == duty->first || (control->warm && pid == control->root);
        if (pid == duty->first)
            duty->first = 0;
        if (ends_run && duty->keeper->state == STATE_RUNNING) {
            finish_run(duty, status, true);
            return;
        }
    }
}

static void settle_in(struct duty *duty)
{
    const struct itimerval tick = {{0, WATCHDOG_TICK_MICROSECONDS},
                                   {0, WATCHDOG_TICK_MICROSECONDS}};
    struct rlimit cores;
    getrlimit(RLIMIT_CORE, &cores);
    cores.rlim_cur = 0;
    setrlimit(RLIMIT_CORE, &cores);
    /* A session and a name of its own keep it clear of signals that are meant for the command. */
    setsid();
    prctl(PR_SET_NAME, "run-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    personality((unsigned long)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
    if (!duty->launch->target->free_mode)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !duty->launch->target->own_streams; fd++)
        dup2(null, fd);
    sigset_t events;
    sigemptyset(&events);
    sigaddset(&events, SIGCHLD);
    sigaddset(&events, SIGALRM);
    sigaddset(&events, SIGUSR1);
    duty->events = signalfd(-1, &events, SFD_CLOEXEC);
    setitimer(ITIMER_REAL, &tick, NULL);
    duty->folder_error = launch_make_folder(duty->launch);
    duty->real_folder = duty->folder_error ? -1 : open(duty->launch->folder, O_PATH | O_CLOEXEC);
    if (!duty->folder_error && duty->real_folder < 0) {
        duty->folder_error = errno;
        rmdir(duty->launch->folder);
    }
    clear_tmpdir(duty);
    enclosure_start(&duty->enclosure, duty->launch, duty->confinement);
}

static __attribute__((noreturn)) void serve(struct duty *duty)
{
    struct keeper *keeper = duty->keeper;
    settle_in(duty);
    for (;;) {
        const int event = next_event(duty);
        enum state starting = STATE_STARTING;
        const bool fresh = __atomic_compare_exchange_n(&keeper->state, &starting, STATE_RUNNING,
                                                       false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        const uint32_t *stage = &duty->launch->shared->control.snapshot;
        if (fresh && *stage == SNAPSHOT_RESUMED)
            start_resumed(duty);
        else if (fresh)
            start_fresh(duty);
        else if (keeper->state == STATE_RUNNING &&
                 __atomic_load_n(stage, __ATOMIC_ACQUIRE) == SNAPSHOT_FROZEN)
            keep_snapshot(duty);
        if (duty->watched_run != keeper->run) {
            duty->watched_run = keeper->run;
            duty->watchdog = (struct watchdog){.first = duty->first, .start = self_elapsed()};
        }
        reap(duty);
        if (keeper->state == STATE_RUNNING && duty->launch->shared->isolation.need)
            duty->launch->shared->control.over = true;
        if (event == SIGALRM && keeper->state == STATE_RUNNING &&
            (!duty->first || watchdog_tick(&duty->watchdog, duty->launch))) {
            end_children(duty->launch->shared->control.warm ? duty->first : 0, duty->vault);
            if (!duty->launch->shared->control.warm)
                duty->first = 0;
            finish_run(duty, SIGKILL, true);
        }
    }
}

struct keeper *keeper_new(const struct launch *launch, const struct confinement *confinement,
                          GError **error)
{
    struct keeper *keeper =
        mmap(NULL, sizeof *keeper, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct duty duty = {
        .keeper = keeper, .launch = launch, .confinement = confinement, .command = getpid()};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = keeper == MAP_FAILED ? -1 : fork();
    if (pid == 0)
        serve(&duty);
    const int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid < 0) {
        munmap(keeper, sizeof *keeper);
        fail(error, "cannot start a process (%s); check 'ulimit -a' and free memory",
             g_strerror(cause));
        return NULL;
    }
    keeper->pid = pid;
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    keeper->state = STATE_QUITTING;
    kill(keeper->pid, SIGUSR1);
    kill(keeper->pid, SIGCONT);
    while (waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    munmap(keeper, sizeof *keeper);
}

void keeper_start_run(struct keeper *keeper, bool fresh)
{
    keeper->report = (struct keeper_report){0};
    keeper->run++;
    __atomic_store_n(&keeper->state, fresh ? STATE_STARTING : STATE_RUNNING, __ATOMIC_SEQ_CST);
    if (fresh)
        kill(keeper->pid, SIGUSR1);
}

void keeper_end_run(struct keeper *keeper)
{
    __atomic_store_n(&keeper->state, STATE_IDLE, __ATOMIC_SEQ_CST);
}

const struct keeper_report *keeper_report(const struct keeper *keeper)
{
    return keeper->state == STATE_IDLE ? &keeper->report : NULL;
}

bool keeper_is_alive(const struct keeper *keeper)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)keeper->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !info.si_pid;
}
