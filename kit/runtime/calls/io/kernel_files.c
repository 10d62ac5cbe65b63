#include "kernel_files.h"

#include "descriptor.h"
#include "runtime/base/text.h"
#include "runtime/core/clock.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_PATH = 64, MAX_COPIES = 8 };

/* Numbered as in proc(5). */
enum { STATE_FIELD = 3, USER_TIME_FIELD = 14, LAST_TIME_FIELD = 17, START_TIME_FIELD = 22 };

typedef void editor(int fd, const char *path);

/* The latest copies, for programs that keep one open and rewind it. */
static struct copy {
    int fd;
    uint64_t inode;
    editor *edit;
    char path[MAX_PATH];
} copies[MAX_COPIES];
static size_t copy_count;

static char real[1 << 16];

static void put(int fd, const char *start, const char *end)
{
    KERNEL(SYS_write, fd, start, end - start);
}

static __attribute__((format(printf, 2, 3))) void print(int fd, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    put(fd, text, text + text_vformat(text, sizeof text, format, arguments));
    va_end(arguments);
}

static const char *past(const char *text, char end)
{
    while (*text && *text++ != end)
        continue;
    return text;
}

static void edit_cpu_list(int fd, const char *path)
{
    (void)path;
    print(fd, shared->settings.cpus > 1 ? "0-%u\n" : "%u\n", shared->settings.cpus - 1);
}

static void edit_uptime(int fd, const char *path)
{
    (void)path;
    const uint64_t up = clock_read(CLOCK_BOOTTIME) / CLOCK_TICK;
    const uint64_t idle =
        (MONOTONIC_START + clock_idle_time()) / CLOCK_TICK * shared->settings.cpus;
    print(fd, "%lu.%02lu %lu.%02lu\n", up / 100, up % 100, idle / 100, idle % 100);
}

static void edit_load(int fd, const char *path)
{
    (void)path;
    print(fd, "0.00 0.00 0.00 1/%u 1\n", world->live.length);
}

/* The first real processor, once for each that the target sees, as the cores of one package. */
static void edit_cpuinfo(int fd, const char *path)
{
    text_read_file(path, real, sizeof real);
    for (uint32_t cpu = 0; cpu < shared->settings.cpus; cpu++) {
        const char *unwritten = real, *line = real;
        for (; *line && *line != '\n'; line = past(line, '\n')) {
            const bool counts = text_after(line, "siblings") || text_after(line, "cpu cores");
            if (!counts && !text_after(line, "processor") && !text_after(line, "core id") &&
                !text_after(line, "apicid") && !text_after(line, "initial apicid"))
                continue;
            put(fd, unwritten, past(line, ':'));
            print(fd, " %u\n", counts ? shared->settings.cpus : cpu);
            unwritten = past(line, '\n');
        }
        put(fd, unwritten, past(line, '\n'));
    }
}

static void edit_system_stat(int fd, const char *path)
{
    (void)path;
    const uint32_t cpus = shared->settings.cpus;
    const uint64_t busy = (now() - clock_idle_time()) / CLOCK_TICK;
    const uint64_t up = clock_read(CLOCK_BOOTTIME) / CLOCK_TICK;
    print(fd, "cpu  %lu 0 0 %lu 0 0 0 0 0 0\n", busy, up * cpus - busy);
    for (uint32_t cpu = 0; cpu < cpus; cpu++)
        print(fd, "cpu%u %lu 0 0 %lu 0 0 0 0 0 0\n", cpu, cpu ? 0 : busy, cpu ? up : up - busy);
    print(fd, "intr 0\nctxt 0\nbtime %lu\nprocesses %u\n",
          ((uint64_t)shared->settings.realtime - MONOTONIC_START) / SECOND, shared->totals.threads);
    print(fd, "procs_running 1\nprocs_blocked 0\nsoftirq 0\n");
}

/* A zombie is still a member. */
static const struct process *member_at(const char *path)
{
    const char *digits = text_after(path, "/proc/");
    const int32_t pid = (int32_t)text_number(&digits, 10);
    for (uint32_t index = shared->totals.processes; index-- > 0;)
        if (shared->processes[index].pid == pid)
            return &all_processes[index];
    return NULL;
}

static void edit_process_stat(int fd, const char *path)
{
    text_read_file(path, real, sizeof real);
    const struct process *member = member_at(path);
    const char *unwritten = real, *field = real;
    for (const char *at = real; *at; at++)
        if (*at == ')')
            field = past(at, ' ');
    for (int number = STATE_FIELD; *field && number < START_TIME_FIELD; number++) {
        const char *next = past(field, ' ');
        if (member && number >= USER_TIME_FIELD && number <= LAST_TIME_FIELD) {
            put(fd, unwritten, field);
            print(fd, "%lu ", number == USER_TIME_FIELD ? member->cpu_time / CLOCK_TICK : 0);
            unwritten = next;
        }
        field = next;
    }
    if (!*field)
        return;
    put(fd, unwritten, field);
    const uint64_t started = least(text_number(&field, 20), MONOTONIC_START / CLOCK_TICK);
    print(fd, "%lu", member ? (MONOTONIC_START + member->birth) / CLOCK_TICK : started);
    put(fd, field, field + strlen(field));
}

static const struct {
    const char *path;
    editor *edit;
} files[] = {
    {"/sys/devices/system/cpu/online", edit_cpu_list},
    {"/sys/devices/system/cpu/possible", edit_cpu_list},
    {"/sys/devices/system/cpu/present", edit_cpu_list},
    {"/proc/cpuinfo", edit_cpuinfo},
    {"/proc/loadavg", edit_load},
    {"/proc/stat", edit_system_stat},
    {"/proc/uptime", edit_uptime},
};

/* Sets `real_path`, which is free of links such as /proc/self. */
static editor *find_editor(const char *path, int fd, char real_path[MAX_PATH])
{
    const char *name = text_base_name(path);
    size_t i = 0;
    while (i < COUNT_OF(files) && strcmp(text_base_name(files[i].path), name) != 0)
        i++;
    if (i == COUNT_OF(files))
        return NULL;
    char link[32];
    text_format(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    const long length = KERNEL(SYS_readlink, link, real_path, MAX_PATH - 1);
    real_path[length < 0 ? 0 : length] = '\0';
    if (strcmp(real_path, files[i].path) == 0)
        return files[i].edit;
    const char *pid = text_after(real_path, "/proc/");
    const bool of_process =
        pid && text_number(&pid, 10) && (strcmp(pid, "/stat") == 0 || text_after(pid, "/task/"));
    return of_process && files[i].edit == edit_system_stat ? edit_process_stat : NULL;
}

static void fill(const struct copy *copy)
{
    KERNEL(SYS_ftruncate, copy->fd, 0);
    KERNEL(SYS_lseek, copy->fd, 0, SEEK_SET);
    copy->edit(copy->fd, copy->path);
    KERNEL(SYS_lseek, copy->fd, 0, SEEK_SET);
}

void kernel_file_opened(const char *path, int fd, long flags)
{
    struct copy copy = {.fd = fd};
    copy.edit = find_editor(path, fd, copy.path);
    const long memory = copy.edit ? KERNEL(SYS_memfd_create, "jostle", 0) : -1;
    if (memory < 0)
        return;
    KERNEL(SYS_dup3, memory, fd, flags & O_CLOEXEC);
    KERNEL(SYS_close, memory);
    copy.inode = descriptor_inspect(fd).inode;
    fill(&copy);
    size_t slot = 0;
    while (slot < least(copy_count, MAX_COPIES) && copies[slot].fd != fd)
        slot++;
    copies[slot < least(copy_count, MAX_COPIES) ? slot : copy_count++ % MAX_COPIES] = copy;
}

void kernel_file_rewound(int fd)
{
    for (size_t i = 0; i < least(copy_count, MAX_COPIES); i++) {
        if (copies[i].fd != fd)
            continue;
        if (descriptor_inspect(fd).inode == copies[i].inode)
            fill(&copies[i]);
        else
            copies[i].fd = -1;
    }
}
