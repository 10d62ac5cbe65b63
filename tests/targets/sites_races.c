/* Races and waits that only sites in machine code can reach. Usage: sites_races CASE */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long counter;
static atomic_long atomic_counter;
static atomic_int flag;
static atomic_int lock;
static atomic_int published[2];
static uint32_t rounds = 50000000;

static void together(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, NULL);
    pthread_create(&threads[1], NULL, second, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

/* What compilers make of counter++. */
static void *increment(void *unused)
{
    __asm__ volatile("incq %0" : "+m"(counter));
    return unused;
}

static void *increment_atomically(void *unused)
{
    atomic_counter++;
    return unused;
}

static void *increment_under_spinlock(void *unused)
{
    for (int i = 0; i < 20; i++) {
        while (atomic_exchange(&lock, 1))
            continue;
        increment(NULL);
        atomic_store_explicit(&lock, 0, memory_order_release);
    }
    return unused;
}

/* Work on private memory, with a loop bound that is read each time round. */
static __attribute__((noinline)) uint32_t compute(void)
{
    uint32_t *table = calloc(4096, sizeof *table);
    uint32_t state = 1;
    for (uint32_t i = 0; i < *(volatile uint32_t *)&rounds; i++) {
        state = state * 1664525 + 1013904223;
        table[state >> 20] += i;
    }
    state += table[7];
    free(table);
    return state;
}

static void *set_flag(void *unused)
{
    flag = 1;
    return unused;
}

static void *sleep_then_set_flag(void *unused)
{
    sleep(60);
    return set_flag(unused);
}

static void *compute_then_set_flag(void *unused)
{
    counter = compute();
    return set_flag(unused);
}

static void *spin(void *unused)
{
    while (!flag)
        continue;
    return unused;
}

static void *spin_with_pause(void *unused)
{
    while (!flag)
        __builtin_ia32_pause();
    return unused;
}

static void *spin_counting(void *unused)
{
    static volatile long spins;
    while (!flag)
        spins = spins + 1;
    return unused;
}

static __attribute__((noinline)) int read_flag(void)
{
    return flag;
}

static void *spin_through_call(void *unused)
{
    while (!read_flag())
        continue;
    return unused;
}

/* Loses the flag if it was set between the two instructions. */
static void *reset_then_spin(void *unused)
{
    if (!flag)
        flag = 0;
    return spin(unused);
}

static void take_turns(int own)
{
    for (int i = 0; i < 3000; i++) {
        while (flag != own)
            continue;
        counter++;
        flag = !own;
    }
}

static void *ping(void *unused)
{
    take_turns(0);
    return unused;
}

static void *pong(void *unused)
{
    take_turns(1);
    return unused;
}

static void *compute_then_publish(void *unused)
{
    counter = compute();
    atomic_store_explicit(&published[0], 1, memory_order_relaxed);
    atomic_store_explicit(&published[1], 1, memory_order_relaxed);
    return unused;
}

static void *compute_then_check(void *unused)
{
    const uint32_t result = compute();
    const int first = atomic_load_explicit(&published[0], memory_order_relaxed);
    assert(!first || atomic_load_explicit(&published[1], memory_order_relaxed) || !result);
    return unused;
}

/* The work takes a few hundredths of a second. */
static void *watch_the_clock(void *unused)
{
    for (int tenths = 0; !flag; tenths++) {
        assert(tenths < 20);
        usleep(100000);
    }
    return unused;
}

static int *volatile target = &(int){0};

static void *clear_target(void *unused)
{
    target = NULL;
    return unused;
}

static void *read_target(void *unused)
{
    if (target)
        counter = *target;
    return unused;
}

extern const char guarded_store[];

/* As a garbage collector does: checks where the fault is, and lets the store try again. */
static void unprotect(int signal, siginfo_t *info, void *context)
{
    if (((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] != (greg_t)guarded_store)
        _exit(signal);
    mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

static void *store_through_fault(void *unused)
{
    struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO};
    long *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, NULL, &action);
    assert(action.sa_sigaction == unprotect);
    __asm__ volatile("add (%0), %%rax; guarded_store: incq (%0)" : : "D"(page) : "rax", "memory");
    counter = *page;
    return unused;
}

static const struct {
    const char *name;
    void *(*first)(void *);
    void *(*second)(void *);
    long expected; /* of both counters together, or 0 for any */
} cases[] = {
    {"lost-update", increment, increment, 2},
    {"atomic-update", increment_atomically, increment_atomically, 2},
    {"spinlock", increment_under_spinlock, increment_under_spinlock, 40},
    {"spin", spin, set_flag, 0},
    {"spin-counting", spin_counting, set_flag, 0},
    {"spin-through-call", spin_through_call, set_flag, 0},
    {"spin-on-sleeper", spin, sleep_then_set_flag, 0},
    {"pause-on-sleeper", spin_with_pause, sleep_then_set_flag, 0},
    {"spin-on-worker", spin, compute_then_set_flag, 0},
    {"ping-pong", ping, pong, 6000},
    {"spin-for-ever", reset_then_spin, set_flag, 0},
    {"race-after-work", compute_then_publish, compute_then_check, 0},
    {"null", clear_target, read_target, 0},
    {"handled-fault", store_through_fault, set_flag, 1},
    {"watchdog", watch_the_clock, compute_then_set_flag, 0},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            together(cases[i].first, cases[i].second);
            return cases[i].expected && counter + atomic_counter != cases[i].expected;
        }
    }
    fputs("no such case\n", stderr);
    return 2;
}
