/* Ways for a program, or a child of it, to end; and threads that jostle cannot follow. */
#include "../cases.h"

#include <sys/mman.h>
#include <sys/stat.h>

static bool is_broken(const char *part)
{
    const char *broken = getenv("BROKEN");
    return broken && strstr(broken, part);
}

static __attribute__((noinline)) void give_up(void)
{
    exit(1);
}

static __attribute__((noinline)) void check_index(void)
{
    if (is_broken("index"))
        give_up();
    puts("index checked");
}

static __attribute__((noinline)) void check_journal(void)
{
    if (is_broken("journal"))
        give_up();
    puts("journal checked");
}

CASE(two_checks)
{
    check_index();
    check_journal();
}

static volatile int total;

static void *add(void *unused)
{
    for (int i = 0; i < 20; i++)
        total++;
    return unused;
}

BROKEN_CASE(loses_some)
{
    const pthread_t other = start_thread(add, NULL);
    add(NULL);
    join(other);
    if (total != 40) {
        printf("FAIL: lost %d in process %d\n", 40 - total, getpid());
        exit(1);
    }
}

static volatile int *volatile published;

static void *publish(void *value)
{
    published = value;
    return NULL;
}

/* Crashes if the thread is late, or with an argument unless it is early. */
static void *use_published(void *at_once)
{
    static int value;
    start_thread(publish, &value);
    if (!at_once)
        usleep(5000);
    return (void *)(intptr_t)*published;
}

static void *die(void *unused)
{
    (void)unused;
    abort();
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

BROKEN_CASE(child_seldom_crashes)
{
    reap(start_child(use_published, NULL));
}

BROKEN_CASE(child_usually_crashes)
{
    reap(start_child(use_published, ""));
}

BROKEN_CASE(child_crashes_after_a_death_test)
{
    reap(start_child(die, NULL));
    reap(start_child(use_published, NULL));
}

static void *serve(void *unused)
{
    use_published(NULL);
    return wait_for_ever(unused);
}

BROKEN_CASE(worker_crashes_before_it_is_stopped)
{
    const pid_t worker = start_child(serve, NULL);
    sleep(1);
    kill(worker, SIGTERM);
    reap(worker);
}

CASE(death_test_is_cut_short)
{
    const pid_t child = start_child(die, NULL);
    usleep(1000);
    kill(child, SIGKILL);
    reap(child);
}

CASE(death_test_is_not_waited_for)
{
    start_child(die, NULL);
    getppid();
}

static void *take_job(void *ends)
{
    char job = 0;
    CHECK(read(*(int *)ends, &job, 1) == 1);
    return job == 'x' ? die(NULL) : NULL;
}

CASE(either_child_takes_the_fatal_job)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    const pid_t first = start_child(take_job, ends), second = start_child(take_job, ends);
    CHECK(write(ends[1], "x-", 2) == 2);
    reap(first);
    reap(second);
}

static void *nap(void *unused)
{
    usleep(1000);
    return unused;
}

CASE(slow_child_is_aborted_by_its_parent)
{
    const pid_t child = start_child(nap, NULL);
    usleep(5000);
    kill(child, SIGABRT);
    reap(child);
}

static void (*increment)(volatile int *);

static void *call_generated(void *unused)
{
    increment(&total);
    return unused;
}

static void generate(void)
{
    static const unsigned char code[] = {0xff, 0x07, 0xc3}; /* incl (%rdi); ret */
    void *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    increment = page;
}

CASE(generated_code_in_two_threads)
{
    generate();
    const pthread_t other = start_thread(call_generated, NULL);
    call_generated(NULL);
    join(other);
}

CASE(generated_code_in_two_threads_among_much_other)
{
    generate();
    for (int i = 0; i < 600; i++) {
        char *pages = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mprotect(pages, 4096, PROT_READ | PROT_EXEC) == 0);
    }
    const pthread_t other = start_thread(call_generated, NULL);
    call_generated(NULL);
    join(other);
}

CASE(generated_code_in_one_thread)
{
    generate();
    const pthread_t other = start_thread(nap, NULL);
    call_generated(NULL);
    join(other);
}

BROKEN_CASE(fails_the_first_time)
{
    exit(mkdir("ran", S_IRWXU) == 0);
}

BROKEN_CASE(notes_its_run_and_computes)
{
    FILE *runs = fopen("runs", "a");
    CHECK(runs && fputc('\n', runs) != EOF && fclose(runs) == 0);
    for (;;)
        __asm__ volatile("");
}

BROKEN_CASE(locks_an_unmapped_mutex)
{
    join(start_thread(nap, NULL));
    pthread_mutex_t *mutex =
        mmap(NULL, sizeof *mutex, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_lock(mutex);
}
