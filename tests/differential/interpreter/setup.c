/* Makes what a program's topics need. Everything is small, so that a few steps fill it. */
#include "differential/steps/signals.h"
#include "interpreter.h"

#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { FILE_SIZE = 5 * PAGE, QUEUE_LENGTH = 2, MESSAGE_SIZE = 8 };

static uint32_t topics;

static void *map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require((long)memory, "map shared memory");
    return memory;
}

static void set_up_mutex(pthread_mutex_t *mutex, bool robust, bool inherits)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, robust ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutexattr_setprotocol(&attributes, inherits ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    require(from_error(pthread_mutex_init(mutex, &attributes)), "make a mutex");
}

static void set_up_mutexes(void)
{
    for (size_t i = 0; i < MUTEX_KINDS; i++)
        set_up_mutex(&stage->mutexes[i], i & 1, i & 2);
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&stage->rwlock, &attributes);
}

static void set_up_conditions(void)
{
    set_up_mutex(&stage->condition_mutex, false, false);
    pthread_condattr_t condition;
    pthread_condattr_init(&condition);
    pthread_condattr_setpshared(&condition, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&stage->condition, &condition);
    pthread_barrierattr_t barrier;
    pthread_barrierattr_init(&barrier);
    pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&stage->barrier, &barrier, 2);
    sem_init(&stage->semaphore, true, 0);
}

static void note_object(int id, bool is_queue, bool exists)
{
    const struct ipc_note note = {id, is_queue, exists};
    require(write(objects_file, &note, sizeof note), "list a System V object");
}

static void set_up_message_queue(void)
{
    stage->message_queue = (int)require(msgget(IPC_PRIVATE, 0600), "make a message queue");
    note_object(stage->message_queue, true, true);
    struct msqid_ds limits;
    msgctl(stage->message_queue, IPC_STAT, &limits);
    limits.msg_qbytes = (msglen_t)QUEUE_LENGTH * MESSAGE_SIZE;
    msgctl(stage->message_queue, IPC_SET, &limits);
}

static void make_name(char *text, size_t size, const char *name, const char *suffix)
{
    if ((size_t)snprintf(text, size, "%s.%s", name, suffix) >= size)
        require(from_error(ENAMETOOLONG), "name a socket after TMPDIR");
}

/* It is abstract, and so goes away with its socket. */
static void make_address(struct sockaddr_un *address, const char *name, const char *suffix)
{
    address->sun_family = AF_UNIX;
    make_name(address->sun_path + 1, sizeof address->sun_path - 1, name, suffix);
}

void stage_create(const struct program *program, const char *name)
{
    topics = program_topics(program);
    stage = map_shared(sizeof *stage);
    stage->program = program;
    stage->last_row = -1;
    make_name(stage->file, sizeof stage->file, name, "file");
    make_name(stage->fifo, sizeof stage->fifo, name, "fifo");
    make_address(&stage->listener, name, "listener");
    make_address(&stage->mailbox, name, "mailbox");
    if (topics & (TOPIC_FUTEX | TOPIC_PI_FUTEX)) {
        stage->shared_page = map_shared(PAGE);
        stage->other_page = map_shared(PAGE);
        stage->alias_page = mremap(stage->shared_page, 0, PAGE, MREMAP_MAYMOVE);
        require((long)stage->alias_page, "map a page twice");
    }
    if (topics & TOPIC_MUTEX)
        set_up_mutexes();
    if (topics & TOPIC_CONDITION)
        set_up_conditions();
    if (topics & TOPIC_SEMAPHORE_SET) {
        stage->semaphore_set = (int)require(semget(IPC_PRIVATE, 2, 0600), "make semaphores");
        note_object(stage->semaphore_set, false, true);
    }
    if (topics & TOPIC_MESSAGE_QUEUE)
        set_up_message_queue();
}

void stage_destroy(void)
{
    if (topics & (TOPIC_FUTEX | TOPIC_PI_FUTEX)) {
        munmap(stage->shared_page, PAGE);
        munmap(stage->other_page, PAGE);
        munmap(stage->alias_page, PAGE);
    }
    if (topics & TOPIC_SEMAPHORE_SET) {
        semctl(stage->semaphore_set, 0, IPC_RMID);
        note_object(stage->semaphore_set, false, false);
    }
    if (topics & TOPIC_MESSAGE_QUEUE) {
        msgctl(stage->message_queue, IPC_RMID, NULL);
        note_object(stage->message_queue, true, false);
    }
    struct stage *const old = stage;
    stage = NULL;
    munmap(old, sizeof *old);
}

static void place(long fd, int number)
{
    require(place_descriptor(fd, number), "open a descriptor");
}

static void set_option(int fd, int level, int name, int value)
{
    require(setsockopt(fd, level, name, &value, sizeof value), "set a socket's option");
}

static void open_pipe(int first)
{
    int ends[2];
    require(pipe(ends), "make a pipe");
    require(fcntl(ends[0], F_SETPIPE_SZ, 2 * PAGE), "size a pipe");
    place(ends[0], first);
    place(ends[1], first + 1);
}

static void open_pair(int type, int first)
{
    int ends[2];
    require(socketpair(AF_UNIX, type, 0, ends), "make a pair of sockets");
    for (int i = 0; i < 2; i++) {
        set_option(ends[i], SOL_SOCKET, SO_SNDBUF, PAGE);
        place(ends[i], first + i);
    }
}

static void open_named(int type, const struct sockaddr_un *address, int number)
{
    place(socket(AF_UNIX, type, 0), number);
    require(bind(number, (const struct sockaddr *)address, sizeof *address), "bind a socket");
}

static void connect_to(int fd, const struct sockaddr_in *address)
{
    require(connect(fd, (const struct sockaddr *)address, sizeof *address), "connect");
}

/* Binds to a free port of the loopback. A second socket, which receives nothing, keeps that port
 * from any stranger after a step has closed the first. */
static struct sockaddr_in open_on_loopback(int type, int number)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int keeper = (int)require(socket(AF_INET, type, 0), "make a socket");
    require(bind(keeper, (struct sockaddr *)&address, sizeof address), "take a port");
    getsockname(keeper, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    set_option(keeper, SOL_SOCKET, SO_REUSEADDR, 1);
    if (type == SOCK_DGRAM)
        connect_to(keeper, &address);
    place(socket(AF_INET, type, 0), number);
    set_option(number, SOL_SOCKET, SO_REUSEADDR, 1);
    require(bind(number, (struct sockaddr *)&address, sizeof address), "share a port");
    return address;
}

/* Its backlog never fills, and small writes are not held back: both would take real time. */
static void open_tcp_listener(void)
{
    stage->tcp_listener = open_on_loopback(SOCK_STREAM, TCP_LISTENER);
    set_option(TCP_LISTENER, IPPROTO_TCP, TCP_NODELAY, 1);
    require(listen(TCP_LISTENER, MAX_STEPS), "listen");
}

static void open_sockets(void)
{
    if (topics & TOPIC_STREAM)
        open_pair(SOCK_STREAM, STREAM_A);
    if (topics & TOPIC_PACKET)
        open_pair(SOCK_SEQPACKET, PACKET_A);
    if (topics & TOPIC_DATAGRAM)
        open_pair(SOCK_DGRAM, DATAGRAM_A);
    if (topics & TOPIC_MAILBOX) {
        open_named(SOCK_DGRAM, &stage->mailbox, MAILBOX);
        place(socket(AF_UNIX, SOCK_DGRAM, 0), SENDER);
    }
    if (topics & TOPIC_LISTENER) {
        open_named(SOCK_STREAM, &stage->listener, LISTENER);
        require(listen(LISTENER, 0), "listen");
    }
    if (topics & (TOPIC_TCP | TOPIC_TCP_LISTENER))
        open_tcp_listener();
    if (topics & TOPIC_TCP) {
        place(socket(AF_INET, SOCK_STREAM, 0), TCP_A);
        set_option(TCP_A, IPPROTO_TCP, TCP_NODELAY, 1);
        connect_to(TCP_A, &stage->tcp_listener);
        place(accept(TCP_LISTENER, NULL, NULL), TCP_B);
    }
    if (topics & TOPIC_UDP) {
        const struct sockaddr_in a = open_on_loopback(SOCK_DGRAM, UDP_A),
                                 b = open_on_loopback(SOCK_DGRAM, UDP_B);
        connect_to(UDP_A, &b);
        connect_to(UDP_B, &a);
    }
}

static void open_files(void)
{
    if ((topics & TOPIC_FIFO) && mkfifo(stage->fifo, 0600) && errno != EEXIST)
        require(-1, "make a FIFO");
    if (topics & (TOPIC_FILE_LOCK | TOPIC_INOTIFY | TOPIC_SPLICE)) {
        place(open(stage->file, O_RDWR | O_CREAT, 0600), FILE_A);
        place(open(stage->file, O_RDWR), FILE_B);
        if (lseek(FILE_B, 0, SEEK_END) == 0)
            require(ftruncate(FILE_A, FILE_SIZE), "size a file");
    }
    if (topics & TOPIC_INOTIFY) {
        place(inotify_init(), WATCH);
        require(inotify_add_watch(WATCH, stage->file, IN_MODIFY | IN_ATTRIB), "watch a file");
    }
}

static void open_posix_queue(void)
{
    char name[sizeof stage->file];
    memcpy(name, stage->file, sizeof name);
    for (char *slash; (slash = strchr(name + 1, '/'));)
        *slash = '-';
    const struct mq_attr limits = {.mq_maxmsg = QUEUE_LENGTH, .mq_msgsize = MESSAGE_SIZE};
    place(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &limits), QUEUE);
    mq_unlink(name);
}

void stage_open_descriptors(void)
{
    if (topics & TOPIC_PIPE)
        open_pipe(PIPE_IN);
    if (topics & TOPIC_SPLICE)
        open_pipe(RELAY_IN);
    if (topics & TOPIC_EVENT) {
        place(eventfd(0, 0), EVENT);
        place(eventfd(0, EFD_SEMAPHORE), COUNTER);
    }
    if (topics & TOPIC_TIMERFD)
        place(timerfd_create(CLOCK_REALTIME, 0), TIMER);
    if (topics & TOPIC_SIGNALFD) {
        const sigset_t awaited = signals_awaited();
        sigprocmask(SIG_BLOCK, &awaited, NULL);
        place(signalfd(-1, &awaited, 0), SIGNALS);
    }
    if (topics & TOPIC_EPOLL) {
        place(epoll_create1(0), EPOLL);
        place(epoll_create1(0), OUTER_EPOLL);
    }
    if (topics & TOPIC_POSIX_QUEUE)
        open_posix_queue();
    open_sockets();
    open_files();
}
