/* What the command and the runtime tell each other about a snapshot: a run that has been stopped
 * for good at one of its points, with all of its threads and processes, so that later runs can
 * start as copies of it.
 *
 * Each stopped process is a *template*. It connects to the keeper, sends it a struct frozen_batch
 * for every few of its descriptors, and then does as the keeper orders. */
#ifndef JOSTLE_PROTOCOL_SNAPSHOT_H
#define JOSTLE_PROTOCOL_SNAPSHOT_H

#include <stdint.h>
#include <sys/un.h>

enum snapshot_stage {
    SNAPSHOT_NONE,
    SNAPSHOT_WANTED, /* this run is to stop for one */
    SNAPSHOT_FROZEN, /* it has, and its templates wait for the keeper */
    SNAPSHOT_READY,  /* the keeper has saved the rest */
    SNAPSHOT_RESUMED /* this run is a copy */
};

enum {
    MAX_FROZEN_PROCESSES = 64,
    MAX_FROZEN_THREADS = 1024,
    MAX_FROZEN_DESCRIPTORS = 1024, /* in each process */
    MAX_FROZEN_WATCHES = 4096,
    MAX_FROZEN_LOCKS = 256,
    MAX_FROZEN_MEMORIES = 256,
    MAX_RENEWED_FILES = 8192,
    BATCH_DESCRIPTORS = 128 /* the kernel passes at most 253 in one message */
};

enum frozen_order {
    ORDER_TAKE,  /* here are descriptors; also what a template sends */
    ORDER_CLOSE, /* close your own, and answer */
    ORDER_RUN,   /* fork a copy with those that you have been given */
    ORDER_END    /* kill your copy, and answer */
};

struct frozen_batch {
    uint32_t order;
    uint32_t count;
    struct frozen_descriptor {
        int32_t fd;
        uint32_t closes_on_exec;
    } descriptors[BATCH_DESCRIPTORS]; /* by rising number; their files come with the message */
};

/* An entry of an epoll set. Only a process itself can add one, or take a record lock. */
struct frozen_watch {
    uint32_t process;
    int32_t set;
    int32_t fd;
    uint32_t events;
    uint64_t data;
    uint32_t has_event; /* such entries come last, in the order of their events */
};

struct frozen_lock {
    uint32_t process;
    int32_t fd;
    int32_t type;
    int64_t start;
    int64_t length;
};

struct file_identity {
    uint64_t device;
    uint64_t inode;
};

/* A file, pipe or socket that had to be made anew for this run. */
struct renewed_file {
    struct file_identity now;
    struct file_identity before;
};

/* A thread of the snapshot, or a process by its first thread, and its kernel id in this run. */
struct renewed_id {
    int32_t before;
    int32_t now;
};

struct frozen_process {
    uint32_t index; /* in the run's record */
    int32_t pid;    /* the template's */
    int32_t parent;
    int32_t copy;
    int32_t proxy; /* see kit/runtime/snapshot/family.c */
    int32_t status;
    uint32_t has_ended; /* futex */
};

/* Shared memory with no name, which one of the templates puts back for each run. */
struct frozen_memory {
    struct file_identity file;
    uint64_t offset;
    uint64_t size;
};

struct snapshot_state {
    uint64_t step;         /* it is taken at the first choice from this step on, */
    uint32_t at_beginning; /* or else where the run begins */
    uint32_t visit;        /* the index of that choice, which is still open; or INDEX_NONE */
    uint32_t keeps_log;    /* a run that resumes is to have the events before the snapshot too */
    uint32_t could_rewind; /* the latest copy's run could be undone, so the next saves its memory */
    char obstacle[160];    /* why there is no snapshot, or why a copy had to stop; a clause */
    struct sockaddr_un keeper;
    uint32_t keeper_size;

    uint32_t answers; /* futex: threads that have stopped, and later parts of a copy in place */
    uint32_t verdict; /* futex: whether the threads stay stopped */

    uint32_t process_count;
    uint32_t id_count;
    uint32_t file_count;
    uint32_t watch_count;
    uint32_t lock_count;
    uint32_t memory_count;
    struct frozen_process processes[MAX_FROZEN_PROCESSES];
    struct renewed_id ids[MAX_FROZEN_THREADS];
    struct frozen_lock locks[MAX_FROZEN_LOCKS];
    struct frozen_memory memories[MAX_FROZEN_MEMORIES];
    struct frozen_watch watches[MAX_FROZEN_WATCHES];
    struct renewed_file files[MAX_RENEWED_FILES]; /* by the rising inode of `now` */
};

#endif
