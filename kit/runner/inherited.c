#include "inherited.h"

#include "guard/judge.h"
#include "guard/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct descriptor {
    int fd;
    int flags;
    off_t offset;
    char *path; /* NULL for a pipe or a socket */
    int decoy;  /* or -1 */
};

struct inherited {
    GArray *descriptors;
};

#define EACH(item, inherited)                                                                   \
    for (struct descriptor *item = (struct descriptor *)(void *)(inherited)->descriptors->data; \
         item->fd; item++)

static bool is_writable(const struct descriptor *descriptor)
{
    return descriptor->path && (descriptor->flags & O_ACCMODE) != O_RDONLY;
}

/* Any write gives it a time. One that could also be read counts as used from the start. */
static int make_decoy(const struct descriptor *descriptor, off_t size)
{
    const int decoy = memfd_create("inherited", MFD_CLOEXEC);
    if (ftruncate(decoy, size) == 0 && (descriptor->flags & O_ACCMODE) == O_WRONLY)
        futimens(decoy, (const struct timespec[2]){{0}, {0}});
    lseek(decoy, descriptor->offset, SEEK_SET);
    return decoy;
}

static void add_descriptor(struct inherited *inherited, int fd)
{
    struct stat status;
    char path[PATH_MAX];
    if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) != 0)
        return;
    struct descriptor descriptor = {fd, fcntl(fd, F_GETFL), lseek(fd, 0, SEEK_CUR), NULL, -1};
    if ((S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && status.st_nlink > 0 &&
        path_of_descriptor(fd, path) > 0 && !path_within(path, "/proc"))
        descriptor.path = g_strdup(path);
    if (is_writable(&descriptor))
        descriptor.decoy = make_decoy(&descriptor, status.st_size);
    if (descriptor.path || S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode))
        g_array_append_val(inherited->descriptors, descriptor);
}

struct inherited *inherited_new(void)
{
    struct inherited *inherited = g_new(struct inherited, 1);
    inherited->descriptors = g_array_new(true, true, sizeof(struct descriptor));
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        add_descriptor(inherited, (int)strtol(name, NULL, 10));
    return inherited;
}

void inherited_free(struct inherited *inherited)
{
    EACH(descriptor, inherited)
    {
        g_free(descriptor->path);
        close(descriptor->decoy);
    }
    g_array_unref(inherited->descriptors);
    g_free(inherited);
}

bool inherited_decoy_was_used(struct inherited *inherited)
{
    bool used = false;
    EACH(descriptor, inherited)
    {
        struct stat status;
        if (descriptor->decoy >= 0 && fstat(descriptor->decoy, &status) == 0 && status.st_mtime) {
            close(descriptor->decoy);
            descriptor->decoy = -1;
            used = true;
        }
    }
    return used;
}

void inherited_list_written(const struct inherited *inherited, GStrvBuilder *paths)
{
    EACH(descriptor, inherited)
    if (is_writable(descriptor))
        g_strv_builder_add(paths, descriptor->path);
}

/* A negative errno value if it cannot be. */
static long open_anew(const struct descriptor *descriptor, struct shared *shared)
{
    long args[6] = {(long)descriptor->path, descriptor->flags & ~O_TMPFILE};
    struct judge *judge = judge_take(shared, 0);
    const enum ruling ruling = judge_files(judge, SYS_open, args);
    const long fd = ruling == RULING_STOP     ? -ECANCELED
                    : ruling == RULING_ANSWER ? judge->answer
                                              : KERNEL(SYS_open, args[0], args[1] | O_CLOEXEC);
    judge_give_back(judge);
    judge_view_result(shared, SYS_open, args, has_view(shared->control.guards) ? fd : 0);
    return fd;
}

static void replace_file(const struct descriptor *descriptor, struct shared *shared)
{
    const long fd = open_anew(descriptor, shared);
    if (fd >= 0) {
        lseek((int)fd, descriptor->offset, SEEK_SET);
        dup2((int)fd, descriptor->fd);
        close((int)fd);
    } else if (is_writable(descriptor)) {
        judge_stop(shared, NEED_REAL_FILE, descriptor->path, -fd);
    } else {
        /* It was opened with rights that this user lacks, and so cannot use to change it. */
        lseek(descriptor->fd, descriptor->offset, SEEK_SET);
    }
}

void inherited_replace(const struct inherited *inherited, struct shared *shared)
{
    EACH(descriptor, inherited)
    {
        if (descriptor->decoy >= 0)
            dup2(descriptor->decoy, descriptor->fd);
        else if (descriptor->path)
            replace_file(descriptor, shared);
        else if (shared->control.guards & NEED_SERVER)
            dup2(STDIN_FILENO, descriptor->fd); /* a keeper's is /dev/null */
    }
}
