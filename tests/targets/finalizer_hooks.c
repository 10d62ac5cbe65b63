/* A runtime inside the executable, whose hook and finalizers are static functions. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, used))

static const char *scenario;
static volatile int midway, nesting;
static volatile int shared_word;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static OPAQUE void wait_hook(void)
{
    midway = strcmp(scenario, "after") != 0;
    if (strcmp(scenario, "lock") == 0) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    } else if (strcmp(scenario, "write") == 0) {
        if (write(STDOUT_FILENO, ".", 1) != 1)
            exit(2);
    } else if (strcmp(scenario, "memory") == 0) {
        shared_word++;
    }
    midway = 0;
}

static OPAQUE void run_finalizers(void)
{
    if (midway || ++nesting == 3)
        abort();
    if (strcmp(scenario, "nest") == 0)
        wait_hook();
    nesting--;
}

static void *touch(void *unused)
{
    shared_word++;
    return unused;
}

int main(int argc, char **argv)
{
    scenario = argv[argc - 1];
    pthread_t thread;
    pthread_create(&thread, NULL, touch, NULL);
    wait_hook();
    /* Finalizers that ran here, outside the hook, would abort. */
    midway = 1;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return pthread_join(thread, NULL);
}
