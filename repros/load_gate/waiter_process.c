#include "waiter_process.h"

#include "process_table.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

struct waiter_process {
    struct gate_world world; /* first, so that each operation can find its waiter */
    struct waiter_settings settings;
    struct waiter self;
    pid_t pid, mark, command;
    int mark_lifeline; /* the mark lives until this closes, so it cannot outlive its waiter */
};

void sleep_nanoseconds(int64_t duration)
{
    const int64_t end = monotonic_nanoseconds() + duration;
    const struct timespec deadline = {end / NANOSECONDS_PER_SECOND, end % NANOSECONDS_PER_SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        ;
}

static struct waiter_process *waiter_of(struct gate_world *world)
{
    return (struct waiter_process *)world;
}

static int64_t now(struct gate_world *world)
{
    return process_table_uptime() * waiter_of(world)->settings.speed;
}

static void sleep_for(struct gate_world *world, int64_t duration)
{
    sleep_nanoseconds(duration / waiter_of(world)->settings.speed);
}

static int64_t draw_jitter(struct gate_world *world)
{
    struct waiter_settings *settings = &waiter_of(world)->settings;
    if (settings->first_recheck == 0) {
        const int64_t range = (GATE_MOST_JITTER - GATE_LEAST_JITTER) / NANOSECONDS_PER_MILLISECOND;
        return GATE_LEAST_JITTER + rand_r(&settings->seed) % range * NANOSECONDS_PER_MILLISECOND;
    }
    const int64_t jitter = (settings->first_recheck - monotonic_nanoseconds()) * settings->speed;
    settings->first_recheck = 0;
    return jitter > GATE_LEAST_JITTER ? jitter : GATE_LEAST_JITTER;
}

static struct waiter describe(const struct waiter_settings *settings, const struct process *process)
{
    return (struct waiter){.pid = (uint32_t)(process->pid - settings->last_pid_before_wrap - 1),
                           .started = process->started * settings->speed};
}

static struct waiter describe_rival(const struct waiter_settings *settings,
                                    const struct process *process)
{
    struct waiter rival = describe(settings, process);
    const struct process_list children = process_table_children(process->pid);
    for (size_t index = 0; index < children.count; index++) {
        const int64_t started = children.items[index].started * settings->speed;
        if (!rival.marked || started < rival.opened)
            rival.opened = started;
        rival.marked = true;
    }
    free(children.items);
    return rival;
}

/* A waiter's children bear its name until they exec, and are not waiters. */
static bool is_waiter(const struct process *process, struct process_list table, const char *name)
{
    if (strcmp(process->name, name) != 0)
        return false;
    for (size_t index = 0; index < table.count; index++) {
        if (table.items[index].pid == process->parent)
            return strcmp(table.items[index].name, name) != 0;
    }
    return true;
}

static struct view look(struct gate_world *world)
{
    const struct waiter_process *waiter = waiter_of(world);
    const struct waiter_settings *settings = &waiter->settings;
    const struct process_list table =
        settings->parent ? process_table_children(settings->parent) : process_table_all();
    struct view view = {.self = waiter->self, .rivals = allocate(table.count, sizeof *view.rivals)};
    for (size_t index = 0; index < table.count; index++) {
        const struct process *process = &table.items[index];
        if (process->pid == waiter->pid || !is_waiter(process, table, settings->name))
            continue;
        const struct waiter rival = describe_rival(settings, process);
        if (!process->ended)
            view.rivals[view.rival_count++] = rival;
    }
    free(table.items);
    return view;
}

static void start_mark(struct gate_world *world)
{
    struct waiter_process *waiter = waiter_of(world);
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        die("cannot create a pipe");
    waiter->mark = start_child();
    if (waiter->mark == 0) {
        char byte;
        close(lifeline[1]);
        _exit(read_fully(lifeline[0], &byte, 1) < 0);
    }
    close(lifeline[0]);
    waiter->mark_lifeline = lifeline[1];
}

static void stop_mark(struct gate_world *world)
{
    close(waiter_of(world)->mark_lifeline);
    await_child(waiter_of(world)->mark);
}

static void start_command(struct gate_world *world)
{
    struct waiter_process *waiter = waiter_of(world);
    waiter->command = start_child();
    if (waiter->command == 0) {
        close(waiter->mark_lifeline);
        _exit(waiter->settings.command(waiter->settings.argument));
    }
}

static int await_command(struct gate_world *world)
{
    return await_child(waiter_of(world)->command);
}

int waiter_process_run(const struct waiter_settings *settings)
{
    struct process self;
    if (access("/proc/thread-self/children", R_OK) != 0 || !process_table_find(getpid(), &self))
        errx(EXIT_FAILURE, "/proc does not list this process's children; mount /proc, on a kernel "
                           "built with CONFIG_PROC_CHILDREN");
    if (prctl(PR_SET_NAME, settings->name) != 0)
        die("cannot name the waiter");
    struct waiter_process waiter = {
        .world = {now, sleep_for, draw_jitter, look, start_mark, stop_mark, start_command,
                  await_command},
        .settings = *settings,
        .self = describe(settings, &self),
        .pid = self.pid,
    };
    return gate_run(&waiter.world, settings->variant);
}
