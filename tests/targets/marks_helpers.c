/* Uses each of jostle.h's helpers for tests. Valid as C and as C++. */
#include <jostle.h>
#include <pthread.h>
#include <string.h>

static volatile int balance;

static void *deposit(void *unused)
{
    const int seen = balance;
    JOSTLE_PREEMPT("between reading and writing the balance");
    balance = seen + 1;
    return unused;
}

static int loses_a_deposit(void)
{
    pthread_t thread;
    balance = 0;
    pthread_create(&thread, NULL, deposit, NULL);
    deposit(NULL);
    pthread_join(thread, NULL);
    return balance != 2;
}

int main(int argc, char **argv)
{
    const char *scenario = argv[argc - 1];
    if (strcmp(scenario, "before-start") == 0 && (JOSTLE_CHOICE(2) || loses_a_deposit()))
        return 1;
    JOSTLE_START_SEARCH();
    const unsigned size = JOSTLE_CHOICE(100);
    JOSTLE_MUST_REACH("a large size", size >= (strcmp(scenario, "unreachable") == 0 ? 100U : 5U));
    if (strcmp(scenario, "choice") == 0)
        return size >= 37;
    return strcmp(scenario, "point") == 0 && loses_a_deposit();
}
