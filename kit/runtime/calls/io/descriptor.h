/* What a descriptor is, and waiting for one. For the thread that has the turn. */
#ifndef JOSTLE_DESCRIPTOR_H
#define JOSTLE_DESCRIPTOR_H

#include "runtime/calls/table.h"

#include <jostle.h>

struct descriptor {
    int fd;
    enum jostle_descriptor type; /* JOSTLE_FILE for all that never block, such as /dev/null */
    bool random;                 /* /dev/random or /dev/urandom */
    bool regular;                /* a regular file that has a name */
    bool stored;                 /* a regular file, a folder or a disk */
    uint64_t device;
    uint64_t inode;
};

struct descriptor descriptor_inspect(long fd);

/* Tells injectors what the call's descriptor is, and takes back a shortage that it cannot have. */
void descriptor_describe(const struct call *call, struct jostle_event *event);

static inline bool descriptor_is_socket(const struct descriptor *descriptor)
{
    return descriptor->type == JOSTLE_STREAM_SOCKET || descriptor->type == JOSTLE_MESSAGE_SOCKET;
}

/* Whether a call would not block now; `events` are poll's. */
bool descriptor_is_ready(int fd, short events);

/* For a descriptor that is not ready: waits until it is, if the call would. Returns 0 to try
 * again, -EAGAIN if it does not wait or its socket's timeout passed, or -EINTR. */
long descriptor_await(struct call *call, const struct descriptor *descriptor, short events);

/* Data or room has appeared: wakes whoever waits for it. */
void descriptor_changed(struct thread *self, const struct descriptor *descriptor);

/* The handler for a call that may make any descriptor ready. */
long descriptor_changing_call(struct call *call);

/* Whether something outside the process tree can make it ready. */
bool descriptor_is_outside(int fd);
void descriptor_mark_outside(uint64_t inode);

/* The value of an integer socket option, or -1. */
int socket_option(int fd, int level, int name);

#endif
