#include "process_table.h"

#include "../common/system.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_SIZE = 64, FIRST_TEXT_SIZE = 1024 };
enum { STATE_FIELD = 3, PARENT_FIELD = 4, START_TIME_FIELD = 22 }; /* numbered as in proc(5) */

static void *resize(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count, size);
    if (!memory)
        die("cannot allocate memory");
    return memory;
}

/* The caller frees the text. NULL means that the file's process has gone. */
static char *read_text(const char *path)
{
    const int descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    char *text = NULL;
    for (size_t length = 0, size = FIRST_TEXT_SIZE; descriptor >= 0; size *= 2) {
        text = resize(text, size + 1, 1);
        const ssize_t count = read_fully(descriptor, text + length, size - length);
        if (count < 0)
            break;
        length += (size_t)count;
        if (length < size) {
            text[length] = '\0';
            close(descriptor);
            return text;
        }
    }
    if (errno != ENOENT && errno != ESRCH)
        err(EXIT_FAILURE, "cannot read %s", path);
    if (descriptor >= 0)
        close(descriptor);
    free(text);
    return NULL;
}

int64_t process_table_uptime(void)
{
    char *text = read_text("/proc/uptime");
    if (!text)
        errx(EXIT_FAILURE, "there is no /proc/uptime; mount /proc");
    const int64_t hundredths = (int64_t)(strtod(text, NULL) * 100 + 0.5);
    free(text);
    return hundredths * (NANOSECONDS_PER_SECOND / 100);
}

bool process_parse(const char *text, struct process *process)
{
    /* The name may itself hold spaces and brackets. */
    const char *name = strchr(text, '('), *cursor = strrchr(text, ')');
    if (!name || !cursor || cursor < name)
        return false;
    *process = (struct process){.pid = (pid_t)strtol(text, NULL, 10)};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(cursor - name - 1), name + 1);
    for (int field = STATE_FIELD; field <= START_TIME_FIELD; field++) {
        cursor = strchr(cursor, ' ');
        if (!cursor++)
            return false;
        if (field == STATE_FIELD)
            process->ended = *cursor == 'Z' || *cursor == 'X';
        if (field == PARENT_FIELD)
            process->parent = (pid_t)strtol(cursor, NULL, 10);
    }
    process->started = strtoll(cursor, NULL, 10) * (NANOSECONDS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return true;
}

bool process_table_find(pid_t pid, struct process *process)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    char *text = read_text(path);
    const bool found = text && process_parse(text, process);
    free(text);
    return found;
}

static bool append_process(struct process_list *list, pid_t pid)
{
    struct process process;
    if (!process_table_find(pid, &process))
        return false;
    list->items = resize(list->items, list->count + 1, sizeof process);
    list->items[list->count++] = process;
    return true;
}

/* Returns false when a child went meanwhile: the kernel's list may then have skipped another. */
static bool list_children(pid_t parent, struct process_list *list)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
    char *text = read_text(path);
    bool intact = true;
    for (char *cursor = text; cursor && intact;) {
        const pid_t child = (pid_t)strtol(cursor, &cursor, 10);
        if (child == 0)
            break;
        intact = append_process(list, child) && list->items[list->count - 1].parent == parent;
    }
    free(text);
    return intact;
}

struct process_list process_table_children(pid_t parent)
{
    struct process_list list = {0};
    while (!list_children(parent, &list))
        list.count = 0;
    return list;
}

struct process_list process_table_all(void)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        die("cannot list /proc");
    struct process_list list = {0};
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            append_process(&list, pid);
    }
    closedir(directory);
    return list;
}
