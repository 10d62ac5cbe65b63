/* Has a long start-up with threads, which leaves state of one kind in the kernel. Then its threads
 * meet, and it checks that state and spoils it. So it passes from a snapshot only if each run gets
 * the state back. Usage: settled KIND [late-race | early-race] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
/* Build with: -lm */

#define CHECK(condition) ((condition) ? (void)0 : (puts("wrong: " #condition), exit(1)))

enum {
    START_UP_CALLS = 2600,
    ROUNDS = 4,
    LATE_MEETINGS = 4,
    LATE_LOSSES = 3,
    PAGE = 4096,
    PORT = 47311
};

static bool holds(int fd, const char *text)
{
    char bytes[64] = "";
    return read(fd, bytes, sizeof bytes - 1) >= 0 && strcmp(bytes, text) == 0;
}

static void put(int fd, const char *text)
{
    CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

static bool file_holds(const char *path, const char *text)
{
    const int fd = open(path, O_RDONLY);
    const bool same = holds(fd, text);
    close(fd);
    return same;
}

static int make_file(const char *path, const char *text)
{
    const int fd = open(path, O_CREAT | O_TRUNC | O_RDWR, 0640);
    put(fd, text);
    return fd;
}

static pthread_mutex_t owned = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static volatile sig_atomic_t signalled;
static pthread_t sleeper;
static pid_t own_id;
static int fds[8];
static char *memory;

static void note_signal(int signal)
{
    signalled = signal;
}

static void *sleep_with_state(void *unused)
{
    static char stack[1 << 16];
    const pid_t id = gettid();
    char name[16] = "";
    stack_t current;
    fesetround(FE_UPWARD);
    pthread_setname_np(pthread_self(), "sleeper");
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigset_t none;
    sigemptyset(&none);
    while (!signalled)
        sigsuspend(&none);
    pthread_getname_np(pthread_self(), name, sizeof name);
    sigaltstack(NULL, &current);
    CHECK(fegetround() == FE_UPWARD && current.ss_sp == stack && !strcmp(name, "sleeper"));
    CHECK(gettid() == id);
    return unused;
}

static void start_threads(void)
{
    sigset_t wakeup;
    sigemptyset(&wakeup);
    sigaddset(&wakeup, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wakeup, NULL);
    signal(SIGUSR1, note_signal);
    own_id = getpid();
    pthread_mutex_lock(&owned);
    pthread_create(&sleeper, NULL, sleep_with_state, NULL);
    memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGE, MADV_DONTFORK);
    *memory = 1;
}

static void check_threads(void)
{
    CHECK(getpid() == own_id && (*memory)++ == 1);
    CHECK(pthread_mutex_trylock(&owned) == 0 && pthread_mutex_unlock(&owned) == 0);
    CHECK(pthread_kill(sleeper, SIGUSR1) == 0 && pthread_join(sleeper, NULL) == 0);
}

static void watch(int fd, uint32_t events)
{
    CHECK(epoll_ctl(fds[0], EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.fd = fd}}) == 0);
}

static void start_events(void)
{
    struct epoll_event event;
    fds[0] = epoll_create1(EPOLL_CLOEXEC);
    CHECK(pipe(fds + 1) == 0);
    fds[3] = eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK);
    fds[4] = eventfd(1, 0);
    fds[5] = timerfd_create(CLOCK_MONOTONIC, 0);
    fds[6] = dup2(fds[2], 70);
    timerfd_settime(fds[5], 0, &(struct itimerspec){.it_value = {100, 0}}, NULL);
    watch(fds[4], EPOLLIN | EPOLLET);
    CHECK(epoll_wait(fds[0], &event, 1, 0) == 1); /* so that edge has been seen */
    watch(fds[1], EPOLLIN | EPOLLET);
    watch(fds[5], EPOLLIN);
    watch(fds[3], EPOLLIN | EPOLLET);
    put(fds[2], "piped");
}

static void check_events(void)
{
    struct epoll_event events[4];
    eventfd_t count = 0;
    CHECK(epoll_wait(fds[0], events, 4, 0) == 2);
    CHECK(events[0].data.fd == fds[3] && events[1].data.fd == fds[1]);
    CHECK(eventfd_read(fds[3], &count) == 0 && count == 1);
    CHECK(fcntl(fds[0], F_GETFD) == FD_CLOEXEC && fcntl(fds[1], F_GETFD) == 0);
    fcntl(fds[2], F_SETFL, O_NONBLOCK);
    CHECK(fcntl(fds[6], F_GETFL) & O_NONBLOCK);
    close(fds[2]);
    close(fds[6]);
    CHECK(holds(fds[1], "piped") && holds(fds[1], ""));
    close(fds[1]);
    CHECK(epoll_wait(fds[0], events, 4, -1) == 1 && events[0].data.fd == fds[5]);
}

static struct stat first_status;

/* The folder "old", with the files "changed" and "removed", is there before the run. */
static void start_files(void)
{
    CHECK(mkdir("made", 0750) == 0 && symlink("made/log", "link") == 0);
    fds[0] = make_file("made/log", "one");
    fds[1] = make_file("made/mapped", "map");
    fds[2] = make_file("unnamed", "gone");
    CHECK(unlink("unnamed") == 0 && fstat(fds[0], &first_status) == 0);
    memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0);
    CHECK(flock(fds[1], LOCK_EX) == 0 && lockf(fds[0], F_LOCK, 0) == 0);
    puts("started");
    fflush(stdout);
}

static void check_files(void)
{
    struct stat status;
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fstat(STDOUT_FILENO, &status) == 0);
    CHECK(!S_ISREG(status.st_mode) || status.st_size == sizeof "started");
    put(STDOUT_FILENO, "checked\n");
    CHECK(fcntl(fds[0], F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK && lock.l_start == 3);
    CHECK(flock(open("made/mapped", O_RDONLY), LOCK_SH | LOCK_NB) != 0);
    put(fds[0], " two");
    put(fds[2], " too");
    *memory = 'l';
    CHECK(file_holds("link", "one two") && file_holds("made/mapped", "lap"));
    CHECK(lseek(fds[2], 0, SEEK_SET) == 0 && holds(fds[2], "gone too"));
    CHECK(stat("made/log", &status) == 0 && status.st_ino == first_status.st_ino);
    CHECK(status.st_mode == first_status.st_mode && chmod("made/log", 0600) == 0);
    CHECK(file_holds("old/changed", "real") && file_holds("old/removed", "real"));
    close(make_file("old/changed", "own"));
    CHECK(unlink("old/removed") == 0 && mkdir("new", 0700) == 0 && rename("link", "new/link") == 0);
    CHECK(unlink("made/log") == 0 && unlink("made/mapped") == 0 && rmdir("made") == 0);
}

static struct sockaddr_in port = {.sin_family = AF_INET};
static const struct sockaddr_un name = {AF_UNIX, "listener"};

static int open_socket(const void *address, socklen_t size, bool listens)
{
    const int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    CHECK(listens ? bind(fd, address, size) == 0 && listen(fd, 3) == 0
                  : connect(fd, address, size) == 0);
    return fd;
}

static void start_sockets(void)
{
    port.sin_port = htons(PORT);
    port.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    fds[0] = open_socket(&port, sizeof port, true);
    fds[1] = open_socket(&port, sizeof port, false);
    fds[2] = accept(fds[0], NULL, NULL);
    fds[3] = open_socket(&name, sizeof name, true);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds + 4) == 0);
    setsockopt(fds[1], SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    put(fds[1], "sent");
    put(fds[4], "first");
    put(fds[4], "second");
}

static void check_sockets(void)
{
    int keeps_alive = 0;
    getsockopt(fds[1], SOL_SOCKET, SO_KEEPALIVE, &keeps_alive, &(socklen_t){sizeof(int)});
    CHECK(keeps_alive && holds(fds[2], "sent") && holds(fds[5], "first") &&
          holds(fds[5], "second"));
    close(fds[2]);
    CHECK(holds(fds[1], ""));
    put(open_socket(&port, sizeof port, false), "again");
    put(open_socket(&name, sizeof name, false), "local");
    CHECK(holds(accept(fds[0], NULL, NULL), "again") && holds(accept(fds[3], NULL, NULL), "local"));
    CHECK(unlink(name.sun_path) == 0);
}

static pid_t children[2];

static void start_processes(void)
{
    memory = mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    own_id = getpid();
    CHECK(pipe(fds) == 0);
    if ((children[0] = fork()) == 0) {
        close(fds[1]);
        CHECK(holds(fds[0], "") && getppid() == own_id);
        memory[0]++;
        memory[PAGE]++;
        _exit(7);
    }
    if ((children[1] = fork()) == 0) {
        close(fds[1]);
        for (;;)
            pause();
    }
    setpgid(children[1], children[1]);
    memory[0] = 1;
}

static void check_processes(void)
{
    int status = 0;
    CHECK(waitpid(-1, &status, WNOHANG) == 0);
    close(fds[1]);
    CHECK(waitpid(children[0], &status, 0) == children[0] && WEXITSTATUS(status) == 7);
    CHECK(memory[0] == 2 && memory[PAGE] == 1 && kill(-children[1], SIGTERM) == 0);
    CHECK(wait(&status) == children[1] && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    CHECK(kill(children[1], 0) != 0 && wait(NULL) < 0);
}

static void start_inotify(void)
{
    fds[0] = inotify_init();
}

static void check_inotify(void)
{
    CHECK(close(fds[0]) == 0);
}

/* No snapshot takes a seal back. */
static void start_seals(void)
{
    fds[0] = memfd_create("sealed", MFD_ALLOW_SEALING);
}

static void check_seals(void)
{
    CHECK(fcntl(fds[0], F_ADD_SEALS, F_SEAL_SEAL) == 0);
}

/* A thread that outlives the run, and nothing that would keep a copy from running again in place.
 */
static void *echo(void *unused)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    fesetround(FE_UPWARD);
    const pid_t id = gettid();
    for (char byte; read(fds[0], &byte, 1) == 1;) {
        stack_t old;
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old);
        CHECK(old.ss_sp == stack && fegetround() == FE_UPWARD && gettid() == id);
        fesetround(FE_DOWNWARD);
        put(fds[3], "back");
    }
    return unused;
}

static void start_echo(void)
{
    CHECK(pipe(fds) == 0 && pipe(fds + 2) == 0);
    memory = mmap(NULL, 1 << 26, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_create(&sleeper, NULL, echo, NULL);
}

static void check_echo(void)
{
    char *block = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(block[0]++ == 0 && memory[0]++ == 0 && memory[45 << 20]++ == 0);
    put(fds[1], "?");
    CHECK(holds(fds[2], "back"));
    put(fds[3], "left over");
    CHECK(close(fds[3]) == 0 && open("/dev/null", O_RDONLY) == fds[3]);
}

/* All that a large copy can undo, and so run again in place. */
enum { MEGABYTE = 1 << 20, LARGE = 20 * MEGABYTE };
static char *heap;

static void start_large(void)
{
    memory = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(memory, 1, LARGE);
    CHECK(mkdir("made", 0700) == 0);
    fds[0] = make_file("made/log", "one");
    umask(077);
    signal(SIGUSR1, note_signal);
    free(malloc(1));
    heap = memset(sbrk(4L * PAGE), 1, 4UL * PAGE);
}

static void check_large(void)
{
    char *const unmapped = memory + MEGABYTE, *const emptied = unmapped + MEGABYTE;
    char *const moved = emptied + MEGABYTE;
    CHECK(memory[0]++ == 1 && unmapped[PAGE] == 1 && emptied[PAGE] == 1 && moved[PAGE] == 1);
    CHECK(munmap(unmapped, MEGABYTE) == 0 && write(fds[0], unmapped, 1) < 0);
    CHECK(madvise(emptied, MEGABYTE, MADV_DONTNEED) == 0 && emptied[PAGE] == 0);
    char *grown = mremap(moved, MEGABYTE, 2UL * MEGABYTE, MREMAP_MAYMOVE);
    CHECK(grown[0]++ == 1 && grown[MEGABYTE]++ == 0);
    CHECK(heap[3L * PAGE] == 1 && brk(heap) == 0);
    CHECK(umask(0) == 077 && signal(SIGUSR1, SIG_IGN) == note_signal);
    CHECK(chdir("made") == 0 && file_holds("log", "one") && rename("log", "old") == 0);
    put(fds[0], " two");
    CHECK(mkdir("new", 0700) == 0 && dup2(STDOUT_FILENO, fds[0]) == fds[0]);
}

static const struct kind {
    const char *name;
    void (*start)(void);
    void (*check)(void);
} kinds[] = {
    {"echo", start_echo, check_echo},          {"threads", start_threads, check_threads},
    {"events", start_events, check_events},    {"files", start_files, check_files},
    {"sockets", start_sockets, check_sockets}, {"processes", start_processes, check_processes},
    {"inotify", start_inotify, check_inotify}, {"seals", start_seals, check_seals},
    {"large", start_large, check_large}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int count;

/* With `race`, it lets go of the lock for a moment in one of its updates. */
static void *add(void *race)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&lock);
        const int seen = count;
        if (race && round == 1) {
            pthread_mutex_unlock(&lock);
            pthread_mutex_lock(&lock);
        }
        count = seen + 1;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* Whether an update was lost. */
static bool meet(bool race)
{
    pthread_t other;
    count = 0;
    pthread_create(&other, NULL, add, race ? &count : NULL);
    add(race ? &count : NULL);
    pthread_join(other, NULL);
    return count != 2 * ROUNDS;
}

int main(int argc, char **argv)
{
    const char *race = argc > 2 ? argv[2] : "";
    const struct kind *kind = kinds;
    while (strcmp(kind->name, argv[1]) != 0)
        kind++;
    kind->start();
    CHECK(!meet(strcmp(race, "early-race") == 0));
    usleep(1000);
    for (int i = 0; i < START_UP_CALLS; i++)
        CHECK(access("/", F_OK) == 0);
    int losses = 0;
    for (int i = 0; i < LATE_MEETINGS; i++)
        losses += meet(strcmp(race, "late-race") == 0);
    CHECK(losses < LATE_LOSSES);
    kind->check();
    return 0;
}
