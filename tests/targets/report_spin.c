/* Two workers count down with a load and a store. If one update is lost, main spins for ever;
 * or, given an argument, fails after more events than the log holds. */
#include <pthread.h>
#include <stdatomic.h>

static atomic_int pending = 2;

static void *finish(void *unused)
{
    const int before = atomic_load(&pending);
    atomic_store(&pending, before - 1);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, finish, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    while (argc == 1 && atomic_load(&pending) != 0)
        __builtin_ia32_pause();
    const int left = atomic_load(&pending);
    for (int i = 0; left && i < 270000; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    return left;
}
