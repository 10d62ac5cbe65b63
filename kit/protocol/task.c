#include "task.h"

#include "protocol/arch/kernel.h"

#include <fcntl.h>
#include <time.h>

/* Counted from the state, which follows the program's name. */
enum {
    PARENT_FIELD = 1,
    CHILD_FAULTS_FIELD = 8,
    USER_TIME_FIELD = 11,
    SYSTEM_TIME_FIELD = 12,
    THREADS_FIELD = 17,
    STATUS_FIELD = 49
};

static char *append(char *end, const char *text)
{
    while ((*end = *text++))
        end++;
    return end;
}

static char *append_number(char *end, uint32_t number)
{
    uint32_t unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit > 0; unit /= 10)
        *end++ = (char)('0' + number / unit % 10);
    return end;
}

static struct task parse(const char *field, const char *end)
{
    struct task task = {.state = *field};
    uint64_t value = 0;
    for (int number = 0; field < end; field++) {
        if (*field != ' ' && *field != '\n') {
            value = value * 10 + (uint64_t)(*field & 0xf);
            continue;
        }
        if (number == PARENT_FIELD)
            task.parent = (int32_t)value;
        else if (number == CHILD_FAULTS_FIELD)
            task.had_children = value;
        else if (number == USER_TIME_FIELD || number == SYSTEM_TIME_FIELD)
            task.cpu += value;
        else if (number == THREADS_FIELD)
            task.threads = (uint32_t)value;
        else if (number == STATUS_FIELD)
            task.status = (int32_t)value;
        number++;
        value = 0;
    }
    return task;
}

static long read_file(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
    char path[48];
    char *end = append_number(append(path, "/proc/"), (uint32_t)pid);
    append(append_number(append(end, "/task/"), (uint32_t)tid), name);
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    const long length = KERNEL(SYS_read, fd, text, size);
    KERNEL(SYS_close, fd);
    return length;
}

struct task task_read_from(int fd)
{
    char text[640] = "";
    const long length = KERNEL(SYS_pread64, fd, text, sizeof text, 0);
    /* The name is in brackets, and may itself hold any character. */
    for (long i = length - 3; i >= 0; i--)
        if (text[i] == ')')
            return parse(text + i + 2, text + length);
    return (struct task){.state = 'X'};
}

struct task task_read(int32_t pid, int32_t tid)
{
    char path[48];
    char *end = append_number(append(path, "/proc/"), (uint32_t)pid);
    append(append_number(append(end, "/task/"), (uint32_t)tid), "/stat");
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    const struct task task = task_read_from((int)fd);
    KERNEL(SYS_close, fd);
    return task;
}

bool task_descends(int32_t task, int32_t ancestor)
{
    enum { MAX_ANCESTORS = 4096 };
    for (int depth = 0; depth < MAX_ANCESTORS && task > 1; depth++)
        if ((task = task_read(task, task).parent) == ancestor)
            return true;
    return false;
}

/* In nanoseconds; 0 if the kernel does not say. */
static uint64_t first_threads_time(int32_t pid)
{
    char text[24] = "";
    read_file(pid, pid, "/schedstat", text, sizeof text - 1);
    uint64_t time = 0;
    for (const char *digit = text; *digit >= '0' && *digit <= '9'; digit++)
        time = time * 10 + (uint64_t)(*digit - '0');
    return time;
}

/* The kernel counts a process's processor time in all, and its first thread's alone. That is read
 * second, so that a lone thread which is still running does not fall short of the whole. */
void task_count_free_threads(struct process_record *process)
{
    enum { CLOCK_OF_SCHEDULER = 2 };
    const int32_t pid = process->pid;
    struct timespec all = {0};
    if (process->controlled || process->free_threads != FREE_THREADS_UNKNOWN ||
        KERNEL(SYS_clock_gettime, (int)(~(uint32_t)pid << 3 | CLOCK_OF_SCHEDULER), &all))
        return;
    const uint64_t first = first_threads_time(pid);
    const struct task task = task_read(pid, pid);
    char child = 0;
    if (task.threads > 1 || task.had_children || read_file(pid, pid, "/children", &child, 1) > 0)
        process->free_threads = FREE_THREADS_SOME;
    else if (first && task.state != 'X')
        process->free_threads = (uint64_t)all.tv_sec * 1000000000 + (uint64_t)all.tv_nsec > first
                                    ? FREE_THREADS_SOME
                                    : FREE_THREADS_NONE;
}
