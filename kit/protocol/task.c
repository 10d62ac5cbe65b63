#include "task.h"

#include "protocol/arch/kernel.h"

#include <fcntl.h>

/* Counted from the state, which follows the program's name. */
enum {
    PARENT_FIELD = 1,
    CHILD_FAULTS_FIELD = 8,
    USER_TIME_FIELD = 11,
    SYSTEM_TIME_FIELD = 12,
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
        else if (number == STATUS_FIELD)
            task.status = (int32_t)value;
        number++;
        value = 0;
    }
    return task;
}

struct task task_read(int32_t pid, int32_t tid)
{
    char path[48], text[640] = "";
    char *end = append_number(append(path, "/proc/"), (uint32_t)pid);
    append(append_number(append(end, "/task/"), (uint32_t)tid), "/stat");
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    const long length = KERNEL(SYS_read, fd, text, sizeof text);
    KERNEL(SYS_close, fd);
    /* The name is in brackets, and may itself hold any character. */
    for (long i = length - 3; i >= 0; i--)
        if (text[i] == ')')
            return parse(text + i + 2, text + length);
    return (struct task){.state = 'X'};
}

bool task_descends(int32_t task, int32_t ancestor)
{
    enum { MAX_ANCESTORS = 4096 };
    for (int depth = 0; depth < MAX_ANCESTORS && task > 1; depth++)
        if ((task = task_read(task, task).parent) == ancestor)
            return true;
    return false;
}
