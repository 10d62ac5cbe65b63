/* Two threads each raise a flag and then look at the other's: fences WAY. Only `none` is wrong. */
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };

static volatile int mine, theirs, saw_theirs = 1;
static volatile int *volatile published;
static __thread volatile int own;
static char *page;

static void *raise_and_look(void *unused)
{
    theirs = 1;
    saw_theirs = mine;
    return unused;
}

/* The second store has no site, and must still not be seen before the first. */
static void *store_to_own(void *unused)
{
    published = &own;
    theirs = 1;
    own = 1;
    while (!mine)
        continue;
    return unused;
}

static void look_at_own(void)
{
    while (!published)
        continue;
    if (*published && !theirs)
        abort();
}

static void fence(const char *way)
{
    if (strcmp(way, "mprotect") == 0)
        mprotect(page, PAGE, PROT_NONE);
    else if (strcmp(way, "membarrier") == 0)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    else
        atomic_thread_fence(memory_order_seq_cst);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "none";
    const int uses_own = strcmp(way, "thread-local") == 0;
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    pthread_t other;
    pthread_create(&other, NULL, uses_own ? store_to_own : raise_and_look, NULL);
    if (uses_own)
        look_at_own();
    mine = 1;
    fence(way);
    const int saw_mine = theirs;
    pthread_join(other, NULL);
    if (!saw_mine && !saw_theirs)
        abort();
    return 0;
}
