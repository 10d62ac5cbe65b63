#include "paths.h"

#include <errno.h>

static bool put(char *path, size_t at, const char *text)
{
    const size_t size = strlen(text) + 1;
    if (at + size > PATH_MAX)
        return false;
    memmove(path + at, text, size);
    return true;
}

bool path_add(char *path, const char *more)
{
    return put(path, strlen(path), more);
}

bool path_set(char *path, const char *text)
{
    return put(path, 0, text);
}

bool path_join(char *path, const char *folder, const char *name)
{
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (!put(path, length + 1, name))
        return false;
    for (size_t i = 0; i < length; i++)
        path[i] = folder[i];
    path[length] = '/';
    return true;
}

void path_add_number(char *path, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10));
    path_add(path, first);
}

const char *path_within(const char *path, const char *folder)
{
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return *folder && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/')
               ? path + length
               : NULL;
}

size_t path_name_offset(const char *path)
{
    size_t offset = strlen(path);
    while (offset > 0 && path[offset - 1] == '/')
        offset--;
    while (offset > 0 && path[offset - 1] != '/')
        offset--;
    return offset;
}

long path_read_link(long folder, const char *path, char *text)
{
    const long length = KERNEL(SYS_readlinkat, folder, path, text, PATH_MAX - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

long path_of_descriptor(long fd, char *path)
{
    if (fd < 0)
        return fd == AT_FDCWD ? KERNEL(SYS_getcwd, path, PATH_MAX) : -EBADF;
    path_set(path, "/proc/thread-self/fd/");
    path_add_number(path, (uint64_t)fd);
    return path_read_link(AT_FDCWD, path, path);
}
