/* What glibc and the processor offer beyond system calls. */
#include "../cases.h"

#include <dlfcn.h>
#include <sched.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <x86intrin.h>

enum { PAGE = 4096, ADVICE_GUARD_INSTALL = 102 };

static void *idle(void *unused)
{
    return unused;
}

/* A kernel before 6.13 refuses the advice. */
CASE(has_a_guard_region)
{
    char *memory =
        mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGE, ADVICE_GUARD_INSTALL);
    for (int i = 0; i < 3; i++) {
        const pthread_t first = start_thread(idle, NULL), second = start_thread(idle, NULL);
        join(first);
        join(second);
    }
}

/* Only glibc's own stacks may be kept from run to run. */
static void *use_own_stack(void *unused)
{
    char *stack = mmap(NULL, 4UL * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    CHECK(stack[PAGE] == 0);
    stack[PAGE] = 1;
    CHECK(madvise(stack, 4UL * PAGE, MADV_DONTNEED) == 0 && stack[PAGE] == 0);
    stack[PAGE] = 1;
    return unused;
}

CASE(maps_a_stack_for_a_fiber)
{
    join(start_thread(use_own_stack, NULL));
}

static int ends[2];
static sem_t never;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

static void *wait_for_ever(void *how)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    char byte;
    if (how == ends)
        CHECK(read(ends[0], &byte, 1) < 0 && !"returned");
    while (how == &never)
        sem_wait(&never);
    while (!how)
        pause();
    pthread_mutex_lock(&lock);
    pthread_cleanup_push(unlock, &lock);
    for (;;)
        pthread_cond_wait(&condition, &lock);
    pthread_cleanup_pop(true);
}

CASE(cancels_at_any_moment)
{
    CHECK(pipe(ends) == 0 && sem_init(&never, 0, 0) == 0);
    void *ways[] = {ends, &never, NULL, &lock};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        const pthread_t thread = start_thread(wait_for_ever, ways[i]);
        sched_yield();
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
}

struct rseq_area {
    uint32_t cpu_id_start, cpu_id;
    uint64_t section;
};

static long counters[4096];

static bool add_on_this_processor(volatile struct rseq_area *area)
{
    const uint32_t cpu = area->cpu_id_start;
    __asm__ goto(".pushsection __rseq_cs, \"aw\"\n"
                 ".balign 32\n"
                 "3: .long 0, 0\n"
                 ".quad 1f, 2f - 1f, 4f\n"
                 ".popsection\n"
                 "lea 3b(%%rip), %%rax\n"
                 "mov %%rax, 8(%0)\n"
                 "1: cmp %1, 4(%0)\n"
                 "jnz 4f\n"
                 "mov (%2), %%rax\n"
                 "add $1, %%rax\n"
                 "mov %%rax, (%2)\n"
                 "2: jmp 5f\n"
                 ".byte 0x0f, 0xb9, 0x3d\n"
                 ".long 0x53053053\n"
                 "4: jmp %l[aborted]\n"
                 "5:"
                 :
                 : "r"(area), "r"(cpu), "r"(&counters[cpu])
                 : "rax", "memory", "cc"
                 : aborted);
    return true;
aborted:
    return false;
}

static void *count_by_processor(void *offset)
{
    struct rseq_area *area = (void *)((char *)__builtin_thread_pointer() + *(ptrdiff_t *)offset);
    CHECK((int)area->cpu_id == sched_getcpu());
    for (int done = 0; done < 3;)
        done += add_on_this_processor(area);
    return NULL;
}

CASE(restartable_sequences_lose_nothing)
{
    const unsigned *size = dlsym(RTLD_DEFAULT, "__rseq_size");
    void *offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
    if (!size || !*size)
        return;
    const int cpu = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    const pthread_t thread = start_thread(count_by_processor, offset);
    count_by_processor(offset);
    join(thread);
    CHECK(counters[cpu] == 6);
}

static int vdso_clock(struct timespec *time)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*function)(clockid_t, struct timespec *) =
        vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
    return (function ? function : clock_gettime)(CLOCK_MONOTONIC, time);
}

VIRTUAL_CASE(every_clock_sees_a_sleep)
{
    struct timespec before, after;
    unsigned processor = 0;
    const uint64_t cycles = __rdtsc();
    CHECK(vdso_clock(&before) == 0 && sleep(100) == 0 && vdso_clock(&after) == 0);
    CHECK(after.tv_sec - before.tv_sec == 100);
    CHECK((__rdtscp(&processor) - cycles) / 3000000000 == 100 && (int)processor == sched_getcpu());
}

CASE(readings_change_only_their_own_registers)
{
    uint64_t narrow = UINT64_MAX, wide = UINT64_MAX, beside = 7, low = 0, high = 0;
    bool carry = false;
    __asm__ volatile("stc; rdtsc" : "=a"(low), "=d"(high), "+c"(beside), "=@ccc"(carry));
    CHECK(carry && beside == 7 && (low | high) >> 32 == 0);
    if (!__builtin_cpu_supports("avx2")) /* every processor that has it has rdrand */
        return;
    register uint64_t extended __asm__("r13") = 0;
    __asm__ volatile("1: rdrand %w0; jnc 1b; 2: rdrand %k1; jnc 2b; 3: rdrand %2; jnc 3b"
                     : "+b"(narrow), "+S"(wide), "+r"(extended)
                     :
                     : "cc");
    CHECK(narrow >> 16 == UINT64_MAX >> 16 && wide >> 32 == 0 && extended >> 32 != 0);
}

static volatile int sink;

/* That file differs at each reading, and jostle leaves it alone. */
CASE_OF_KIND("parts", depends_on_a_real_file)
{
    const pthread_t thread = start_thread(idle, NULL);
    FILE *file = fopen("/proc/sys/kernel/random/uuid", "r");
    for (int digit = 0; file && (digit = fgetc(file)) != EOF;)
        if (digit & 1)
            sched_yield(); /* where the runs part */
        else
            sink++;
    join(thread);
}

/* Prints what must be the same in every run with one seed. */
CASE_OF_KIND("prints", readings)
{
    uint64_t random = 0;
    struct timespec time;
    if (__builtin_cpu_supports("avx2"))
        __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(random) : : "cc");
    uint32_t (*arc4)(void) = dlsym(RTLD_DEFAULT, "arc4random");
    CHECK(vdso_clock(&time) == 0);
    printf("%llu %lu %ld %u %lu\n", __rdtsc(), random, time.tv_nsec, arc4 ? arc4() : 0,
           *(const uint64_t *)getauxval(AT_RANDOM));
}
