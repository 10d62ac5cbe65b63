/* Build with: -static */
/* What a program may notice of how it was started, and what each C library does in its own way. */
#include "../cases.h"

#include <elf.h>
#include <fcntl.h>
#include <jostle.h>
#include <limits.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define OWN_FILE "/proc/self/exe"

static void *idle(void *unused)
{
    return unused;
}

static void await_success(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

CASE(sees_its_own_file)
{
    char path[PATH_MAX] = "", real[PATH_MAX], name[16] = "";
    const char *given = (const char *)getauxval(AT_EXECFN);
    CHECK(readlink(OWN_FILE, path, sizeof path - 1) > 0);
    CHECK(realpath(given, real) && strcmp(path, real) == 0);
    struct stat linked, named;
    CHECK(fstat(open(OWN_FILE, O_RDONLY), &linked) == 0 && stat(given, &named) == 0);
    CHECK(linked.st_ino == named.st_ino);
    CHECK(lstat(OWN_FILE, &linked) == 0 && S_ISLNK(linked.st_mode));
    CHECK(readlink(OWN_FILE, path, 2) == 2);
    CHECK(prctl(PR_GET_NAME, name) == 0);
    CHECK(strncmp(name, strrchr(given, '/') + 1, sizeof name - 1) == 0);
}

CASE(has_a_plain_start)
{
    extern const Elf64_Ehdr __ehdr_start; /* NOLINT(bugprone-reserved-identifier) */
    for (char **entry = environ; *entry; entry++)
        CHECK(!strstr(*entry, "JOSTLE_RUN") && !strstr(*entry, "libjostle"));
    CHECK(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    CHECK(getauxval(AT_PHNUM) == __ehdr_start.e_phnum);
    CHECK(syscall(SYS_brk, 0) > 0);
}

CASE(starts_a_thread)
{
    static __thread int own = 7;
    join(start_thread(idle, NULL));
    CHECK(own == 7);
}

static void *become_self(void *by_descriptor)
{
    char *words[] = {"again", "starts_a_thread", NULL};
    if (by_descriptor)
        fexecve(open(OWN_FILE, O_RDONLY | O_CLOEXEC), words, environ);
    else
        execv(OWN_FILE, words);
    abort();
}

CASE(runs_itself_again)
{
    await_success(start_child(become_self, NULL));
    await_success(start_child(become_self, "by descriptor"));
    join(start_thread(become_self, NULL));
}

CASE(spawns_a_shell_that_runs_it)
{
    pid_t child = 0;
    char *words[] = {"sh", "-c", "\"$0\" starts_a_thread; exec \"$0\" sees_its_own_file",
                     (char *)getauxval(AT_EXECFN), NULL};
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0);
    await_success(child);
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, words, environ) == ENOENT);
    CHECK(posix_spawn(&child, OWN_FILE, NULL, NULL, (char *[]){"again", "starts_a_thread", NULL},
                      environ) == 0);
    await_success(child);
}

static void *start_another(void *unused)
{
    return join(start_thread(idle, unused));
}

static void *fork_and_start_another(void *unused)
{
    await_success(start_child(start_another, unused));
    return unused;
}

CASE(forks_from_a_thread)
{
    join(start_thread(fork_and_start_another, NULL));
}

static sem_t posted;

static void post(void *unused)
{
    (void)unused;
    sem_post(&posted);
}

static void *read_for_ever(void *fd)
{
    char byte;
    pthread_cleanup_push(post, NULL);
    CHECK(read((int)(intptr_t)fd, &byte, 1) == INT_MAX);
    pthread_cleanup_pop(0);
    return NULL;
}

CASE(cancels_a_reader)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && sem_init(&posted, 0, 0) == 0);
    const pthread_t thread = start_thread(read_for_ever, (void *)(intptr_t)ends[0]);
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    CHECK(sem_trywait(&posted) == 0);
}

static void *post_and_end(void *unused)
{
    post(unused);
    return unused;
}

/* In musl such a thread unmaps its own stack. */
CASE(detaches_threads)
{
    CHECK(sem_init(&posted, 0, 0) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_detach(start_thread(post_and_end, NULL)) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(sem_wait(&posted) == 0);
    usleep(1000);
}

static void *lock_and_end(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    return NULL;
}

/* These locks name their owner's id, and the first is taken before runs are forked. */
CASE(holds_locks_that_know_their_owner)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t checked, robust;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    CHECK(pthread_mutex_init(&checked, &attributes) == 0 && pthread_mutex_lock(&checked) == 0);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(&robust, &attributes) == 0);
    join(start_thread(lock_and_end, &robust));
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD && pthread_mutex_unlock(&checked) == 0);
}

static volatile sig_atomic_t caught;

static void catch (int signal)
{
    caught = signal;
}

CASE(signals_itself)
{
    signal(SIGUSR1, catch);
    join(start_thread(idle, NULL));
    CHECK(raise(SIGUSR1) == 0 && caught == SIGUSR1);
}

static pthread_spinlock_t spinlock;
static int counted;

static void *count_under_spinlock(void *unused)
{
    pthread_spin_lock(&spinlock);
    counted++;
    pthread_spin_unlock(&spinlock);
    return unused;
}

CASE(spins)
{
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    const pthread_t thread = start_thread(count_under_spinlock, NULL);
    count_under_spinlock(NULL);
    join(thread);
    CHECK(counted == 2);
}

VIRTUAL_CASE(sleeps_for_an_hour)
{
    const time_t start = time(NULL);
    sleep(3600);
    CHECK(time(NULL) - start >= 3600 && time(NULL) - start <= 3601);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool stop;

static void *await_stop(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!stop)
        pthread_cond_wait(&changed, &lock); /* waits for ever */
    pthread_mutex_unlock(&lock);
    return unused;
}

BROKEN_CASE(loses_a_wakeup)
{
    const pthread_t thread = start_thread(await_stop, NULL);
    stop = true;
    pthread_cond_broadcast(&changed);
    join(thread);
}

static int await_change(const struct timespec *deadline)
{
    return deadline ? pthread_cond_timedwait(&changed, &lock, deadline)
                    : pthread_cond_wait(&changed, &lock);
}

static void *trust_one_wakeup(void *deadline)
{
    pthread_mutex_lock(&lock);
    if (!stop)
        await_change(deadline);
    CHECK(stop);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void *check_each_wakeup(void *deadline)
{
    pthread_mutex_lock(&lock);
    while (!stop)
        CHECK(await_change(deadline) == 0);
    pthread_cond_signal(&changed); /* for the next waiter */
    CHECK(pthread_mutex_unlock(&lock) == 0);
    return NULL;
}

static void wake_waiters(void *(*waiter)(void *), int count, bool is_timed, int sharing)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setpshared(&attributes, sharing);
    pthread_cond_init(&changed, &attributes);
    struct timespec deadline = {time(NULL) + 3600, 0};
    pthread_t threads[3];
    stop = false;
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(waiter, is_timed ? &deadline : NULL);
    usleep(1000);
    pthread_mutex_lock(&lock);
    stop = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < count; i++)
        join(threads[i]);
    CHECK(pthread_cond_destroy(&changed) == 0);
}

BROKEN_CASE(trusts_a_wakeup)
{
    wake_waiters(trust_one_wakeup, 1, false, PTHREAD_PROCESS_PRIVATE);
}

BROKEN_CASE(trusts_a_timed_wakeup)
{
    wake_waiters(trust_one_wakeup, 1, true, PTHREAD_PROCESS_PRIVATE);
}

BROKEN_CASE(trusts_a_shared_wakeup)
{
    wake_waiters(trust_one_wakeup, 1, false, PTHREAD_PROCESS_SHARED);
}

CASE(checks_every_wakeup)
{
    wake_waiters(check_each_wakeup, 3, false, PTHREAD_PROCESS_PRIVATE);
    wake_waiters(check_each_wakeup, 3, true, PTHREAD_PROCESS_PRIVATE);
    wake_waiters(check_each_wakeup, 3, false, PTHREAD_PROCESS_SHARED);
}

static void *split_words(void *text)
{
    const char *first = strtok(text, " "), *second = strtok(NULL, " ");
    CHECK(second && *second == *first);
    return NULL;
}

BROKEN_CASE(shares_strtok)
{
    const pthread_t thread = start_thread(split_words, (char[]){"a a"});
    split_words((char[]){"b b"});
    join(thread);
}

BROKEN_CASE(takes_a_choice)
{
    CHECK(JOSTLE_CHOICE(3) != 2);
}

/* As a packer's stub does, it goes on in fresh memory: here only to exit_group(0). */
LOOSE_CASE(unpacks_itself)
{
    static const unsigned char code[] = {0xb8, SYS_exit_group, 0, 0, 0, 0x31, 0xff, 0x0f, 0x05};
    void *memory = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    ((void (*)(void))memcpy(memory, code, sizeof code))();
}

/* The tests have an injector replace this. */
__attribute__((noinline, weak)) int fetch(void);
int fetch(void)
{
    return 0;
}

static void *report_errors(void *unused)
{
    void *volatile block = malloc(100);
    if (!block || fetch() != 0) {
        perror("stopped");
        abort();
    }
    free(block);
    return unused;
}

CASE(reports_errors_in_a_thread)
{
    join(start_thread(report_errors, NULL));
}
