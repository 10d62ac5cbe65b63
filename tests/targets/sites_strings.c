/* Two threads pass text through one buffer, and touch it only inside libc. "fixed" locks it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char buffer[32];
static int fixed;

static void *echo(void *name)
{
    if (fixed)
        pthread_mutex_lock(&lock);
    snprintf(buffer, sizeof buffer, "%.8s", (const char *)name);
    if (strcmp(buffer, name) != 0)
        abort();
    if (fixed)
        pthread_mutex_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv)
{
    fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    pthread_t thread;
    if (pthread_create(&thread, NULL, echo, "first"))
        return 2;
    echo("second");
    return pthread_join(thread, NULL);
}
