/* One replay of a finding, recorded under rr in a folder. For the main thread. */
#ifndef JOSTLE_RECORDING_H
#define JOSTLE_RECORDING_H

#include "hosted.h"
#include "rr.h"

/* What a recording leaves in its folder, beside MOVED_CODE_FILE. */
#define TRACE_FOLDER "rr-trace"

/* Owns all that it points to. */
struct recording {
    enum rr_counters counters;
    int32_t failure_pid;       /* the process in which the failure shows */
    GArray *intervention_pids; /* of int32_t: that of each intervention */
    GPtrArray *modules;        /* of const struct module: the programs and libraries in it */
    GHashTable *copies;        /* from the path of each of those to its file's name in the trace */
    GPtrArray *files;          /* of char *: what else its processes opened, sorted */
    GPtrArray *interpreted;    /* of char *: those of `files` that an interpreter opened */
    char *directory;           /* in which it ran */
    GPtrArray *unwatched;      /* of char *: programs whose files could not be seen */
};

typedef struct recording recording_t; /* for g_autoptr */

/* With empty lists. */
struct recording *recording_new(void);
void recording_free(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_t, recording_free)

/* Records the finding in `folder`, packs the trace, and checks that the recorded run failed in the
 * saved way and that rr replays it. `environment` is as for replay_new. */
struct recording *recording_make(const struct rr *rr, const struct finding *finding,
                                 char *const *environment, const char *folder, GError **error);

/* Fills the new folder `root` with links that stand for the recorded libraries, so that it can be
 * gdb's sysroot: each under its full path, and under its base name. The names may be anyone's. */
void recording_link_copies(const struct recording *recording, const char *trace, const char *root);

#endif
