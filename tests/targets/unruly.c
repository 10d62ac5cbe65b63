/* Things that targets do to their surroundings. Usage: unruly SCENARIO. Each then loses an update
 * between two threads, unless "fixed" follows. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_int counter;
static int fixed;

static void *count(void *unused)
{
    if (fixed)
        atomic_fetch_add(&counter, 1);
    else
        atomic_store(&counter, atomic_load(&counter) + 1);
    return unused;
}

static void flood(void)
{
    static char line[1 << 16];
    memset(line, 'x', sizeof line - 1);
    puts("first line");
    for (int i = 0; i < 5000; i++)
        puts(line);
    puts("last line");
}

static void daemonise(void)
{
    if (fork() != 0)
        return;
    setsid();
    signal(SIGTERM, SIG_IGN);
    if (fork() != 0)
        _exit(0);
    for (;;)
        pause();
}

static void scribble(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "/SYSV"))
            memset((void *)strtoul(line, NULL, 16), 0xa5, 1 << 16);
}

static int misbehave(const char *scenario)
{
    if (strcmp(scenario, "flood") == 0)
        flood();
    else if (strcmp(scenario, "close") == 0)
        return close_range(0, ~0U, 0);
    else if (strcmp(scenario, "chdir") == 0)
        return chdir("/");
    else if (strcmp(scenario, "user") == 0)
        return geteuid() == 0 ? setuid(65534) : 0;
    else if (strcmp(scenario, "daemon") == 0)
        daemonise();
    else if (strcmp(scenario, "group") == 0)
        return signal(SIGTERM, SIG_IGN) == SIG_ERR || kill(0, SIGTERM);
    else if (strcmp(scenario, "scribble") == 0)
        scribble();
    return 0;
}

int main(int argc, char **argv)
{
    fixed = argc > 2;
    pthread_t thread;
    if (misbehave(argv[1]) || pthread_create(&thread, NULL, count, NULL))
        return 2;
    count(NULL);
    pthread_join(thread, NULL);
    return counter != 2;
}
