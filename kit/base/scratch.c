#include "scratch.h"

#include "message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closes `fd`. It goes by descriptors, so that nobody can lead it elsewhere with a link. */
static void empty_open_folder(int fd, dev_t device)
{
    struct stat status;
    DIR *folder = fstat(fd, &status) == 0 && status.st_dev == device ? fdopendir(fd) : NULL;
    if (!folder) {
        close(fd);
        return;
    }
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmod(fd, S_IRWXU);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (g_str_equal(name, ".") || g_str_equal(name, "..") || unlinkat(fd, name, 0) == 0)
            continue;
        const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        int inner = openat(fd, name, flags);
        if (inner < 0 && errno == EACCES && fchmodat(fd, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
            inner = openat(fd, name, flags);
        empty_open_folder(inner, device);
        unlinkat(fd, name, AT_REMOVEDIR);
    }
    closedir(folder);
}

void empty_folder(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && chmod(path, S_IRWXU) == 0)
        empty_open_folder(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                          status.st_dev);
}

scratch_t *scratch_new(GError **error)
{
    g_autofree char *base = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_build_filename(base, "jostle-XXXXXX", NULL);
    if (g_mkdtemp(path))
        return g_steal_pointer(&path);
    fail(error, "cannot make a folder in %s (%s); set TMPDIR to one that is writable", base,
         g_strerror(errno));
    return NULL;
}

void scratch_free(scratch_t *path)
{
    if (!path)
        return;
    empty_folder(path);
    rmdir(path);
    g_free(path);
}
