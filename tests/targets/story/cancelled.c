/* A failed fsync cancels a job that is finished all the same. No survey sees `job` shared, and
 * the program is large and busy enough for a search to leave its uses unarmed. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline, aligned(256)))
#define SIX(code) code code code code code code

static int done;
static int *volatile job = &done;
static volatile int table[1 << 16];

static APART void fill_table(void)
{
    for (int i = 0; i < 1 << 10; i++) {
        SIX(SIX(SIX(SIX(table[i] = i;))))
    }
}

static APART void *finish(void *unused)
{
    *job = 1; /* @use */
    return unused;
}

static APART void *cancel(void *unused)
{
    job = NULL; /* @cancel */
    return unused;
}

static APART void *flush(void *unused)
{
    const int log = open(getenv("TMPDIR"), O_TMPFILE | O_WRONLY, 0600);
    for (int i = 0; i < 16; i++)
        fsync(log);
    return fsync(log) == 0 ? unused : cancel(unused);
}

int main(void)
{
    pthread_t flusher;
    pthread_create(&flusher, NULL, flush, NULL);
    fill_table();
    pthread_join(flusher, NULL);
    return finish(NULL) != NULL;
}
