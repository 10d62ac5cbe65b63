/* What a descriptor is, and using one without blocking. For the thread that has the turn. */
#ifndef JOSTLE_DESCRIPTOR_H
#define JOSTLE_DESCRIPTOR_H

#include "runtime/calls/known.h"
#include "runtime/calls/table.h"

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

static inline bool descriptor_is_stream(const struct descriptor *descriptor)
{
    return descriptor->type == JOSTLE_STREAM_SOCKET || descriptor->type == JOSTLE_PIPE;
}

static inline bool descriptor_has(const struct descriptor *descriptor, enum fact fact)
{
    return known_has(descriptor->device, descriptor->inode, fact);
}

static inline void descriptor_note(const struct descriptor *descriptor, enum fact fact)
{
    known_note(descriptor->device, descriptor->inode, fact);
}

/* What poll says of it now. */
short descriptor_poll(int fd, short events);

static inline bool descriptor_is_ready(int fd, short events)
{
    return descriptor_poll(fd, events) != 0;
}

/* The answer to an ioctl that counts bytes, such as FIONREAD. */
size_t descriptor_queued(int fd, long request);

bool descriptor_is_nonblocking(int fd);

/* Makes a system call with O_NONBLOCK set on `fd`, and then puts its flags back. No member can
 * notice, but another process could: see outside_may_share. */
long descriptor_without_blocking(int fd, long number, const long args[6]);

/* What those who wait for it wait on; see core/wait.h. */
uint64_t descriptor_channel(const struct descriptor *descriptor);

/* Data or room has appeared: wakes whoever waits for it. */
void descriptor_changed(struct thread *self, const struct descriptor *descriptor);

/* Only the part of that which wakes the waits that it has ended. */
void descriptor_look(struct thread *self, const struct descriptor *descriptor);

/* Its bit for wait_look_at_holders, or 0. */
uint64_t descriptor_connection(const struct descriptor *descriptor);

/* The same, after a read of that many bytes. */
void descriptor_was_read(struct thread *self, const struct descriptor *descriptor, size_t bytes);

/* A call has moved this much to or from a file, or has failed. A large copy takes time, and a
 * sleeper whose time comes meanwhile runs before this returns. */
void descriptor_charge_copy(struct thread *self, long bytes);

/* The handler for a call that may make any descriptor ready. */
long descriptor_changing_call(struct call *call);

/* Every descriptor of this process is below this. */
uint32_t descriptor_table_size(void);

/* The value of an integer socket option, or -1. */
int socket_option(int fd, int level, int name);

/* Whether it is a stream socket of any family but Unix's. */
bool socket_is_tcp(const struct descriptor *socket);

/* The socket's timeout for receiving or sending, in nanoseconds; 0 for none. */
uint64_t socket_timeout(int fd, bool sending);

#endif
