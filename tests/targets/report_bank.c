/* Two transfers take two locks in opposite orders. Words on the command line:
 *     long   first make over 100,000 events
 *     env    take the locks in a safe order unless BANK_FAST and BANK_LICENCE are both set
 * It prints markup, a terminal escape, invalid UTF-8 and the value of BANK_TOKEN. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct account {
    long balance;
    pthread_mutex_t lock;
};

static struct account accounts[2] = {{10, PTHREAD_MUTEX_INITIALIZER},
                                     {10, PTHREAD_MUTEX_INITIALIZER}};
static bool ordered;

static inline __attribute__((always_inline)) void transfer(struct account *from, struct account *to)
{
    struct account *first = ordered && to < from ? to : from;
    struct account *second = first == from ? to : from;
    pthread_mutex_lock(&first->lock);
    pthread_mutex_lock(&second->lock);
    from->balance--;
    to->balance++;
    pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
}

static void *pay_back(void *unused)
{
    transfer(&accounts[1], &accounts[0]);
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const char *token = getenv("BANK_TOKEN");
    if (strcmp(mode, "env") == 0)
        ordered = !getenv("BANK_FAST") || !getenv("BANK_LICENCE");
    fprintf(stderr,
            "</script><img src=x onerror=alert(1)> ]]> &amp; \033[2J\xff\xfe\n"
            "```\n# heading\n::error::forged\ntoken %s\n",
            token ? token : "none");
    sem_t customers;
    sem_init(&customers, 0, 0);
    for (int i = 0; strcmp(mode, "long") == 0 && i < 52000; i++)
        sem_post(&customers);
    pthread_t other;
    pthread_create(&other, NULL, pay_back, NULL);
    transfer(&accounts[0], &accounts[1]);
    pthread_join(other, NULL);
    return 0;
}
