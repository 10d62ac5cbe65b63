/* One open file of a snapshot, which any number of descriptors may share, and its kinds. For
 * open_files.c and the files that each save and renew some of the kinds. */
#ifndef JOSTLE_OPEN_FILE_H
#define JOSTLE_OPEN_FILE_H

#include "saved.h"

#include <sys/timerfd.h>

struct open_file;
struct saved_socket;

/* A process's descriptor. */
struct holding {
    const struct frozen_process *process;
    struct frozen_descriptor descriptor;
    size_t file; /* an index */
};

struct open_files {
    struct snapshot_state *snapshot;
    size_t room; /* for contents */
    size_t count;
    struct open_file *all;
    size_t holding_count;
    struct holding *holdings;
    size_t inherited_count;
    struct inherited_file {
        struct file_identity identity;
        uint32_t name; /* a hash, which tells apart the kinds that all share one inode */
    } * inherited;
};

struct file_kind {
    /* Notes what the file holds, and may empty it. NULL if there is nothing to note. */
    const char *(*save)(struct open_files *files, struct open_file *file);
    /* Sets `fd`, and perhaps that of the `peer` too. Flags and locks are the caller's to set. */
    bool (*renew)(struct open_files *files, struct open_file *file);
    bool is_kept; /* every run gets the same open file */
};

struct open_file {
    const struct file_kind *kind;
    int fd; /* the keeper's, or -1 */
    struct stat status;
    int flags;
    int signal; /* of O_ASYNC */
    off_t offset;
    char *path;
    struct contents contents; /* of a file with no name, or a pipe */
    struct open_file *peer;   /* the other end, or NULL */
    size_t lock_count;
    struct saved_lock {
        bool is_whole; /* by flock(2) */
        struct frozen_lock range;
    } * locks;
    uint64_t value; /* an event counter's, a set of signals, a timer's clock, or a pipe's size */
    bool is_semaphore;
    struct itimerspec timer;
    struct saved_socket *socket;
};

/* What /proc says of a descriptor of the keeper's. The caller frees it. */
char *open_file_info(int fd);

extern const struct file_kind pipe_kind, eventfd_kind, timerfd_kind, signalfd_kind, epoll_kind,
    socket_kind;

/* sockets.c: finds the other end of each once all have been saved; gives them their last options
 * once all have been renewed; and frees what was saved. */
const char *sockets_pair_up(struct open_files *files);
void sockets_finish(struct open_files *files);
void socket_free(struct saved_socket *socket);

#endif
