/* Two threads lose a deposit, and main aborts.
 *
 * It reads the file that its first argument names, and saves the balance beside it. With a second
 * argument it does nothing unless LEDGER_MODE is "unlocked mode". With a third it never ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int balance;
static volatile int deposits;

static __attribute__((noinline)) int with_interest(int amount)
{
    return amount + deposits / 100;
}

static __attribute__((noinline)) void *deposit(void *unused)
{
    const int seen = balance;
    deposits++;
    const int amount = with_interest(10);
    balance = seen + amount;
    return unused;
}

static void keep_books(const char *path)
{
    char line[64], saved[256];
    FILE *file = fopen(path, "r");
    if (!file || !fgets(line, sizeof line, file))
        exit(2);
    fclose(file);
    snprintf(saved, sizeof saved, "%s.saved", path);
    file = fopen(saved, "w");
    fprintf(file, "%d\n", balance);
    fclose(file);
}

int main(int argc, char **argv)
{
    for (unsigned long turn = argc > 3; turn != 0; turn++)
        __asm__ volatile("" : "+r"(turn));
    const char *mode = getenv("LEDGER_MODE");
    if (argc > 2 && (!mode || strcmp(mode, "unlocked mode") != 0))
        return 0;
    pthread_t other;
    pthread_create(&other, NULL, deposit, NULL);
    deposit(NULL);
    pthread_join(other, NULL);
    if (argc > 1)
        keep_books(argv[1]);
    printf("the balance is %d\n", balance);
    fflush(stdout);
    if (balance != 20)
        abort();
    return 0;
}
