/* Small bugs whose stories are checked. The argument chooses one. A comment such as "@read" marks a
 * line for the tests. */
#include <assert.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))

typedef void *routine(void *);

static void run_both(routine *first, routine *second, void *argument)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, argument);
    pthread_create(&threads[1], NULL, second, argument);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* The main thread relies on another being quicker, and crashes before that one has started. */

static int *volatile table;

static void *load_table(void *unused)
{
    table = calloc(4, sizeof *table); /* @publish */
    return unused;
}

static int unready(void)
{
    pthread_t loader;
    pthread_create(&loader, NULL, load_table, NULL);
    const int entry = table[1]; /* @unready */
    pthread_join(loader, NULL);
    return entry;
}

/* A cache keeps an old price. Both threads also count their work, which decides nothing. */

static atomic_int price = 10, cached;
static atomic_long work;

static void count_work(int rounds)
{
    while (rounds--)
        work++;
}

static void *fill_cache(void *unused)
{
    const int seen = price;
    count_work(5);
    cached = seen; /* @fill */
    count_work(100);
    return unused;
}

static void *raise_price(void *unused)
{
    count_work(5);
    price = 12;
    cached = 0;
    count_work(100);
    return unused;
}

static int stale(void)
{
    run_both(fill_cache, raise_price, NULL);
    count_work(100);
    const int shown = cached;          /* @show */
    assert(shown == 0 || shown == 12); /* @assert */
    return 0;
}

/* Two locks on the heap are taken in two orders, through two layers. */

struct account {
    void *handle;
};

static APART void *os_lock_new(void)
{
    void *volatile lock = calloc(1, sizeof(pthread_mutex_t));
    return lock;
}

static APART int os_lock(void *lock)
{
    return pthread_mutex_lock(lock) ? -1 : 0; /* @wrapper */
}

static APART int os_unlock(void *lock)
{
    return pthread_mutex_unlock(lock) ? -1 : 0;
}

static APART void enter(struct account *account)
{
    if (os_lock(account->handle))
        abort();
}

static void *pay(void *argument)
{
    struct account *accounts = argument;
    enter(&accounts[0]);
    enter(&accounts[1]); /* @pay */
    os_unlock(accounts[1].handle);
    os_unlock(accounts[0].handle);
    return NULL;
}

static void *refund(void *argument)
{
    struct account *accounts = argument;
    enter(&accounts[1]);
    enter(&accounts[0]); /* @refund */
    os_unlock(accounts[0].handle);
    os_unlock(accounts[1].handle);
    return NULL;
}

static int wrapped(void)
{
    struct account accounts[2];
    accounts[0].handle = os_lock_new(); /* @first_lock */
    accounts[1].handle = os_lock_new();
    run_both(pay, refund, accounts);
    return 0;
}

/* Two threads each think that a job is theirs to free; or one frees it under the other. */

struct job {
    long padding[4];
    atomic_int *result;
};

static atomic_int claimed, result;

static void *finish(void *job)
{
    if (!claimed) {
        claimed = 1;
        free(job); /* @finish */
        result++;
    }
    return NULL;
}

static void *cancel(void *job)
{
    if (!claimed) {
        claimed = 2;
        free(job); /* @cancel */
        result--;
    }
    return NULL;
}

static void *report(void *argument)
{
    struct job *job = argument;
    if (!claimed)
        ++*job->result; /* @use */
    return NULL;
}

static int freed(routine *first)
{
    struct job *job = malloc(sizeof *job); /* @allocate */
    job->result = &result;
    run_both(first, cancel, job);
    return 0;
}

/* A block is used for one thing, freed, and used for another, which is then raced on. */

struct header {
    volatile long checksum;
};

static void *do_nothing(void *unused)
{
    return unused;
}

static APART void seal(struct header *header)
{
    header->checksum = 7;
}

static void *add_one(void *counter)
{
    const long seen = *(volatile long *)counter;
    *(volatile long *)counter = seen + 1; /* @count */
    return NULL;
}

static int reused(void)
{
    run_both(do_nothing, do_nothing, NULL);
    union {
        struct header header;
        volatile long counter;
    } slot;
    seal(&slot.header);
    memset(&slot, 0, sizeof slot);
    run_both(add_one, add_one, &slot);
    return slot.counter != 2;
}

/* Two locks that are built from a futex, as Rust's are, taken in two orders. */

static atomic_int left_word, right_word;

static void word_lock(atomic_int *word)
{
    int expected = 0;
    if (atomic_compare_exchange_strong(word, &expected, 1))
        return;
    while (atomic_exchange(word, 2) != 0)
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void word_unlock(atomic_int *word)
{
    if (atomic_exchange(word, 0) == 2)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static void *take_words(void *first)
{
    atomic_int *second = first == &left_word ? &right_word : &left_word;
    word_lock(first);
    word_lock(second);
    word_unlock(second);
    word_unlock(first);
    return NULL;
}

static int words(void)
{
    pthread_t other;
    pthread_create(&other, NULL, take_words, &left_word);
    take_words(&right_word);
    return pthread_join(other, NULL);
}

/* A reader pairs the old array with the new array's length. The old one is never freed. */

static int *volatile items;
static volatile int item_count = 1;

static void *grow_items(void *unused)
{
    int *larger = calloc(2, sizeof *larger);
    larger[0] = larger[1] = 1;
    items = larger; /* @swap */
    item_count = 2;
    return unused;
}

static void *read_last_item(void *unused)
{
    const volatile int *seen = items;
    if (seen[item_count - 1] != 1) /* @old */
        abort();
    return unused;
}

static int swapped(void)
{
    items = calloc(2, sizeof *items);
    items[0] = 1;
    run_both(read_last_item, grow_items, NULL);
    return 0;
}

/* A writer leaves the flushing to whoever has the lock, who may have looked already. */

static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;
static atomic_int dirty;

static void *write_and_flush(void *unused)
{
    dirty = 1;
    if (pthread_mutex_trylock(&flushing) == 0) { /* @try */
        dirty = 0;
        pthread_mutex_unlock(&flushing);
    }
    return unused;
}

static int tried(void)
{
    run_both(write_and_flush, write_and_flush, NULL);
    return dirty;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "unready") == 0)
        return unready();
    if (strcmp(name, "stale") == 0)
        return stale();
    if (strcmp(name, "wrapped") == 0)
        return wrapped();
    if (strcmp(name, "words") == 0)
        return words();
    if (strcmp(name, "swapped") == 0)
        return swapped();
    if (strcmp(name, "tried") == 0)
        return tried();
    if (strcmp(name, "reused") == 0)
        return reused();
    return freed(strcmp(name, "twice") == 0 ? finish : report);
}
