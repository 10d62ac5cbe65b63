/*
 * The pair is the one that queueing does not order. The second waiter starts later by more than
 * the tolerance, yet has the lower pid, as when pids wrap between the two. Their first jitters end
 * together. Nothing else is arranged.
 */
#include "trial.h"

#include "waiter_process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECOND_ARRIVAL (5 * NANOSECONDS_PER_SECOND)
#define FIRST_RECHECK (25 * NANOSECONDS_PER_SECOND)
#define COMMAND_DURATION (40 * NANOSECONDS_PER_SECOND)

struct heavy_command {
    int log;
    int64_t duration;
};

static int run_heavy_command(void *argument)
{
    const struct heavy_command *command = argument;
    if (!write_fully(command->log, "+", 1))
        return EXIT_FAILURE;
    sleep_nanoseconds(command->duration);
    return write_fully(command->log, "-", 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static pid_t start_waiter(struct waiter_settings settings)
{
    const pid_t child = start_child();
    if (child != 0)
        return child;
    if (settings.last_pid_before_wrap == 0)
        settings.last_pid_before_wrap = getpid();
    _exit(waiter_process_run(&settings));
}

const char *trial_fault(const char *log)
{
    if (strstr(log, "++"))
        return "two commands ran at the same time";
    return strcmp(log, "+-+-") == 0 ? NULL : "a command did not run to its end";
}

const char *trial_run(enum variant variant, int64_t speed)
{
    int log_pipe[2];
    if (pipe2(log_pipe, O_CLOEXEC) != 0)
        die("cannot create a pipe");
    struct heavy_command command = {.log = log_pipe[1], .duration = COMMAND_DURATION / speed};
    struct waiter_settings settings = {
        .variant = variant,
        .speed = speed,
        .name = "gate-trial",
        .parent = getpid(),
        .first_recheck = monotonic_nanoseconds() + FIRST_RECHECK / speed,
        .seed = 1,
        .command = run_heavy_command,
        .argument = &command,
    };
    const pid_t first = start_waiter(settings);
    sleep_nanoseconds(SECOND_ARRIVAL / speed);
    settings.last_pid_before_wrap = first;
    settings.seed = 2;
    const pid_t second = start_waiter(settings);
    close(log_pipe[1]);

    char log[16] = "";
    if (read_fully(log_pipe[0], log, sizeof log - 1) < 0)
        die("cannot read the commands' log");
    close(log_pipe[0]);
    const int first_status = await_child(first);
    const int second_status = await_child(second);
    return first_status != 0 || second_status != 0 ? "a waiter failed" : trial_fault(log);
}
