#include "folder.h"

#include "protocol/arch/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

const char *folder_each(const char *path, const char *(*visit)(const char *name, long folder))
{
    _Alignas(8) char entries[2048] = {0};
    const char *found = NULL;
    const long folder = KERNEL(SYS_open, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long size;
         !found && (size = KERNEL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; !found && at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                found = visit(entry->d_name, folder);
            at += entry->d_reclen;
        }
    }
    KERNEL(SYS_close, folder);
    return found;
}
