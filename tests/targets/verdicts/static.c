/* Build with: -static -Wl,--section-start=.far=0x100000000 */
/* Starts a thread if it is given an argument. */
#include "../uncontrolled.h"

#include <pthread.h>

static void *idle(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t thread;
    return argc > 1 && (pthread_create(&thread, NULL, idle, NULL) || pthread_join(thread, NULL));
}
