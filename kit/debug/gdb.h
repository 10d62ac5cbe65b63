/* Takes the user into gdb, at a finding's failure or at its intervention `stop`, counted from 1.
 * Each call returns when gdb ends, and is false if it could not start or failed. `extra` holds
 * further arguments for gdb, or is NULL. `folder` is private scratch space. For the main thread. */
#ifndef JOSTLE_GDB_H
#define JOSTLE_GDB_H

#include "recording.h"

struct gdb_request {
    unsigned stop;
    bool at_exit; /* the failure is only judged as the run ends */
    char *const *extra;
    const char *folder;
};

/* The first line of gdb's version, which the caller frees; NULL if gdb is missing or unfit. */
char *gdb_probe(GError **error);

/* Whether a debugger that this process starts may attach to the target. */
bool gdb_check_ptrace(GError **error);

/* Runs the target again. */
bool gdb_debug_live(const struct finding *finding, const struct gdb_request *request,
                    GError **error);

/* Replays the recording whose files are in `recorded`. */
bool gdb_debug_recording(const struct rr *rr, const struct recording *recording,
                         const char *recorded, const struct gdb_request *request, GError **error);

#endif
