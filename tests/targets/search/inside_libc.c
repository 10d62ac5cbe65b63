/* Races on state that POSIX leaves to the caller to guard: inside_libc STATE [fixed]. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 40, DAY = 86400 };

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static bool fixed;
static FILE *stream;
static void (*use)(long me, int round);

static void use_environment(long me, int round)
{
    char name[32];
    snprintf(name, sizeof name, "ADDED_%d", round);
    if (me ? !getenv("STEADY") : setenv(name, "1", 1) != 0)
        abort();
}

static void use_time(long me, int round)
{
    (void)round;
    const time_t moment = me * DAY;
    if (gmtime(&moment)->tm_mday != 1 + me)
        abort();
}

static void use_tokens(long me, int round)
{
    (void)round;
    char text[] = "a b";
    text[2] = (char)('0' + me);
    strtok(text, " ");
    if (strtok(NULL, " ") != text + 2)
        abort();
}

static void use_stream(long me, int round)
{
    fputs_unlocked(me + round > ROUNDS ? "no" : "ab", stream);
}

static void *work(void *me)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (fixed)
            pthread_mutex_lock(&guard);
        use((long)me, round);
        if (fixed)
            pthread_mutex_unlock(&guard);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static char buffer[4096];
    fixed = argc > 2;
    use = strcmp(argv[1], "environment") == 0 ? use_environment
          : strcmp(argv[1], "time") == 0      ? use_time
          : strcmp(argv[1], "tokens") == 0    ? use_tokens
                                              : use_stream;
    stream = fopen("/dev/null", "w");
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    fputs("!", stream);
    setenv("STEADY", "1", 1);
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)1);
    work(NULL);
    pthread_join(other, NULL);
    if (use == use_stream && strlen(buffer) != 1 + 2 * 2 * ROUNDS)
        abort();
    return 0;
}
