/* A sleep is all that keeps the main thread from clearing a pointer between the worker's check and
 * its use, and there is no call between those two. With an argument, it joins the worker first. */
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

static volatile int count;
static volatile int *volatile counter = &count;

static void *work(void *unused)
{
    if (counter)
        *counter = 1;
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    usleep(20000);
    if (argc == 1)
        counter = NULL;
    pthread_join(worker, NULL);
    counter = NULL;
    return 0;
}
