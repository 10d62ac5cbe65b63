/* The last thread to run ends, after a while, without the post that the first waits for. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t done;

static void *work(void *fixed)
{
    usleep(250000);
    if (fixed)
        sem_post(&done);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, work, argc > 1 ? argv : NULL);
    return sem_wait(&done);
}
