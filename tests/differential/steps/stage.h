/* What a program's calls act on, and the words that name it. */
#ifndef DIFFERENTIAL_STAGE_H
#define DIFFERENTIAL_STAGE_H

#include "call.h"

#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/un.h>

enum { PAGE = 4096 };

/* Each descriptor has a fixed number, above any that the kernel will give out meanwhile. */
enum descriptor {
    FIRST_DESCRIPTOR = 20,
    PIPE_IN = FIRST_DESCRIPTOR,
    PIPE_OUT,
    RELAY_IN,
    RELAY_OUT,
    FIFO_IN,
    FIFO_OUT,
    STREAM_A,
    STREAM_B,
    PACKET_A,
    PACKET_B,
    DATAGRAM_A,
    DATAGRAM_B,
    MAILBOX,
    SENDER,
    LISTENER, /* a listener is followed by its latest client, and by what it last accepted */
    CLIENT,
    SERVER,
    TCP_LISTENER,
    TCP_CLIENT,
    TCP_SERVER,
    TCP_A,
    TCP_B,
    UDP_A,
    UDP_B,
    EVENT,
    COUNTER,
    TIMER,
    SIGNALS,
    WATCH,
    QUEUE,
    CHILD,
    EPOLL,
    OUTER_EPOLL,
    FILE_A,
    FILE_B,
    SPARE, /* a copy of any of the others */
    DESCRIPTOR_COUNT = SPARE + 1 - FIRST_DESCRIPTOR
};

enum descriptor_trait {
    READS = 1 << 0,
    WRITES = 1 << 1,
    POLLS = 1 << 2,
    IS_SOCKET = 1 << 3,
    IS_PIPE = 1 << 4,
    IS_UNIX = 1 << 5,
    IS_STREAM = 1 << 6,
    LISTENS = 1 << 7,
    COUNTS = 1 << 8,
    IS_EPOLL = 1 << 9,
    IS_FILE = 1 << 10,
    /* It may be sent through a socket. A socket that is sent would be freed in the background. */
    TRAVELS = 1 << 11
};

extern const struct word descriptor_words[DESCRIPTOR_COUNT];
#define DESCRIPTORS(traits)                        \
    {                                              \
        descriptor_words, DESCRIPTOR_COUNT, traits \
    }

/* In microseconds, but for HOUR. */
enum { FOREVER = -1, SOON = 100, HOUR = 3600 };

extern const struct word timeout_words[8], actor_words[MAX_ACTORS];

/* A timeout as the calls take it. The pointers are NULL for FOREVER, and otherwise last until the
 * thread's next use of either. */
struct timespec *relative_time(int32_t timeout);
struct timespec *absolute_time(clockid_t clock, int32_t timeout);
int milliseconds(int32_t timeout);

/* A time that is left, in a form that does not depend on how long the program has taken. */
int32_t rounded_minutes(time_t seconds);

struct actor {
    uint32_t orders; /* futex, raised for each step */
    pid_t pid;
    pid_t tid;
    pthread_t thread;
    struct outcome outcome;
};

enum { MUTEX_KINDS = 4 };

/* In memory that the director and all the actors share. */
struct stage {
    const struct program *program;
    struct actor actors[MAX_ACTORS];
    uint32_t ready; /* futex; counts the actors that have started */
    /* Where an actor reports, once the director has left; -1 until then. */
    off_t last_row;

    char file[sizeof(struct sockaddr_un) - 8], fifo[sizeof(struct sockaddr_un) - 8];
    struct sockaddr_un listener, mailbox;
    struct sockaddr_in tcp_listener;
    int semaphore_set, message_queue;
    uint32_t *shared_page, *alias_page, *other_page;
    pthread_mutex_t mutexes[MUTEX_KINDS], condition_mutex;
    pthread_cond_t condition;
    pthread_rwlock_t rwlock;
    pthread_barrier_t barrier;
    sem_t semaphore;
};

extern struct stage *stage;
extern __thread struct actor *self;

/* Gives a new descriptor its fixed number, and returns 0. Passes -1 on. */
long place_descriptor(long fd, int number);

/* Records what a call gave back besides its result. */
void set_detail(long detail);

/* Turns the result of a pthread function into that of a system call. */
long from_error(int error);

/* Bytes that tell which step sent them, and a place to receive bytes. */
enum { MAX_TRANSFER = 20000 };
void *bytes_to_send(int32_t size);
void *receiving_buffer(void);

/* Returns `result`, having recorded which steps sent the first and the last byte received. */
long note_received(long result, int32_t size);

/* The size, cut down for TCP, which moves much data by the real clock. */
size_t size_for(int fd, int32_t size);

/* Lets the other actors run, if the program has `pauses`. A handler may call it. */
void stage_pause(void);

#endif
