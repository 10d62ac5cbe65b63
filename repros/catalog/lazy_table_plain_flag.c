/* Check-then-act on plain memory. A lookup table is built on first use, guarded
 * by an ordinary int that is set before the table is filled. A second thread
 * that tests the flag while the first is still filling goes on with a partly
 * empty table and gets a wrong checksum. No library call lies in the window. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 2, BYTES = 64 };

struct file {
    int rounds;
    unsigned char data[BYTES];
    unsigned checksum;
};

static struct file files[THREADS];
static unsigned table[16];

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    abort();
}

/* Stands in for real computation. */
static unsigned mix(unsigned x, int rounds)
{
    while (rounds-- > 0)
        x = (x ^ (x >> 15)) * 2654435761u + 1;
    return x;
}

static unsigned shift_nibble(unsigned c)
{
    for (int bit = 0; bit < 4; bit++)
        c = c & 1 ? (c >> 1) ^ 0xedb88320u : c >> 1;
    return c;
}

static void fill_table(void)
{
    for (unsigned i = 0; i < 16; i++)
        table[i] = shift_nibble(i);
}

static void need_table(void)
{
#ifdef FIXED
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
#else
    static int ready;
    if (!ready) {
        ready = 1;
        fill_table();
    }
#endif
}

static void *pack(void *arg)
{
    struct file *f = arg;
    unsigned state = 1, c = ~0u;
    for (int i = 0; i < BYTES; i++)
        f->data[i] = (unsigned char)((state = mix(state, f->rounds)) >> 24);
    need_table();
    for (int i = 0; i < BYTES; i++) {
        c ^= f->data[i];
        c = (c >> 4) ^ table[c & 15];
        c = (c >> 4) ^ table[c & 15];
    }
    f->checksum = c;
    return NULL;
}

int main(void)
{
    pthread_t t[THREADS];
    for (int i = 0; i < THREADS; i++) {
        files[i].rounds = 500 + 8000 * i;
        if (pthread_create(&t[i], NULL, pack, &files[i]))
            die("cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++) {
        unsigned c = ~0u;
        pthread_join(t[i], NULL);
        for (int k = 0; k < BYTES; k++)
            c = shift_nibble(shift_nibble(c ^ files[i].data[k]));
        if (c != files[i].checksum)
            die("checksum came from an unfinished table");
    }
    return 0;
}
