#include "kernel_files.h"

#include "runtime/base/text.h"
#include "runtime/calls/children.h"
#include "runtime/core/clock.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_PATH = 80 };

/* Numbered as in proc(5). */
enum { STATE_FIELD = 3, USER_TIME_FIELD = 14, LAST_TIME_FIELD = 17, START_TIME_FIELD = 22 };

typedef void editor(int fd, const char *path);

/* A copy is a file in memory, named for the file that it stands in for. */
static RUN_STATE(bool, any_copy);

static char real[1 << 16];

/* What an editor has put out that is not yet in the copy, and where it belongs. */
static struct {
    size_t offset;
    size_t length;
    char text[2048];
} pending;

static void flush(int fd)
{
    KERNEL(SYS_pwrite64, fd, pending.text, pending.length, pending.offset);
    pending.offset += pending.length;
    pending.length = 0;
}

static void put(int fd, const char *start, const char *end)
{
    for (; start < end; start++) {
        if (pending.length == sizeof pending.text)
            flush(fd);
        pending.text[pending.length++] = *start;
    }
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

/* The thread that /proc/PID or /proc/PID/task/TID is about, if it takes turns. */
static const struct thread *thread_at(const char *path)
{
    const char *task = text_find(path, "/task/"),
               *digits = task ? task : text_after(path, "/proc/");
    const struct thread *thread = thread_by_tid((long)text_number(&digits, 10));
    return thread && record_of(thread)->state != THREAD_UNSCHEDULED && !process_of(thread)->stopped
               ? thread
               : NULL;
}

/* To the kernel every thread but one is asleep, waiting for the turn. A thread that an injector has
 * stalled would be running, if it had a processor. */
static bool is_asleep(const struct thread *thread)
{
    return record_of(thread)->state == THREAD_BLOCKED &&
           (thread->wait_mask != UINT64_MAX || thread->mask == UINT64_MAX);
}

static void print_bits(int fd, const char *name, uint64_t bits)
{
    char digits[17] = "";
    for (size_t i = 0; i < 16; i++)
        digits[i] = "0123456789abcdef"[bits >> (60 - 4 * i) & 15];
    print(fd, "%s:\t%s\n", name, digits);
}

static void edit_process_status(int fd, const char *path)
{
    text_read_file(path, real, sizeof real);
    const struct thread *thread = thread_at(path);
    const char *unwritten = real, *line = real;
    for (; *line; line = past(line, '\n')) {
        const bool state = text_after(line, "State:"), blocked = text_after(line, "SigBlk:");
        if (!thread || !(state || (blocked && thread->masked) || text_after(line, "SigCgt:")))
            continue;
        put(fd, unwritten, line);
        unwritten = past(line, '\n');
        if (state)
            print(fd, "State:\t%s\n", is_asleep(thread) ? "S (sleeping)" : "R (running)");
        else if (blocked)
            print_bits(fd, "SigBlk", thread->mask);
        else
            print_bits(fd, "SigCgt", process_of(thread)->handled);
    }
    put(fd, unwritten, line);
}

static void edit_process_stat(int fd, const char *path)
{
    text_read_file(path, real, sizeof real);
    const struct process *member = member_at(path);
    const char *unwritten = real, *field = real;
    for (const char *at = real; *at; at++)
        if (*at == ')')
            field = past(at, ' ');
    const struct thread *thread = thread_at(path);
    if (thread && *field)
        real[field - real] = is_asleep(thread) ? 'S' : 'R';
    for (int number = STATE_FIELD; *field && number < START_TIME_FIELD; number++) {
        const char *next = past(field, ' ');
        if (member && number >= USER_TIME_FIELD && number <= LAST_TIME_FIELD) {
            put(fd, unwritten, field);
            const struct cpu_times used = thread && text_find(path, "/task/")
                                              ? (struct cpu_times){thread->cpu_time, 0}
                                              : own_cpu_time(member);
            print(fd, "%lu ",
                  (number == USER_TIME_FIELD       ? used.user
                   : number == USER_TIME_FIELD + 1 ? used.system
                                                   : 0) /
                      CLOCK_TICK);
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

/* For a path that is free of links such as /proc/self. */
static editor *find_editor(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(path, files[i].path) == 0)
            return files[i].edit;
    const char *rest = text_after(path, "/proc/");
    if (!rest || !text_number(&rest, 10))
        return NULL;
    const char *task = text_after(rest, "/task/");
    if (task && text_number(&task, 10))
        rest = task;
    return strcmp(rest, "/stat") == 0     ? edit_process_stat
           : strcmp(rest, "/status") == 0 ? edit_process_status
                                          : NULL;
}

static bool may_be_edited(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(text_base_name(files[i].path), name) == 0)
            return true;
    return strcmp(name, "status") == 0;
}

static void read_name(int fd, char name[MAX_PATH])
{
    char link[40];
    text_format(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    const long length = KERNEL(SYS_readlink, link, name, MAX_PATH - 1);
    name[length < 0 ? 0 : length] = '\0';
}

/* `old_size` is that of the copy so far. */
static void fill(int fd, const char *path, size_t old_size)
{
    pending.offset = pending.length = 0;
    find_editor(path)(fd, path);
    flush(fd);
    if (pending.offset < old_size)
        KERNEL(SYS_ftruncate, fd, pending.offset);
}

void kernel_file_opened(const char *path, int fd, long flags)
{
    char name[MAX_PATH] = "";
    if (may_be_edited(text_base_name(path)))
        read_name(fd, name);
    const long memory = find_editor(name) ? KERNEL(SYS_memfd_create, name, 0) : -1;
    if (memory < 0)
        return;
    KERNEL(SYS_dup3, memory, fd, flags & O_CLOEXEC);
    KERNEL(SYS_close, memory);
    const struct descriptor copy = descriptor_inspect(fd);
    descriptor_note(&copy, FACT_EDITED);
    *any_copy = true;
    fill(fd, name, 0);
}

void kernel_file_refresh(const struct descriptor *file)
{
    char name[MAX_PATH] = "";
    if (!descriptor_has(file, FACT_EDITED))
        return;
    read_name(file->fd, name); /* "/memfd:PATH (deleted)" */
    for (char *at = name; *at; at++)
        if (*at == ' ')
            *at = '\0';
    const char *path = text_after(name, "/memfd:");
    if (path && find_editor(path))
        fill(file->fd, path, SIZE_MAX);
}

void kernel_file_reading(const struct descriptor *file)
{
    if (*any_copy && descriptor_has(file, FACT_EDITED) &&
        KERNEL(SYS_lseek, file->fd, 0, SEEK_CUR) == 0)
        kernel_file_refresh(file);
}
