/* Everything, apart from the plan, that decides what a run does. A finding stores it. */
#ifndef JOSTLE_TARGET_H
#define JOSTLE_TARGET_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* One injector that is on. Its position is its index, as in ASPECT_INJECTOR + index. */
struct injector_use {
    char *name;
    char *plugin;  /* absolute path of its shared object, or NULL for a built-in one */
    char *options; /* "KEY=VALUE,...", perhaps empty */
    bool by_name;  /* the user asked for it, so it must have a chance to fire */
};

enum isolation {
    ISOLATION_ON_DEMAND, /* none until a run is about to touch the real world */
    ISOLATION_NEVER,
    ISOLATION_OR_ERROR /* the same, but a run that would reach any server is an error; not stored */
};

/* Owns all that it points to. Read-only once a runner has it. */
struct target {
    GStrv argv;
    GStrv environment;
    char *directory;
    char *test;    /* the one test of a suite that it runs, as its runner names it; or NULL */
    GBytes *input; /* standard input, or NULL for /dev/null */
    /* Input may yet come down a pipe: a run that reads any gives ERROR_NEEDS_INPUT. Not stored. */
    bool input_pending;
    bool own_streams;  /* it gets the command's standard streams, uncaptured. Not stored. */
    GArray *injectors; /* of struct injector_use */
    bool free_mode;
    bool leaks;       /* memory that is unreachable when a program exits is a failure */
    bool clients;     /* clients from outside will connect, so a listening socket is no deadlock */
    uint32_t edition; /* see protocol/edition.h */
    enum isolation isolation;
    uint32_t cpus;
    uint64_t timeout;     /* real nanoseconds for one run */
    uint64_t random_seed; /* of the bytes that the target takes for random */
    int64_t realtime;     /* CLOCK_REALTIME when a run starts, in nanoseconds */
    char *setup;          /* shell commands, or NULL */
    char *check;
    char *fail_on_output; /* a regular expression, or NULL */
    GArray *ok_exits;     /* of int */
};

/* With the defaults, no command and no injector. */
struct target *target_new(void);

/* The same target in all but its command. */
struct target *target_copy(const struct target *target, const char *const *command);

void target_free(struct target *target);
void target_add_injector(struct target *target, const char *name, const char *plugin,
                         const char *options, bool by_name);

/* The injector that runs chosen tests inside a Python or Ruby test runner. */
#define DRIVER_INJECTOR "suite"
bool target_has_driver(const struct target *target);

#endif
