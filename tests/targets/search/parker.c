/* Prints how many rounds its last wait took. With "clock" each wait spins until a millisecond has
 * passed, and with "threads" there is one, of half a second, that starts threads meanwhile. With
 * "count" each spins for a number of rounds, and it prints the microseconds that the last took. */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WAITS = 10, COUNTED_ROUNDS = 40 };

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_and_join(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "clock";
    const bool starts = strcmp(mode, "threads") == 0, counts = strcmp(mode, "count") == 0;
    long rounds = 0, took = 0;
    start_and_join();
    for (const long end = microseconds() + 500000; starts && microseconds() < end; rounds++)
        start_and_join();
    for (int wait = 0; !starts && wait < WAITS; wait++) {
        usleep(100);
        const long start = microseconds();
        for (rounds = took = 0; counts ? rounds < COUNTED_ROUNDS : took < 1000; rounds++) {
            sched_yield();
            took = microseconds() - start;
        }
    }
    printf("%ld\n", counts ? took : rounds);
    return 0;
}
