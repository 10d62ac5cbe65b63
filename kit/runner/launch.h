/* All that a keeper needs to start the target: made once for a runner, before its keeper forks. */
#ifndef JOSTLE_LAUNCH_H
#define JOSTLE_LAUNCH_H

#include "protocol/shared.h"
#include "record/target.h"

#include <jostle.h>

/* A program that is started in the target's place, and starts the target itself; see hosted.h. */
struct host {
    GStrv argv;
    GStrv environment;
    char *folder;     /* stays real when runs are isolated, or NULL */
    uint64_t timeout; /* in place of the target's */
    bool is_attended; /* someone is looking at the target, so it is not killed for being late */
};

/* Owns all that it points to, but for the target and the host. */
struct launch {
    const struct target *target;
    const struct host *host; /* usually NULL */
    struct shared *shared;
    char *program;  /* the target's path */
    char *executed; /* the same, or STARTER_PROGRAM if it must be entered */
    bool is_entered;
    char *folder;       /* private; it exists only while a keeper does */
    GPtrArray *links;   /* in it, each after the path that it leads to */
    char *tmpdir;       /* in the folder; emptied after each run */
    GStrv environment;  /* the target's own with its TMPDIR, for --setup and --check */
    GStrv controlled;   /* the same with the library, */
    GStrv detoured;     /* and with that of on_demand/detour.h */
    int input;          /* descriptors: standard input, */
    int output;         /* standard output and error together, */
    int command_output; /* and those of --setup and --check */
    int overflow;       /* see output.h; -1 unless a check reads the output */
    int streams[3];     /* what the target gets as its standard streams; not owned */
    const struct jostle_injector *injectors[MAX_INJECTORS];
    GArray *failures; /* of struct failure: those of the latest run's result */
};

/* Checks that the target can be controlled. */
struct launch *launch_new(const struct target *target, GError **error);
void launch_free(struct launch *launch);

/* For a keeper, which is what removes it again however the command ends. 0, or an errno value. */
int launch_make_folder(const struct launch *launch);

#endif
