/* Changes all that a run can and still restart in place, and fails unless it started clean.
 * With "spoil", some runs also do what cannot be undone. */

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Build with: -lm */

enum { THREADS = 7, PAGE = 4096 };

static int initialised = 5;
static char zeroed[THREADS][4 * PAGE];
static __thread int own = 3;
static atomic_int arrivals;
static int first;

static void require(int condition)
{
    if (!condition)
        abort();
}

static void *work(void *argument)
{
    const size_t me = (size_t)argument;
    const int arrival = atomic_fetch_add(&arrivals, 1);
    if (arrival == 0)
        first = (int)me;
    require(own++ == 3 && fegetround() == FE_TONEAREST);
    /* Which page is written depends on the schedule. */
    require(zeroed[me][arrival % 4 * PAGE]++ == 0);
    fesetround(FE_UPWARD);
    char *block = me == 5 ? calloc(1, 1 << 20) : NULL;
    require(!block || block[PAGE]++ == 0);
    if (me == THREADS - 1)
        for (;;)
            pause();
    return block;
}

static void spoil(void)
{
    require(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
    int status = 0;
    if (fork() == 0)
        _exit(0);
    require(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, (void *)i);
        if (i == 2 && argc > 1 && strcmp(argv[1], "spoil") == 0 && first == 2)
            spoil();
    }
    int ends[2];
    require(pipe(ends) == 0 && ends[0] < 16);
    require(initialised++ == 5 && own++ == 3);
    for (size_t i = 0; i < THREADS - 1; i++)
        pthread_join(threads[i], NULL);
    fesetround(FE_DOWNWARD);
    return 0;
}
