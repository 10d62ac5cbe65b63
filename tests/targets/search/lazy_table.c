/* Two threads may both make the table, and then one is never freed: lazy_table buggy|fixed. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(char *) table;

static void *use(void *fixed)
{
    if (!table) {
        char *earlier = atomic_exchange(&table, calloc(1, 4096));
        if (fixed)
            free(earlier);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN); /* before any allocation, which would start LeakSanitizer */
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, use,
                       argc > 1 && strcmp(argv[1], "fixed") == 0 ? argv : NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    free(table);
    return 0;
}
