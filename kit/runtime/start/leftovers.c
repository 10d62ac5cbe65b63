#include "leftovers.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/folder.h"
#include "runtime/base/text.h"
#include "runtime/core/begin.h"

#include <fcntl.h>
#include <jostle_tests.h>
#include <poll.h>
#include <sys/stat.h>

/* The warm process puts back the offsets of this many. */
enum { MAX_DESCRIPTORS = 64, MAX_PROGRAM_BYTES = 1 << 18 };

/* What the first program was started with, which every run shares in any case. */
struct inherited {
    size_t count;
    uint64_t inodes[MAX_INHERITED];
};

static RUN_STATE(struct inherited, inherited);
static uint64_t scratch_files, counters; /* a bit for each descriptor */

static struct {
    char text[2 * MAX_PROGRAM_BYTES];
    uint32_t process;
} program;

static const char *refuse_file(const char *name, long folder)
{
    (void)name, (void)folder;
    return "loading them leaves a file in TMPDIR";
}

static const char *note_inherited(const char *name, long folder)
{
    const long fd = (long)text_number(&name, 10);
    struct stat status = {0};
    if (fd != folder && inherited->count < MAX_INHERITED && KERNEL(SYS_fstat, fd, &status) == 0)
        inherited->inodes[inherited->count++] = status.st_ino;
    return NULL;
}

static bool is_inherited(uint64_t inode)
{
    for (size_t i = 0; i < inherited->count; i++)
        if (inherited->inodes[i] == inode)
            return true;
    return false;
}

static bool has_input(long fd)
{
    struct pollfd input = {.fd = (int)fd, .events = POLLIN};
    return KERNEL(SYS_poll, &input, 1, 0) > 0;
}

/* An event or epoll descriptor has no type. Those are the interpreter's, for waking its threads.
 * An empty file with no name is what a runner captures a test's output in. */
static const char *check_descriptor(const char *name, long folder)
{
    const long fd = (long)text_number(&name, 10);
    struct stat status = {0};
    if (fd == folder || KERNEL(SYS_fstat, fd, &status) != 0 || is_inherited(status.st_ino))
        return NULL;
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        return "loading them leaves a pipe or a socket open";
    if (!(status.st_mode & S_IFMT) && fd < MAX_DESCRIPTORS && !has_input(fd))
        counters |= UINT64_C(1) << fd;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return NULL;
    if (fd >= MAX_DESCRIPTORS)
        return "loading them leaves many files open";
    prelude_note_descriptor(fd);
    const long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    if ((flags & O_ACCMODE) == O_RDONLY || (flags & O_APPEND))
        return NULL;
    scratch_files |= UINT64_C(1) << fd;
    return status.st_nlink || status.st_size ? "loading them leaves a file open for writing" : NULL;
}

const char *leftovers_find(void)
{
    prelude.last_descriptor = 0;
    const char *obstacle = folder_each(shared->settings.tmpdir, refuse_file);
    return obstacle ? obstacle : folder_each("/proc/self/fd", check_descriptor);
}

void leftovers_renew(void)
{
    for (long fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        uint64_t count = 0;
        if (scratch_files >> fd & 1)
            KERNEL(SYS_ftruncate, fd, 0);
        while ((counters >> fd & 1) && has_input(fd) &&
               KERNEL(SYS_read, fd, &count, sizeof count) > 0)
            continue;
    }
}

/* Appends the bytes in hexadecimal, and a space. NULL if they are missing or do not fit. */
static char *append_hexadecimal(char *end, const char *bytes, long size)
{
    if (!end || size <= 0 || 2 * size + 2 >= program.text + sizeof program.text - end)
        return NULL;
    for (long i = 0; i < size; i++) {
        *end++ = "0123456789abcdef"[(unsigned char)bytes[i] >> 4];
        *end++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *end++ = ' ';
    return end;
}

void leftovers_note_program(void)
{
    static char bytes[MAX_PROGRAM_BYTES];
    if (!inherited->count)
        folder_each("/proc/self/fd", note_inherited);
    if (this_process == 0)
        return;
    char *end = append_hexadecimal(program.text, bytes, KERNEL(SYS_getcwd, bytes, sizeof bytes));
    end = append_hexadecimal(end, bytes, text_read_file("/proc/self/cmdline", bytes, sizeof bytes));
    end = append_hexadecimal(end, bytes, text_read_file("/proc/self/environ", bytes, sizeof bytes));
    program.process = end ? this_process : 0;
}

static bool is_ancestor(uint32_t process)
{
    uint32_t at = this_process;
    while (at != INDEX_NONE && at != process)
        at = shared->processes[at].parent;
    return at == process;
}

const char *tests_describe_program(void)
{
    bool alone = this_process != 0 && program.process == this_process && !world->outsiders &&
                 !world->port_count && !folder_each(shared->settings.tmpdir, refuse_file);
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        alone = alone && is_ancestor(thread->process);
    return alone ? program.text : "";
}
