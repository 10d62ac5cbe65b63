/* Replays a finding under a host: rr, or a starter that waits for gdb. The run is otherwise an
 * ordinary one, with the runner's set-up, isolation and verdict. For one thread at a time. */
#ifndef JOSTLE_HOSTED_H
#define JOSTLE_HOSTED_H

#include "replay/replay.h"
#include "runner/launch.h"

#define MOVED_CODE_FILE "moved-code.bin"

struct hosted {
    const struct finding *finding; /* borrowed */
    struct replay *replay;
    struct runner *runner;
    struct launch *launch; /* the runner's */
    struct host host;
    const struct run_result *result; /* of the latest run */
    struct shared *segment;          /* the launch's own, while it uses a file instead; else NULL */
    struct forwarding *forwarding;
    uint32_t usual_fired;
    uint64_t usual_time; /* of the run with no host, in nanoseconds */
};

typedef struct hosted hosted_t; /* for g_autoptr */

/* Rehearses the finding with no host, so that every patch is ready and the command need not write
 * to shared memory during a hosted run. NULL, and why, if it does not fail in the saved way.
 * `environment` is as for replay_new. */
struct hosted *hosted_new(const struct finding *finding, char *const *environment, GError **error);
void hosted_free(struct hosted *hosted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hosted_t, hosted_free)

/* Whether the failure is a leak. No hosted run checks for those. */
bool hosted_is_leak(const struct finding *finding);

/* Later runs are recorded: `words` go before the command, and may write in `folder`. */
bool hosted_use_recorder(struct hosted *hosted, char *const *words, const char *folder,
                         GError **error);

/* Later runs wait for a debugger on the socket `channel`, as kit/debug/start.h describes. */
void hosted_use_debugger(struct hosted *hosted, int channel);

/* As runner_run. */
const struct run_result *hosted_run(struct hosted *hosted, GError **error);

/* The index of the latest run's process in which intervention `stop`, counted from 1, took effect,
 * or for 0 in which the failure showed. */
uint32_t hosted_process(const struct hosted *hosted, unsigned stop);

/* Writes MOVED_CODE_FILE, which tells where the latest run had instructions moved to trampolines.
 * For each part of each patch it has five 64-bit numbers: the module's bias, one jump's address,
 * the offset in the part's code to which that leads, the code's size, and a count of rows. A row
 * has three of 32 bits: an offset, the instruction that is there, and the start of its window. */
bool hosted_save_moved_code(const struct hosted *hosted, const char *folder, GError **error);

#endif
