/* With a command, this is the gate itself. Without one, it tries the gate on two waiters. */
#include "process_table.h"
#include "trial.h"
#include "waiter_process.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 127 };

static const char usage[] =
    "usage: load-gate [--variant buggy|half-fixed|fixed] [--speed N]\n"
    "       load-gate [--variant buggy|half-fixed|fixed] [--speed N] [--name NAME] -- COMMAND...";

static int execute(void *argument)
{
    char **command = argument;
    execvp(command[0], command);
    warn("cannot run %s", command[0]);
    return EXIT_CANNOT_RUN;
}

/* Returns the words after "--", or NULL, and leaves only the options in *ARGC. */
static char **split_off_command(int *argc, char **argv)
{
    for (int index = 1; index < *argc; index++) {
        if (strcmp(argv[index], "--") != 0)
            continue;
        if (index + 1 == *argc)
            usage_error("nothing follows '--'; give a command, or leave it out for a trial");
        *argc = index;
        return &argv[index + 1];
    }
    return NULL;
}

static struct waiter_settings parse_settings(int argc, char **argv, char name[PROCESS_NAME_SIZE])
{
    static const struct option options[] = {{"variant", required_argument, NULL, 'v'},
                                            {"speed", required_argument, NULL, 's'},
                                            {"name", required_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct waiter_settings settings = {.variant = VARIANT_BUGGY, .speed = 1, .name = name};
    settings.command = execute;
    settings.argument = split_off_command(&argc, argv);
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'v')
            settings.variant = parse_variant(optarg);
        else if (option == 's')
            settings.speed = (int64_t)parse_number("--speed", optarg, 1, 100);
        else if (snprintf(name, PROCESS_NAME_SIZE, "gate:%s", optarg) >= PROCESS_NAME_SIZE)
            usage_error("the name '%s' is too long; use at most 10 bytes", optarg);
    }
    return settings;
}

int main(int argc, char **argv)
{
    char name[PROCESS_NAME_SIZE] = "gate:default";
    struct waiter_settings settings = parse_settings(argc, argv, name);
    if (settings.argument) {
        settings.seed = (unsigned)monotonic_nanoseconds();
        return waiter_process_run(&settings);
    }
    const char *fault = trial_run(settings.variant, settings.speed);
    if (fault)
        errx(EXIT_FAILURE, "%s", fault);
    puts("both commands ran, one after the other");
    return EXIT_SUCCESS;
}
