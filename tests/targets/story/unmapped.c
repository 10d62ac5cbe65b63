/* A reader goes on with a page that the main thread has unmapped. */
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static volatile int *page;
static volatile int is_closed;

static void *reader(void *unused)
{
    page[0] = 1;
    if (!is_closed)
        page[1] = page[0];
    return unused;
}

int main(void)
{
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, reader, NULL);
    while (!page[0])
        continue;
    is_closed = 1;
    munmap((void *)page, PAGE);
    return pthread_join(thread, NULL);
}
