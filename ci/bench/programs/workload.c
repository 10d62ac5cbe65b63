/* Usage: workload KIND THREADS COUNT
 * Correct programs of adjustable size. Each of THREADS threads does COUNT units of one kind of
 * work. */
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_THREADS = 1000, SIEVE_SIZE = 1 << 16, STACK_SIZE = 1 << 17 };

static long count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static atomic_int turn;

static void add(long amount)
{
    pthread_mutex_lock(&lock);
    total += amount;
    pthread_mutex_unlock(&lock);
}

static void *take_lock(void *index)
{
    for (long i = 0; i < count; i++)
        add(1);
    return index;
}

/* For two threads. */
static void *hand_over(void *index)
{
    const int self = (int)(intptr_t)index;
    for (long i = 0; i < count; i++) {
        while (turn != self)
            syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, !self, NULL);
        turn = !self;
        syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
    }
    return index;
}

static void *sleep_seconds(void *index)
{
    sleep((unsigned)count);
    return index;
}

/* Counts primes in a table on the heap, which only running it shows to be the thread's own. */
static void *compute(void *index)
{
    unsigned char *composite = malloc(SIEVE_SIZE);
    long primes = 0;
    for (long i = 0; i < count; i++) {
        memset(composite, 0, SIEVE_SIZE);
        for (int n = 2; n < SIEVE_SIZE; n++) {
            if (composite[n])
                continue;
            primes++;
            for (int multiple = 2 * n; multiple < SIEVE_SIZE; multiple += n)
                composite[multiple] = 1;
        }
    }
    free(composite);
    add(primes);
    return index;
}

static int run_threads(void *(*work)(void *), long threads)
{
    static pthread_t started[MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (intptr_t i = 0; i < threads; i++)
        if (pthread_create(&started[i], &attributes, work, (void *)i) != 0)
            return 1;
    for (long i = 0; i < threads; i++)
        pthread_join(started[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*work)(void *);
    } kinds[] = {{"lock", take_lock},
                 {"hand-over", hand_over},
                 {"sleep", sleep_seconds},
                 {"compute", compute}};
    if (argc != 4)
        return 2;
    const long threads = strtol(argv[2], NULL, 10);
    count = strtol(argv[3], NULL, 10);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(argv[1], kinds[i].name) == 0 && threads <= MAX_THREADS)
            return run_threads(kinds[i].work, threads);
    return 2;
}
