/* Between a store and a load lie stores to a frame that is gone by the load. Nothing can fail. */
#include <pthread.h>

#define APART __attribute__((noinline))

typedef long pair __attribute__((vector_size(16)));
enum { STORES = 12 };

static volatile int mine, theirs, seen;

static APART void scribble(volatile pair *scratch)
{
    for (int i = 0; i < STORES; i++)
        scratch[i] = (pair){-1, -1};
}

/* Each depth has sites of its own, so that the search tries them all. */
#define DEFINE_DEPTH(depth)                        \
    static APART void use_frame_##depth(void)      \
    {                                              \
        volatile pair scratch[(depth)*STORES];     \
        scribble(scratch);                         \
    }                                              \
    static APART void store_and_load_##depth(void) \
    {                                              \
        mine = (depth);                            \
        use_frame_##depth();                       \
        seen = theirs;                             \
    }
DEFINE_DEPTH(2)
DEFINE_DEPTH(3)
DEFINE_DEPTH(4)
DEFINE_DEPTH(5)

static void *store_and_load(void *unused)
{
    theirs = 1;
    seen = mine;
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, store_and_load, NULL);
    store_and_load_2();
    store_and_load_3();
    store_and_load_4();
    store_and_load_5();
    return pthread_join(other, NULL);
}
