/* An overlay's upper folder must not be changed behind its back. So it only says which names a run
 * has touched, and they are put back through the overlay. */
#include "trees.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Past these, comparing the files would cost a run more than most start-ups do. */
enum { MOST_BYTES = 256 << 20, MOST_NODES = 4096 };

#define TOO_MUCH "it changes too many files, or files that cannot be copied"
#define NOT_PUT_BACK "a file that it changes cannot be put back"

struct node {
    char *name;
    struct stat status; /* its mode is 0 if there was no such file */
    struct file_identity now;
    struct contents contents; /* or a link's text */
    int pin;                  /* holds the inode, so that no new file gets its number; or -1 */
    bool shows_lower;         /* a folder whose other entries are those of the lower one */
    size_t count;
    struct node *children; /* by name */
};

/* One folder in each layer. Any but the first may be -1. */
struct layers {
    int merged;
    int upper;
    int lower;
};

struct root {
    struct node node;
    struct layers layers;
    uint64_t mount;
};

struct trees {
    size_t room;
    size_t nodes;
    size_t count;
    struct root *roots;
    uint64_t mount;                  /* that of the root being visited */
    struct snapshot_state *snapshot; /* while they are being put back */
};

struct names {
    size_t count;
    char **all;
};

struct trees *trees_new(void)
{
    struct trees *trees = g_new0(struct trees, 1);
    trees->room = MOST_BYTES;
    return trees;
}

static void clear_node(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        clear_node(&node->children[i]);
    g_free(node->children);
    g_free(node->contents.bytes);
    g_free(node->name);
    close(node->pin);
}

static void close_layers(struct layers layers)
{
    const int all[] = {layers.merged, layers.upper, layers.lower};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i] >= 0)
            close(all[i]);
}

void trees_free(struct trees *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        clear_node(&trees->roots[i].node);
        close_layers(trees->roots[i].layers);
    }
    g_free(trees->roots);
    g_free(trees);
}

static int open_folder(int parent, const char *name)
{
    return parent == -1 ? -1 : openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void list_names(struct names *names, int folder)
{
    _Alignas(struct dirent64) char entries[4096];
    lseek(folder, 0, SEEK_SET);
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                *APPEND(names->all, names->count) = g_strdup(entry->d_name);
            at += entry->d_reclen;
        }
    }
}

static void clear_names(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        g_free(names->all[i]);
    g_free(names->all);
}

static bool has_mark(int upper, const char *mark)
{
    char trusted[32], user[32];
    g_snprintf(trusted, sizeof trusted, "trusted.overlay.%s", mark);
    g_snprintf(user, sizeof user, "user.overlay.%s", mark);
    return fgetxattr(upper, trusted, NULL, 0) > 0 || fgetxattr(upper, user, NULL, 0) > 0;
}

/* 0 if there is no such file. */
static uint64_t mount_of(int folder, const char *name)
{
    struct statx status = {0};
    statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &status);
    return status.stx_mnt_id;
}

static bool is_elsewhere(const struct trees *trees, int folder, const char *name)
{
    const uint64_t mount = mount_of(folder, name);
    return mount && mount != trees->mount;
}

/* Finds the child with this name, or where it would go. */
static bool find_child(const struct node *node, const char *name, size_t *position)
{
    size_t low = 0;
    for (size_t high = node->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (strcmp(node->children[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low;
    return low < node->count && strcmp(node->children[low].name, name) == 0;
}

static struct node *add_child(struct node *node, const char *name)
{
    size_t at = 0;
    find_child(node, name, &at);
    (void)APPEND(node->children, node->count);
    memmove(node->children + at + 1, node->children + at, (node->count - 1 - at) * sizeof *node);
    node->children[at] = (struct node){.name = g_strdup(name), .pin = -1};
    return &node->children[at];
}

static struct contents read_link(int folder, const char *name)
{
    char text[PATH_MAX] = "";
    (void)!readlinkat(folder, name, text, sizeof text - 1);
    return (struct contents){g_strdup(text), strlen(text)};
}

/* Everything but a folder's entries. */
static const char *save_file(struct trees *trees, struct node *node, int folder)
{
    if (++trees->nodes > MOST_NODES)
        return TOO_MUCH;
    if (fstatat(folder, node->name, &node->status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? NULL : TOO_MUCH;
    node->now = identity_of(&node->status);
    if (S_ISLNK(node->status.st_mode))
        node->contents = read_link(folder, node->name);
    if (!S_ISREG(node->status.st_mode))
        return NULL;
    const int fd = openat(folder, node->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    const bool saved = contents_save(&node->contents, fd, &trees->room);
    close(fd);
    return saved ? NULL : TOO_MUCH;
}

static const char *save_entries(struct trees *trees, struct node *node, struct layers layers)
{
    if (layers.merged < 0 || (layers.upper >= 0 && has_mark(layers.upper, "redirect")))
        return "it has moved or locked a folder";
    node->shows_lower = layers.upper >= 0 && layers.lower >= 0 && !has_mark(layers.upper, "opaque");
    struct names names = {0};
    list_names(&names, node->shows_lower ? layers.upper : layers.merged);
    const char *obstacle = NULL;
    for (size_t i = 0; !obstacle && i < names.count; i++) {
        const char *name = names.all[i];
        if (is_elsewhere(trees, layers.merged, name))
            continue;
        struct node *child = add_child(node, name);
        obstacle = save_file(trees, child, layers.merged);
        child->pin = openat(layers.merged, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (obstacle || !S_ISDIR(child->status.st_mode))
            continue;
        const struct layers inner = {open_folder(layers.merged, name),
                                     open_folder(node->shows_lower ? layers.upper : -1, name),
                                     open_folder(node->shows_lower ? layers.lower : -1, name)};
        obstacle = save_entries(trees, child, inner);
        close_layers(inner);
    }
    clear_names(&names);
    return obstacle;
}

const char *trees_add(struct trees *trees, const char *path, int upper, int lower)
{
    struct root *root = APPEND(trees->roots, trees->count);
    *root = (struct root){{.name = g_strdup(path), .pin = -1},
                          {open_folder(AT_FDCWD, path), upper, lower},
                          trees->mount = mount_of(AT_FDCWD, path)};
    const char *obstacle =
        root->mount ? save_file(trees, &root->node, AT_FDCWD) : "the kernel is older than 5.8";
    return obstacle || !S_ISDIR(root->node.status.st_mode)
               ? obstacle
               : save_entries(trees, &root->node, root->layers);
}

static bool remove_file(const struct trees *trees, int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT || is_elsewhere(trees, folder, name))
        return true;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return false;
    fchmodat(folder, name, S_IRWXU, 0);
    const int inner = open_folder(folder, name);
    struct names names = {0};
    list_names(&names, inner);
    for (size_t i = 0; i < names.count; i++)
        remove_file(trees, inner, names.all[i]);
    clear_names(&names);
    close(inner);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

static bool make_file(const struct node *node, int folder)
{
    const mode_t type = node->status.st_mode & S_IFMT;
    if (type == S_IFDIR)
        return mkdirat(folder, node->name, S_IRWXU) == 0;
    if (node->status.st_nlink > 1) /* it would lose its other names */
        return false;
    return type == S_IFLNK
               ? symlinkat(node->contents.bytes, folder, node->name) == 0
               : mknodat(folder, node->name, type | S_IRUSR | S_IWUSR, node->status.st_rdev) == 0;
}

static bool put_back_bytes(const struct node *node, int folder)
{
    int fd = openat(folder, node->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && fchmodat(folder, node->name, S_IRUSR | S_IWUSR, 0) == 0)
        fd = openat(folder, node->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) /* perhaps a program that is running */
        fd = openat(folder, node->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    const bool is_back = contents_put_back(&node->contents, fd);
    close(fd);
    return is_back;
}

static bool put_back_status(struct trees *trees, struct node *node, int folder)
{
    const struct stat *was = &node->status;
    struct stat is;
    if (fstatat(folder, node->name, &is, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    node->now = identity_of(&is);
    saved_note_renewal(trees->snapshot, identity_of(was), node->now);
    const bool has_owner = is.st_uid == was->st_uid && is.st_gid == was->st_gid;
    if (!has_owner)
        (void)!fchownat(folder, node->name, was->st_uid, was->st_gid, AT_SYMLINK_NOFOLLOW);
    if (memcmp(&is.st_mtim, &was->st_mtim, sizeof is.st_mtim) != 0)
        utimensat(folder, node->name, (const struct timespec[]){was->st_atim, was->st_mtim},
                  AT_SYMLINK_NOFOLLOW);
    return S_ISLNK(is.st_mode) || (has_owner && is.st_mode == was->st_mode) ||
           fchmodat(folder, node->name, was->st_mode & ALLPERMS, 0) == 0;
}

static bool is_same_kind(const struct stat *one, const struct stat *other)
{
    return (one->st_mode & S_IFMT) == (other->st_mode & S_IFMT);
}

/* A run has touched a name that was still the lower folder's at the snapshot. */
static const char *save_from_lower(struct trees *trees, struct node *node, struct layers layers)
{
    const char *obstacle = save_file(trees, node, layers.lower);
    node->shows_lower = S_ISDIR(node->status.st_mode);
    struct stat copy;
    if (fstatat(layers.merged, node->name, &copy, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same_kind(&copy, &node->status) &&
        (S_ISDIR(copy.st_mode) || (S_ISREG(copy.st_mode) && copy.st_nlink == 1))) {
        node->status.st_dev = copy.st_dev;
        node->status.st_ino = copy.st_ino;
        node->now = identity_of(&copy);
    } else {
        node->now = (struct file_identity){0};
    }
    return obstacle;
}

static const char *put_back_entries(struct trees *trees, struct node *node, struct layers layers);

/* `layers` are those of its folder. */
static const char *put_back(struct trees *trees, struct node *node, struct layers layers)
{
    const int folder = layers.merged;
    struct stat is;
    const bool exists = fstatat(folder, node->name, &is, AT_SYMLINK_NOFOLLOW) == 0;
    const bool stays = exists && is_same_kind(&is, &node->status) &&
                       (S_ISDIR(is.st_mode) || identity_equal(identity_of(&is), node->now));
    if (exists && !stays && !remove_file(trees, folder, node->name))
        return NOT_PUT_BACK;
    if (!node->status.st_mode)
        return NULL;
    if ((!stays && !make_file(node, folder)) ||
        (S_ISREG(node->status.st_mode) && !put_back_bytes(node, folder)))
        return NOT_PUT_BACK;
    const char *obstacle = NULL;
    if (S_ISDIR(node->status.st_mode)) {
        if (stays && (is.st_mode & S_IRWXU) != S_IRWXU)
            fchmodat(folder, node->name, S_IRWXU, 0);
        const struct layers inner = {
            open_folder(folder, node->name),
            open_folder(node->shows_lower ? layers.upper : -1, node->name),
            open_folder(node->shows_lower ? layers.lower : -1, node->name)};
        obstacle = put_back_entries(trees, node, inner);
        close_layers(inner);
    }
    return obstacle || put_back_status(trees, node, folder) ? obstacle : NOT_PUT_BACK;
}

static const char *put_back_entries(struct trees *trees, struct node *node, struct layers layers)
{
    /* A folder that has been replaced no longer says how it differs from the lower one. */
    if (layers.upper >= 0 &&
        (has_mark(layers.upper, "opaque") || has_mark(layers.upper, "redirect")))
        layers.upper = -1;
    struct names names = {0};
    list_names(&names, layers.upper >= 0 ? layers.upper : layers.merged);
    if (node->shows_lower && layers.upper < 0)
        list_names(&names, layers.lower);
    const char *obstacle = layers.merged < 0 ? NOT_PUT_BACK : NULL;
    for (size_t i = 0, at = 0; !obstacle && i < names.count; i++) {
        const char *name = names.all[i];
        if (find_child(node, name, &at) || is_elsewhere(trees, layers.merged, name))
            continue;
        if (node->shows_lower && mount_of(layers.lower, name))
            obstacle = save_from_lower(trees, add_child(node, name), layers);
        else if (!remove_file(trees, layers.merged, name))
            obstacle = NOT_PUT_BACK;
    }
    clear_names(&names);
    for (size_t i = 0; !obstacle && i < node->count; i++)
        obstacle = put_back(trees, &node->children[i], layers);
    return obstacle;
}

const char *trees_put_back(struct trees *trees, struct snapshot_state *snapshot)
{
    const char *obstacle = NULL;
    trees->snapshot = snapshot;
    for (struct root *root = trees->roots; !obstacle && root < trees->roots + trees->count;
         root++) {
        trees->mount = root->mount;
        if (S_ISDIR(root->node.status.st_mode))
            obstacle = put_back_entries(trees, &root->node, root->layers);
        else if (!put_back_bytes(&root->node, AT_FDCWD))
            obstacle = NOT_PUT_BACK;
        if (!obstacle && !put_back_status(trees, &root->node, AT_FDCWD))
            obstacle = NOT_PUT_BACK;
    }
    return obstacle;
}
