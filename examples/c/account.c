#include "account.h"

#include <pthread.h>

struct account {
    pthread_mutex_t lock;
    int balance;
    int amount;
};

static void *withdraw(void *argument)
{
    struct account *account = argument;
    pthread_mutex_lock(&account->lock);
    if (account->balance >= account->amount) {
#ifndef FIXED
        /* The bug: the lock is let go between the check and the change. */
        pthread_mutex_unlock(&account->lock);
        pthread_mutex_lock(&account->lock);
#endif
        account->balance -= account->amount;
    }
    pthread_mutex_unlock(&account->lock);
    return NULL;
}

int withdraw_twice(int balance, int amount)
{
    struct account account = {PTHREAD_MUTEX_INITIALIZER, balance, amount};
    pthread_t other;
    pthread_create(&other, NULL, withdraw, &account);
    withdraw(&account);
    pthread_join(other, NULL);
    return account.balance;
}
