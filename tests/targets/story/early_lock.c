/* The main thread takes a lock before any other starts, and joins one that needs it. With an
 * argument it lets go, and is the one to wait. */
#include <pthread.h>

static pthread_mutex_t setup = PTHREAD_MUTEX_INITIALIZER;

static void *take(void *unused)
{
    pthread_mutex_lock(&setup);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t thread;
    take(NULL);
    pthread_create(&thread, NULL, take, NULL);
    if (argc > 1)
        pthread_mutex_unlock(&setup);
    pthread_join(thread, NULL);
    take(NULL);
}
