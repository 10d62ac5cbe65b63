#include "view_layout.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SEARCH_DEPTH = 3, /* reaches /var/lib/NAME and /run/user/UID */
    SEARCH_FOLDERS = 4000,
    LARGEST_COPY = 1 << 20
};

static const char *const KERNEL_FOLDERS[] = {"/proc", "/sys", "/dev"};
static const char SHARED_MEMORY[] = "/dev/shm";

struct layout {
    GArray *parts;
    GHashTable *mounts;    /* mount point to file system type */
    GHashTable *above;     /* the folders that have a mount beneath them */
    GHashTable *essential; /* the paths that runs write, and the folders above them */
    GHashTable *routes;    /* folder to the set of its children that are visited at any depth */
};

/* What a folder lies on. */
enum ground { GROUND_READ_ONLY, GROUND_WRITABLE, GROUND_EMPTY };

struct stop {
    char *path;
    enum ground ground;
    unsigned depth;
};

static GHashTable *new_path_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static bool is_within(const char *path, const char *folder)
{
    const size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (length == 1 || path[length] == '/' || path[length] == '\0');
}

static bool belongs_to_kernel(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KERNEL_FOLDERS); i++)
        if (is_within(path, KERNEL_FOLDERS[i]))
            return !is_within(path, SHARED_MEMORY);
    return false;
}

/* Looking inside such a mount would set the automounter off. */
static bool is_automount(const struct layout *layout, const char *path)
{
    return g_strcmp0(g_hash_table_lookup(layout->mounts, path), "autofs") == 0;
}

static void add_part(struct layout *layout, enum part_kind kind, const char *path)
{
    struct view_part part = {.kind = kind};
    if (lstat(path, &part.status) != 0)
        return;
    struct statvfs mount;
    if (kind == PART_OVERLAY && statvfs(path, &mount) == 0)
        part.mount_flags = mount.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    part.path = g_strdup(path);
    part.essential = g_hash_table_contains(layout->essential, path);
    g_array_append_val(layout->parts, part);
}

static enum part_kind kind_for_file(const char *path, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return PART_SYMLINK;
    const bool copied = S_ISREG(status->st_mode) && status->st_size <= LARGEST_COPY &&
                        access(path, R_OK | W_OK) == 0;
    return copied ? PART_COPY : PART_READ_ONLY;
}

/* Makes the search go all the way to `path`, and puts the folders above it in `ancestors`. */
static void add_route(struct layout *layout, const char *path, GHashTable *ancestors)
{
    if (strcmp(path, "/") == 0 || !g_path_is_absolute(path))
        return;
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_hash_table_contains(layout->routes, parent))
        g_hash_table_insert(layout->routes, g_strdup(parent), new_path_table(NULL));
    g_hash_table_add(g_hash_table_lookup(layout->routes, parent), g_strdup(path));
    if (ancestors)
        g_hash_table_add(ancestors, g_strdup(parent));
    add_route(layout, parent, ancestors);
}

/* `path` without symbolic links, as far as it exists. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || !g_path_is_absolute(path))
        return resolved ? resolved : g_strdup("/");
    g_autofree char *parent = g_path_get_dirname(path);
    return resolve(parent);
}

static void read_mounts(struct layout *layout)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return;
    struct mntent entry;
    char line[4 * PATH_MAX];
    while (getmntent_r(table, &entry, line, sizeof line)) {
        if (belongs_to_kernel(entry.mnt_dir))
            continue;
        g_hash_table_insert(layout->mounts, g_strdup(entry.mnt_dir), g_strdup(entry.mnt_type));
        add_route(layout, entry.mnt_dir, layout->above);
    }
    endmntent(table);
    g_hash_table_add(layout->above, g_strdup("/"));
    if (!g_hash_table_contains(layout->mounts, SHARED_MEMORY))
        g_hash_table_insert(layout->mounts, g_strdup(SHARED_MEMORY), g_strdup("tmpfs"));
}

static void cover_mount(void *path, void *type, void *layout)
{
    (void)type;
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISLNK(status.st_mode))
        return;
    if (!S_ISDIR(status.st_mode))
        add_part(layout, kind_for_file(path, &status), path);
    else if (is_automount(layout, path) || access(path, W_OK) != 0)
        add_part(layout, PART_READ_ONLY, path);
    else
        add_part(layout, PART_OVERLAY, path);
}

static void queue_stop(GQueue *queue, const char *path, enum ground ground, unsigned depth)
{
    const struct stop stop = {g_strdup(path), ground, depth};
    g_queue_push_tail(queue, g_memdup2(&stop, sizeof stop));
}

/* Queues the children that lie on a route and, with `all`, the others. */
static void queue_children(struct layout *layout, GQueue *queue, const struct stop *stop,
                           enum ground ground, bool all)
{
    GHashTable *routed = g_hash_table_lookup(layout->routes, stop->path);
    g_autoptr(GList) children = routed ? g_hash_table_get_keys(routed) : NULL;
    for (const GList *child = children; child; child = child->next)
        queue_stop(queue, child->data, ground, stop->depth + 1);
    g_autoptr(GDir) folder = all ? g_dir_open(stop->path, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(stop->path, name, NULL);
        if (!routed || !g_hash_table_contains(routed, path))
            queue_stop(queue, path, ground, stop->depth + 1);
    }
}

/* Returns whether the stop was a folder. */
static bool visit(struct layout *layout, GQueue *queue, const struct stop *stop, bool searching)
{
    const char *path = stop->path;
    struct stat status;
    if (belongs_to_kernel(path) || lstat(path, &status) != 0)
        return false;
    if (!S_ISDIR(status.st_mode)) {
        const enum part_kind kind = kind_for_file(path, &status);
        if (stop->ground == GROUND_EMPTY ||
            (kind == PART_COPY && g_hash_table_contains(layout->essential, path) &&
             (stop->ground == GROUND_READ_ONLY || status.st_uid != geteuid())))
            add_part(layout, kind, path);
        return false;
    }
    const bool own = status.st_uid == geteuid() && status.st_gid == getegid();
    const bool closed = is_automount(layout, path);
    const bool wide = searching && stop->depth < SEARCH_DEPTH && !closed;
    if (own && stop->ground == GROUND_WRITABLE) {
        queue_children(layout, queue, stop, GROUND_WRITABLE, false);
    } else if (closed || access(path, W_OK) != 0) {
        if (stop->ground == GROUND_EMPTY)
            add_part(layout, PART_READ_ONLY, path);
        queue_children(layout, queue, stop, GROUND_READ_ONLY, wide);
    } else if (g_hash_table_contains(layout->above, path)) {
        add_part(layout, PART_EMPTY, path);
        queue_children(layout, queue, stop, GROUND_EMPTY, true);
    } else {
        add_part(layout, PART_OVERLAY, path);
        queue_children(layout, queue, stop, GROUND_WRITABLE, wide && !own);
    }
    return true;
}

/* Breadth first, so that the budget goes to the folders nearest the root. */
static void cover_writable_folders(struct layout *layout)
{
    GQueue queue = G_QUEUE_INIT;
    queue_stop(&queue, "/", GROUND_EMPTY, 0);
    queue_stop(&queue, SHARED_MEMORY, GROUND_EMPTY, 2);
    unsigned folders = 0;
    for (struct stop *stop; (stop = g_queue_pop_head(&queue)); g_free(stop)) {
        folders += visit(layout, &queue, stop, folders < SEARCH_FOLDERS);
        g_free(stop->path);
    }
}

/* A socket seen through an overlay is another inode, on which nobody listens. */
static void expose_sockets(struct layout *layout)
{
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/net/unix", &table, NULL, NULL))
        return;
    g_autoptr(GHashTable) seen = new_path_table(NULL);
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        /* A relative name is tried from the working folder. The guard notices any that is missed.
         */
        int name = 0;
        sscanf(*line, "%*s %*s %*s %*s %*s %*s %*s %n", &name);
        g_autofree char *path = name ? realpath(*line + name, NULL) : NULL;
        struct stat status;
        if (path && stat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
            !belongs_to_kernel(path) && g_hash_table_add(seen, g_strdup(path)))
            add_part(layout, PART_READ_ONLY, path);
    }
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct view_part *)left)->path, ((const struct view_part *)right)->path);
}

static void clear_part(void *part)
{
    g_free(((struct view_part *)part)->path);
}

GArray *view_layout(bool privileged, const char *const *written)
{
    g_autoptr(GHashTable) mounts = new_path_table(g_free);
    g_autoptr(GHashTable) above = new_path_table(NULL);
    g_autoptr(GHashTable) essential = new_path_table(NULL);
    g_autoptr(GHashTable) routes = new_path_table((GDestroyNotify)g_hash_table_unref);
    struct layout layout = {g_array_new(false, false, sizeof(struct view_part)), mounts, above,
                            essential, routes};
    g_array_set_clear_func(layout.parts, clear_part);

    read_mounts(&layout);
    for (; *written; written++) {
        char *path = resolve(*written);
        add_route(&layout, path, essential);
        g_hash_table_add(essential, path);
    }
    g_autofree char *home = resolve(g_get_home_dir());
    add_route(&layout, home, NULL);

    if (privileged)
        g_hash_table_foreach(mounts, cover_mount, &layout);
    else
        cover_writable_folders(&layout);
    for (size_t i = 0; i < G_N_ELEMENTS(KERNEL_FOLDERS); i++)
        add_part(&layout, g_str_equal(KERNEL_FOLDERS[i], "/dev") ? PART_DEVICES : PART_REAL,
                 KERNEL_FOLDERS[i]);
    expose_sockets(&layout);
    g_array_sort(layout.parts, compare_paths);
    return layout.parts;
}
