/* What the run knows of the kernel's objects: files, pipes, sockets, terminals, ports and IPC
 * objects. An object is known by its device and inode, never by a descriptor, so what is known
 * follows it through dup, fork, exec and sockets. Nothing is forgotten before the run ends. For the
 * thread that has the turn, though any task may ask known_has. */
#ifndef JOSTLE_KNOWN_H
#define JOSTLE_KNOWN_H

#include "runtime/core/state.h"

enum fact {
    FACT_MADE = 1,          /* the run created it, or bound it */
    FACT_OUTSIDE = 2,       /* something outside the process tree can make it ready */
    FACT_NAMED_PIPE = 4,    /* a FIFO, which may never have had a writer */
    FACT_LOCKED = 8,        /* a member has locked it */
    FACT_COUNTED = 16,      /* its user may rely on how many bytes a call moves */
    FACT_LARGE_WRITES = 32, /* a pipe all of whose data came in writes of more than PIPE_BUF */
    FACT_EDITED = 64,       /* a copy that stands in for one of the kernel's files */
    FACT_EDGES = 128,       /* a pipe that has been watched with EPOLLET */
    FACT_RIVALS = 256,      /* it has had waiters of whom the kernel may wake only one */
    FACT_REAL_PORT = 512    /* a TCP socket with a fixed port, which later runs will want too */
};

/* In place of a device, for objects that have a number or a name but no inode. No real device has
 * such a number. */
#define DEVICE_PORT (UINT64_MAX - 0)
#define DEVICE_CLIENT_PORT (UINT64_MAX - 1)
#define DEVICE_SOCKET_NAME (UINT64_MAX - 2)
#define DEVICE_TERMINAL (UINT64_MAX - 3)
#define DEVICE_SEMAPHORES (UINT64_MAX - 4)
#define DEVICE_MESSAGES (UINT64_MAX - 5)
#define DEVICE_MEMORY (UINT64_MAX - 6)

enum file_time { FILE_ACCESSED, FILE_MODIFIED, FILE_CHANGED, FILE_BORN, FILE_TIMES };

struct known {
    uint64_t device;
    uint64_t inode;
    uint64_t times[FILE_TIMES]; /* see io/file_times.h */
    uint64_t channel;           /* of either end of a pair of stream sockets; else 0 */
    uint16_t facts;
    uint8_t connection; /* of a TCP socket or its client's port: 1 to 64, and used again; else 0 */
    uint32_t next;      /* known.c's own */
};

/* NULL if nothing is known of it. */
struct known *known_find(uint64_t device, uint64_t inode);

/* Finds or adds. Ends the run with an error if the table is full. */
struct known *known_add(uint64_t device, uint64_t inode);

static inline bool known_has(uint64_t device, uint64_t inode, enum fact fact)
{
    const struct known *known = known_find(device, inode);
    return known && (known->facts & fact);
}

static inline void known_note(uint64_t device, uint64_t inode, enum fact fact)
{
    known_add(device, inode)->facts |= (uint16_t)fact;
}

#endif
