/* Takes two locks thousands of times while no other thread can run. It then keeps the first while
 * it starts a thread that takes them in the other order, unless an argument is given. */
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

enum { ROUNDS = 20001 };

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static bool is_fixed;

static void *take_both(void *unused)
{
    pthread_mutex_lock(is_fixed ? &outer : &inner);
    pthread_mutex_lock(is_fixed ? &inner : &outer);
    pthread_mutex_unlock(&inner);
    pthread_mutex_unlock(&outer);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    is_fixed = argc > 1;
    usleep(1); /* the run begins */
    pthread_t other = 0;
    for (volatile int round = 1; round <= ROUNDS; round++) {
        pthread_mutex_lock(&outer); /* the line that the story must name */
        if (round == ROUNDS)
            pthread_create(&other, NULL, take_both, NULL);
        pthread_mutex_lock(&inner);
        pthread_mutex_unlock(&inner);
        pthread_mutex_unlock(&outer);
    }
    return pthread_join(other, NULL);
}
