/* A view is put together in a memory file system, the stage, that is mounted on top of "/" in a new
 * mount namespace. A process's root does not follow a mount made on it, so absolute paths still
 * name the real files, while relative ones name the stage. Last, the view becomes the root. */
#include "isolation.h"

#include "base/message.h"
#include "snapshot/trees.h"
#include "view_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define VIEW "view"

/* A part's paths in the stage, made beforehand because a keeper may not allocate. */
struct staging {
    char *target;
    char *own; /* an overlay's upper folder, an empty folder or a copy */
    char *work;
    char *options;
};

/* Its pointers mean the same in the command as in a child forked from it. */
struct setback {
    int number;
    const char *action;
    const char *path;
};

struct isolator {
    bool privileged;
    char *directory;
    GArray *parts;
    struct staging *stagings;
    char *uid_map;
    char *gid_map;

    /* A keeper's own state */
    int base_namespace; /* the mount namespace that views start from, or -1 */
    int base_root;
    int stage; /* that of its view, or -1 */
    bool network_reusable;
    struct setback setback;
};

/* Passes on whether a system call succeeded, and notes what it was for if not. */
static bool check(struct isolator *isolator, long result, const char *action, const char *path)
{
    if (result < 0)
        isolator->setback = (struct setback){errno, action, path};
    return result >= 0;
}

/* <sys/mount.h> clashes with <linux/mount.h>, and lacks the newer calls before glibc 2.36. */
static long mount_at(const char *source, const char *target, const char *type, unsigned long flags,
                     const char *options)
{
    return syscall(SYS_mount, source, target, type, flags, options);
}

/* Closes `descriptor`, and passes on `result` and its errno. */
static long close_after(int descriptor, long result)
{
    const int number = errno;
    close(descriptor);
    errno = number;
    return result;
}

static long write_setting(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    return file < 0 ? -1 : close_after(file, write(file, text, strlen(text)));
}

static bool enter_user_namespace(struct isolator *isolator)
{
    const char *action = "user namespaces are not allowed here";
    return check(isolator, unshare(CLONE_NEWUSER), action, NULL) &&
           check(isolator, write_setting("/proc/self/setgroups", "deny"), action, NULL) &&
           check(isolator, write_setting("/proc/self/uid_map", isolator->uid_map), action, NULL) &&
           check(isolator, write_setting("/proc/self/gid_map", isolator->gid_map), action, NULL);
}

static bool make_base(struct isolator *isolator)
{
    const char *action = "mount namespaces are not allowed here";
    if (!(isolator->privileged || enter_user_namespace(isolator)) ||
        !check(isolator, unshare(CLONE_NEWNS), action, NULL) ||
        !check(isolator, mount_at(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), action, NULL))
        return false;
    isolator->base_root = open("/", O_PATH | O_CLOEXEC);
    isolator->base_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return check(isolator, MIN(isolator->base_root, isolator->base_namespace), action, NULL);
}

static bool return_to_base(struct isolator *isolator)
{
    const bool back = setns(isolator->base_namespace, CLONE_NEWNS) == 0 &&
                      fchdir(isolator->base_root) == 0 && chroot(".") == 0;
    return check(isolator, back ? 0 : -1, "the last view cannot be left", NULL);
}

/* A network costs more to make than a view, so it serves all later runs, provided that it can be
 * told to keep no port in TIME_WAIT. */
static bool enter_network(struct isolator *isolator)
{
    const char *action = "a private network cannot be made";
    if (isolator->network_reusable)
        return true;
    if (!check(isolator, unshare(CLONE_NEWNET), action, NULL))
        return false;
    isolator->network_reusable = write_setting("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0") > 0;
    const struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    const int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return check(isolator, control, action, NULL) &&
           check(isolator, close_after(control, ioctl(control, SIOCSIFFLAGS, &up)), action, NULL);
}

/* A detached copy of the mounts at and beneath `path`, or -1. For most kinds it is read-only. */
static int clone_tree(const char *path, enum part_kind kind)
{
    const int tree = (int)syscall(SYS_open_tree, AT_FDCWD, path,
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    const struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    if (tree >= 0 && kind != PART_REAL &&
        syscall(SYS_mount_setattr, tree, "",
                AT_EMPTY_PATH | (kind == PART_DEVICES ? 0 : AT_RECURSIVE), &attributes,
                sizeof attributes) != 0)
        return (int)close_after(tree, -1);
    return tree;
}

/* Closes `tree`. */
static long attach_tree(int tree, const char *target)
{
    return tree < 0 ? -1
                    : close_after(tree, syscall(SYS_move_mount, tree, "", AT_FDCWD, target,
                                                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS));
}

/* Makes `path` look like the real file. In a user namespace it can only be the user's own. */
static long imitate(const struct isolator *isolator, const char *path, const struct stat *real)
{
    const struct timespec times[] = {real->st_atim, real->st_mtim};
    if (isolator->privileged && chown(path, real->st_uid, real->st_gid) != 0)
        return -1;
    return chmod(path, real->st_mode & ALLPERMS) | utimensat(AT_FDCWD, path, times, 0);
}

static long copy_file(const char *source, const char *copy)
{
    const int from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return -1;
    const int to = open(copy, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return close_after(from, to < 0 ? -1 : close_after(to, sendfile(to, from, NULL, INT_MAX)));
}

static long copy_symlink(const char *source, const char *copy)
{
    char text[PATH_MAX] = "";
    return readlink(source, text, sizeof text - 1) < 0 ? -1 : symlink(text, copy);
}

static long mount_own(const struct isolator *isolator, const struct view_part *part,
                      const struct staging *staging)
{
    const long made =
        part->kind == PART_COPY ? copy_file(part->path, staging->own) : mkdir(staging->own, 0);
    if (made < 0 || imitate(isolator, staging->own, &part->status) < 0)
        return -1;
    if (part->kind != PART_OVERLAY)
        return mount_at(staging->own, staging->target, NULL, MS_BIND, NULL);
    if (mkdir(staging->work, 0700) != 0)
        return -1;
    return mount_at("overlay", staging->target, "overlay", part->mount_flags, staging->options);
}

static long mount_part(const struct isolator *isolator, const struct view_part *part,
                       const struct staging *staging)
{
    if (part->kind == PART_SYMLINK)
        return copy_symlink(part->path, staging->target);
    if (access(part->path, F_OK) != 0)
        return -1;
    /* Only an entry of an empty part lacks its mount point. */
    if (S_ISDIR(part->status.st_mode))
        mkdir(staging->target, 0700);
    else
        mknod(staging->target, S_IFREG, 0);
    if (part->kind > PART_READ_ONLY) {
        const long result = mount_own(isolator, part, staging);
        if (result == 0 || part->essential)
            return result;
    }
    return attach_tree(clone_tree(part->path, part->kind), staging->target);
}

static bool mount_parts(struct isolator *isolator)
{
    const struct view_part *parts = &g_array_index(isolator->parts, struct view_part, 0);
    /* The real root is cloned before the stage covers it. */
    const bool real_root = parts[0].kind == PART_READ_ONLY;
    const int root = real_root ? clone_tree("/", PART_READ_ONLY) : -1;
    const bool staged = mount_at("jostle", "/", "tmpfs", 0, "mode=0755") == 0 &&
                        chdir("/..") == 0 && mkdir(VIEW, 0700) == 0 &&
                        (!real_root || attach_tree(root, VIEW) == 0);
    if (!check(isolator, staged ? 0 : -1, "a memory file system cannot be mounted", NULL))
        return false;
    close(isolator->stage);
    isolator->stage = open(".", O_PATH | O_CLOEXEC);
    for (guint i = real_root; i < isolator->parts->len; i++) {
        const long result = mount_part(isolator, &parts[i], &isolator->stagings[i]);
        const bool vanished = result < 0 && errno == ENOENT && !parts[i].essential;
        if (!vanished && !check(isolator, result, "no overlay can be mounted on ", parts[i].path))
            return false;
    }
    return true;
}

/* The view, made before the folder was, may lack the way to it. */
static void make_folders(const char *path)
{
    char partial[PATH_MAX];
    for (size_t i = 0; i < sizeof partial - 1 && path[i]; i++) {
        partial[i] = path[i];
        partial[i + 1] = '\0';
        if (path[i + 1] == '/' || path[i + 1] == '\0')
            mkdir(partial, 0700);
    }
}

static bool enter_view(struct isolator *isolator, const char *real_folder)
{
    if (!check(isolator, unshare(CLONE_NEWNS), "a mount namespace cannot be made", NULL) ||
        !mount_parts(isolator))
        return false;
    const int real = real_folder ? clone_tree(real_folder, PART_REAL) : 0;
    if (!check(isolator, real, "the real folder cannot be kept", NULL))
        return false;
    const bool entered =
        chdir(VIEW) == 0 && mount_at(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0;
    if (!check(isolator, entered ? 0 : -1, "the root cannot be changed", NULL))
        return false;
    if (real_folder) {
        make_folders(real_folder);
        if (!check(isolator, attach_tree(real, real_folder), "the real folder cannot be kept",
                   NULL))
            return false;
    }
    return check(isolator, chdir(isolator->directory), "the view lacks ", isolator->directory);
}

int isolator_enter(struct isolator *isolator, const char *real_folder, bool private_network)
{
    const bool entered =
        (isolator->base_namespace < 0 ? make_base(isolator) : return_to_base(isolator)) &&
        (!private_network || enter_network(isolator)) && enter_view(isolator, real_folder);
    return entered ? 0 : isolator->setback.number;
}

int isolator_enter_network(struct isolator *isolator)
{
    const bool entered =
        (isolator->base_namespace >= 0 || make_base(isolator)) && enter_network(isolator);
    return entered ? 0 : isolator->setback.number;
}

const char *isolator_add_trees(const struct isolator *isolator, struct trees *trees)
{
    const int flags = O_DIRECTORY | O_CLOEXEC;
    const char *obstacle = NULL;
    for (guint i = 0; !obstacle && i < isolator->parts->len; i++) {
        const struct view_part *part = &g_array_index(isolator->parts, struct view_part, i);
        const char *own = isolator->stagings[i].own, *real = part->path[1] ? part->path + 1 : ".";
        if (part->kind <= PART_READ_ONLY || faccessat(isolator->stage, own, F_OK, 0) != 0 ||
            (access(part->path, W_OK) != 0 && errno == EROFS))
            continue;
        obstacle = part->kind == PART_OVERLAY
                       ? trees_add(trees, part->path, openat(isolator->stage, own, flags),
                                   openat(isolator->base_root, real, flags))
                       : trees_add(trees, part->path, -1, -1);
    }
    return obstacle;
}

static struct staging plan_staging(const struct view_part *part, guint index, bool privileged)
{
    struct staging staging = {.target = g_strconcat(VIEW, part->path, NULL),
                              .own = g_strdup_printf("own%u", index),
                              .work = g_strdup_printf("work%u", index)};
    GString *options = g_string_new("lowerdir=");
    for (const char *letter = part->path; *letter; letter++)
        g_string_append_printf(options, "%s%c", strchr(",:\\", *letter) ? "\\" : "", *letter);
    g_string_append_printf(options, ",upperdir=%s,workdir=%s,%s", staging.own, staging.work,
                           privileged ? "redirect_dir=on" : "userxattr");
    staging.options = g_string_free(options, false);
    return staging;
}

static struct isolator *plan_isolator(const char *directory, const char *const *written,
                                      bool privileged)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, directory, g_get_tmp_dir(), NULL);
    if (written)
        g_strv_builder_addv(builder, (const char **)written);
    g_auto(GStrv) paths = g_strv_builder_end(builder);

    struct isolator *isolator = g_new(struct isolator, 1);
    *isolator = (struct isolator){
        .privileged = privileged,
        .directory = g_strdup(directory),
        .parts = view_layout(privileged, (const char *const *)paths),
        .uid_map = g_strdup_printf("%u %u 1", geteuid(), geteuid()),
        .gid_map = g_strdup_printf("%u %u 1", getegid(), getegid()),
        .base_namespace = -1,
        .stage = -1,
    };
    isolator->stagings = g_new(struct staging, isolator->parts->len);
    for (guint i = 0; i < isolator->parts->len; i++)
        isolator->stagings[i] =
            plan_staging(&g_array_index(isolator->parts, struct view_part, i), i, privileged);
    return isolator;
}

static bool probe(struct isolator *isolator, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(error, "a pipe cannot be made (%s)", g_strerror(errno));
    const pid_t child = fork();
    if (child == 0) {
        isolator_enter(isolator, NULL, true);
        _exit(write(ends[1], &isolator->setback, sizeof isolator->setback) < 0);
    }
    close(ends[1]);
    /* A sandbox may answer a forbidden call by killing the child, which then writes nothing. */
    struct setback setback = {child < 0 ? errno : EPERM, "namespaces cannot be tried here", NULL};
    if (child > 0) {
        (void)!TEMP_FAILURE_RETRY(read(ends[0], &setback, sizeof setback));
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    close(ends[0]);
    return setback.number == 0 ||
           fail(error, "%s%s (%s)", setback.action, setback.path ? setback.path : "",
                g_strerror(setback.number));
}

static struct isolator *try_isolator(const char *directory, const char *const *written,
                                     bool privileged, GError **error)
{
    struct isolator *isolator = plan_isolator(directory, written, privileged);
    if (probe(isolator, error))
        return isolator;
    isolator_free(isolator);
    return NULL;
}

struct isolator *isolator_new(const char *directory, const char *const *written, GError **error)
{
    /* Root in a container may lack the privilege. */
    struct isolator *isolator =
        geteuid() == 0 ? try_isolator(directory, written, true, NULL) : NULL;
    return isolator ? isolator : try_isolator(directory, written, false, error);
}

void isolator_free(struct isolator *isolator)
{
    if (!isolator)
        return;
    for (guint i = 0; i < isolator->parts->len; i++) {
        g_free(isolator->stagings[i].target);
        g_free(isolator->stagings[i].own);
        g_free(isolator->stagings[i].work);
        g_free(isolator->stagings[i].options);
    }
    g_free(isolator->stagings);
    g_array_unref(isolator->parts);
    g_free(isolator->directory);
    g_free(isolator->uid_map);
    g_free(isolator->gid_map);
    g_free(isolator);
}
