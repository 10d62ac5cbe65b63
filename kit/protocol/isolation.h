/* What the command and the guard (kit/guard) tell each other about keeping a run from the real
 * world. It lies in shared memory. */
#ifndef JOSTLE_PROTOCOL_ISOLATION_H
#define JOSTLE_PROTOCOL_ISOLATION_H

#include <limits.h>
#include <stdint.h>
#include <time.h>

/* What a run may turn out to need, beyond what it was started with. `control.guards` has those
 * that it would be stopped for, and so also says where its files are. */
enum need {
    NEED_FILES = 1,       /* files of its own; guarded while it has the real ones */
    NEED_LOOPBACK = 2,    /* those, and ports of its own */
    NEED_NETWORK = 4,     /* a server that its own loopback cannot reach */
    NEED_ALONE = 8,       /* something real, which no other run may be using */
    NEED_COPIES = 16,     /* what an overlay would get wrong; guarded while it has a view */
    NEED_EARLY_COPY = 32, /* a file that it has open, to be a copy; guarded while it has copies */
    NEED_FIFO = 64,       /* to write to a real FIFO or device */
    NEED_QUEUES = 128,    /* POSIX message queues, which Landlock takes for real files */
    /* The rest are never met. */
    NEED_SERVER = 256,     /* anything that answers outside; guarded if variables were taken away */
    NEED_SIGNAL = 512,     /* to signal a process outside */
    NEED_REAL_FILE = 1024, /* to change what cannot be copied */
    NEED_UNSEEN_CALLS = 2048, /* to make calls that neither the runtime nor the keeper would see */
    NEED_SETTING = 4096       /* to change a setting of the kernel */
};

enum { MAX_COPIED_FOLDERS_BYTES = 4 * PATH_MAX, MAX_KNOWN_FILES = 1 << 17 };

enum question_state {
    QUESTION_FREE,
    QUESTION_TAKEN, /* by a thread that is writing it, or reading its answer */
    QUESTION_ASKED,
    QUESTION_REFUSED /* none may be asked in this run */
};

/* Whose file a descriptor leads to; see kit/runtime/calls/guard/owners.h. */
struct owner_question {
    uint32_t state; /* futex */
    int32_t thread;
    int32_t fd;
    uint32_t is_known;
    uint32_t user;
    uint32_t group;
};

struct isolation_state {
    /* Why the latest run was stopped. */
    uint32_t need;
    int32_t detail;      /* an errno value, or for NEED_SIGNAL the process */
    char path[PATH_MAX]; /* what it was about to change or reach */

    struct owner_question question;

    int32_t keeper;
    uint32_t supervised;          /* the keeper is shown the calls that the runtime misses */
    uint32_t withheld_privilege;  /* a run has started a setuid program, which could gain nothing */
    uint32_t generation;          /* of the run's files; from 1 */
    uint32_t early_copies;        /* how many files are copied as soon as they are opened */
    uint32_t copies_anything;     /* and not only in `copied_folders` */
    uint32_t changes;             /* how many calls have changed the copies, since they were made */
    uint32_t changes_before_fork; /* of those, the warm process's */
    struct timespec started;      /* the real clock when the view was made */
    char folder[PATH_MAX];        /* the job's own, where runs may change anything */
    char copies[PATH_MAX];        /* in it: stands for "/" */
    char warm_folder[PATH_MAX]; /* if not empty, a forked run must enter this: it has been made anew
                                 */
    /* Those in which files may be copied, each ending in a zero byte, and then an empty one. One
     * that ends in "/." stands for each hidden folder in its parent. */
    char copied_folders[MAX_COPIED_FOLDERS_BYTES];
    uint8_t outside_ports[1 << 13]; /* a bit for each loopback port that is served outside */
};

/* A slot of the table in kit/guard/known_files.h. */
struct known_file {
    uint32_t generation;
    uint32_t fact;
    uint64_t device;
    uint64_t inode;
    uint32_t spare_names; /* of a real file: links to its copy that are not in place yet */
    /* Of a copy: what its real file has. */
    uint32_t has_other_owner;
    uint32_t user;
    uint32_t group;
    uint64_t real_device;
    uint64_t real_inode;
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

#endif
