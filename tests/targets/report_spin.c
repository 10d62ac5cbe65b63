/* Two workers count down with a load and a store. If one update is lost, main spins for ever. */
#include <pthread.h>
#include <stdatomic.h>

static atomic_int pending = 2;

static void *finish(void *unused)
{
    const int before = atomic_load(&pending);
    atomic_store(&pending, before - 1);
    return unused;
}

int main(void)
{
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, finish, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
    while (atomic_load(&pending) != 0)
        __builtin_ia32_pause();
    return 0;
}
