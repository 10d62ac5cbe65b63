/* Correct programs that leave a mark on the machine, or would notice how jostle runs them.
 * Usage: worldly SCENARIO [ARGUMENT]. */
#include <fcntl.h>
#include <malloc.h>
#include <mqueue.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <time.h>
#include <unistd.h>

static void *nothing(void *unused)
{
    return unused;
}

static void use_a_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
        abort();
}

static int remove_with_no_descriptor_left(const char *path)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16});
    while (dup(STDIN_FILENO) >= 0)
        continue;
    return unlink(path);
}

static int create_ipc(const char *name)
{
    const key_t key = (key_t)strtol(name + 1, NULL, 10);
    const int flags = IPC_CREAT | IPC_EXCL | 0600;
    return shmget(key, 1, flags) < 0 || semget(key, 1, flags) < 0 || msgget(key, flags) < 0 ||
           mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, NULL) < 0;
}

/* The clock's id holds the thread's. */
static int read_own_clock(const char *unused)
{
    (void)unused;
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    use_a_thread();
    return clock_gettime(clock, &(struct timespec){0});
}

static int change_flags(const char *path)
{
    const int fd = !*path ? STDOUT_FILENO : *path == '-' ? STDIN_FILENO : open(path, O_RDONLY);
    use_a_thread();
    return (fcntl(fd, F_GETFL) & O_NONBLOCK) || fcntl(fd, F_SETFL, O_NONBLOCK);
}

static int look_for_leaks(const char *unused)
{
    (void)unused;
    use_a_thread();
    const size_t before = mallinfo2().uordblks;
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(2000);
        free(block);
    }
    return mallinfo2().uordblks > before + 20000;
}

static int lock_file(const char *path)
{
    return flock(open(path, O_RDONLY), LOCK_EX | LOCK_NB);
}

static int exec_by_descriptor(const char *path)
{
    return fexecve(open(path, O_RDONLY), (char *[]){"program", NULL}, environ);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(const char *argument);
    } scenarios[] = {{"remove", remove_with_no_descriptor_left},
                     {"ipc", create_ipc},
                     {"clock", read_own_clock},
                     {"flags", change_flags},
                     {"lock", lock_file},
                     {"exec", exec_by_descriptor},
                     {"leaks", look_for_leaks}};
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            return scenarios[i].run(argc > 2 ? argv[2] : "") != 0;
    return 2;
}
