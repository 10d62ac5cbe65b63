/* Files, their locks and FIFOs do what the kernel's do. */
#include "waits.h"

#include <spawn.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

static void *await_event(void *unused)
{
    sleeper = gettid();
    CHECK(read(ends[0], buffer, 4096) > 0);
    flag = 1;
    return unused;
}

CASE(a_file_event_reaches_its_reader_beside_a_spinner)
{
    enter_tmpdir();
    ends[0] = inotify_init();
    CHECK(inotify_add_watch(ends[0], ".", IN_CREATE) >= 0);
    const pthread_t thread = start_sleeper(await_event);
    CHECK(mkdir("new", 0700) == 0);
    while (!flag)
        continue;
    join(thread);
}

static void *spin(void *unused)
{
    sleeper = gettid();
    while (!flag)
        sched_yield();
    return unused;
}

CASE(proc_shows_a_thread_as_it_would_be)
{
    block(SIGUSR1);
    const pthread_t thread = start_thread(spin, NULL);
    while (!sleeper)
        usleep(1000);
    CHECK(shows(sleeper, "State:\tR") && shows(sleeper, "SigBlk:\t0000000000000200"));
    flag = 1;
    join(thread);
}

static struct timespec changed(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status.st_ctim;
}

CASE(losing_a_name_changes_a_file)
{
    enter_tmpdir();
    const int fd = creat("file", 0600);
    const struct timespec before = changed(fd);
    CHECK(usleep(2 * MOMENT) == 0 && unlink("file") == 0);
    CHECK(changed(fd).tv_sec != before.tv_sec || changed(fd).tv_nsec != before.tv_nsec);
}

CASE(a_read_moves_the_access_time)
{
    struct stat before, after;
    struct statvfs system;
    enter_tmpdir();
    const int fd = open("file", O_RDWR | O_CREAT, 0600);
    CHECK(pwrite(fd, "x", 1, 0) == 1 && fstat(fd, &before) == 0 && fstatvfs(fd, &system) == 0);
    CHECK(usleep(2 * MOMENT) == 0 && read(fd, buffer, 1) == 1 && fstat(fd, &after) == 0);
    CHECK((system.f_flag & ST_NOATIME) ||
          memcmp(&before.st_atim, &after.st_atim, sizeof after.st_atim) != 0);
}

static struct flock reused_lock = {.l_type = F_WRLCK};

static void *take_reused_lock(void *unused)
{
    sleeper = gettid();
    CHECK(fcntl(ends[1], F_OFD_SETLKW, &reused_lock) == 0);
    return unused;
}

CASE(a_file_lock_reads_its_request_once)
{
    enter_tmpdir();
    for (int i = 0; i < 2; i++)
        ends[i] = open("locked", O_RDWR | O_CREAT, 0600);
    CHECK(unlink("locked") == 0 && fcntl(ends[0], F_OFD_SETLK, &reused_lock) == 0);
    const pthread_t thread = start_sleeper(take_reused_lock);
    reused_lock.l_type = F_UNLCK;
    CHECK(fcntl(ends[0], F_OFD_SETLK, &reused_lock) == 0);
    join(thread);
    FAILS(fcntl(ends[0], F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), EAGAIN);
}

static void *open_until_interrupted(void *unused)
{
    sleeper = gettid();
    FAILS(open("removed", O_WRONLY), EINTR);
    return unused;
}

CASE(removing_a_fifo_does_not_wake_its_opener)
{
    enter_tmpdir();
    handle(SIGUSR1, ignore_signal, 0);
    CHECK(mkfifo("removed", 0600) == 0);
    const pthread_t thread = start_sleeper(open_until_interrupted);
    CHECK(unlink("removed") == 0 && usleep(MOMENT) == 0 && pthread_kill(thread, SIGUSR1) == 0);
    join(thread);
}

BROKEN_CASE(old_data_in_a_fifo_is_to_stand_for_a_writer)
{
    enter_tmpdir();
    CHECK(mkfifo("fifo", 0600) == 0 && open("fifo", O_RDONLY | O_NONBLOCK) >= 0);
    const int writer = open("fifo", O_WRONLY);
    CHECK(write(writer, "x", 1) == 1 && close(writer) == 0);
    CHECK(open("fifo", O_RDONLY) >= 0);
}

static void *spawn_on_fifo(void *unused)
{
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    CHECK(posix_spawn_file_actions_init(&actions) == 0);
    CHECK(posix_spawn_file_actions_addopen(&actions, 0, "fifo", O_RDONLY, 0) == 0);
    CHECK(posix_spawnp(&child, "true", &actions, NULL, (char *[]){"true", NULL}, environ) == 0);
    CHECK(reap(child) == 0);
    return unused;
}

CASE(a_thread_wakes_a_child_that_has_yet_to_exec)
{
    enter_tmpdir();
    CHECK(mkfifo("fifo", 0600) == 0);
    const pthread_t parent = start_thread(spawn_on_fifo, NULL);
    CHECK(usleep(MOMENT) == 0 && open("fifo", O_WRONLY) >= 0);
    join(parent);
}

BROKEN_CASE(a_parent_is_to_wake_a_child_that_has_yet_to_exec)
{
    enter_tmpdir();
    CHECK(mkfifo("fifo", 0600) == 0);
    spawn_on_fifo(NULL);
    CHECK(open("fifo", O_WRONLY) >= 0);
}

static void *vfork_and_sleep(void *unused)
{
    const pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): Linux allows it, and programs do it */
        sleeper = getpid();
        pause();
        _exit(0);
    }
    CHECK(WTERMSIG(reap(child)) == flag);
    return unused;
}

CASE(a_child_that_has_yet_to_exec_can_be_killed)
{
    for (int i = 0; i < 2; i++) {
        sleeper = 0;
        flag = i ? SIGKILL : SIGTERM;
        const pthread_t parent = start_sleeper(vfork_and_sleep);
        CHECK(kill(sleeper, flag) == 0);
        join(parent);
    }
}

CASE(a_limit_on_address_space_is_the_targets_own)
{
    struct rlimit limit = {256L << 20, 256L << 20};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0 && getrlimit(RLIMIT_AS, &limit) == 0);
    CHECK(limit.rlim_cur == 256L << 20 && limit.rlim_max == 256L << 20);
    CHECK(mmap(NULL, 200L << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    CHECK(mmap(NULL, 256L << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}
