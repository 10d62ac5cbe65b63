/* A grandchild asks for a signal at its parent's death. After a long start-up two threads meet.
 * Then the grandchild is told to end, or with an argument its parent is. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_UP_CALLS = 4000, MEETINGS = 12 };

static int ready[2], orders[2], signalled[2];

static void on_death(int signal)
{
    (void)signal;
    _exit(write(signalled[1], "", 1) != 1);
}

static int be_grandchild(bool outlives)
{
    char byte = 0;
    signal(SIGUSR1, on_death);
    if (prctl(PR_SET_PDEATHSIG, SIGUSR1) != 0 || write(ready[1], "", 1) != 1)
        return 1;
    return outlives ? pause() : read(orders[0], &byte, 1) != 1;
}

static int be_child(bool dies_first)
{
    char byte = 0;
    if (fork() == 0)
        _exit(be_grandchild(dies_first));
    return dies_first ? read(orders[0], &byte, 1) != 1 : wait(NULL) < 0;
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    char byte = 0;
    if (pipe(ready) != 0 || pipe(orders) != 0 || pipe(signalled) != 0)
        return 2;
    if (fork() == 0)
        _exit(be_child(argc > 1));
    close(signalled[1]);
    if (read(ready[0], &byte, 1) != 1)
        return 2;
    for (int i = 0; i < START_UP_CALLS; i++)
        (void)!access("/", F_OK);
    for (int i = 0; i < MEETINGS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
    }
    if (write(orders[1], "", 1) != 1 || wait(NULL) < 0)
        return 2;
    return read(signalled[0], &byte, 1) != (argc > 1);
}
