/* An entry is its bytes and then a checksum, seeded with its key. */
#include "cache.h"

#include "binary.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    MAX_CACHE_BYTES = 1 << 30,
    /* Trimming looks at every entry, so it follows a command's first save, and then this much. */
    BYTES_BETWEEN_TRIMS = 1 << 20
};

struct entry {
    char *path;
    time_t used;
    off_t size;
};

struct unsaved {
    uint64_t key;
    GBytes *bytes;
};

static GMutex unsaved_lock;
static GSList *unsaved;

/* Entries become code in the target, so nobody else may be able to write them. */
static char *private_folder(bool makes)
{
    char *folder = g_build_filename(g_get_user_cache_dir(), "jostle", "sites", NULL);
    struct stat status;
    const bool exists =
        stat(folder, &status) == 0 ||
        (makes && g_mkdir_with_parents(folder, 0700) == 0 && stat(folder, &status) == 0);
    if (exists && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return folder;
    g_free(folder);
    return NULL;
}

static uint64_t key_for_this_build(uint64_t key)
{
    static gsize build;
    if (g_once_init_enter(&build)) {
        struct stat status = {0};
        stat("/proc/self/exe", &status);
        g_once_init_leave(&build, file_stamp(&status) | 1);
    }
    return hash_bytes(build, &key, sizeof key);
}

static char *entry_path(const char *folder, uint64_t key)
{
    return g_strdup_printf("%s/%016" G_GINT64_MODIFIER "x", folder, key);
}

static GBytes *load(uint64_t key, char **found, bool checks)
{
    g_autofree char *folder = private_folder(false);
    if (!folder)
        return NULL;
    key = key_for_this_build(key);
    g_autofree char *path = entry_path(folder, key);
    /* GLib would word an error for a missing file, and load its converters to do so. */
    g_autoptr(GMappedFile) file =
        access(path, R_OK) == 0 ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    uint64_t checksum;
    if (!file || g_mapped_file_get_length(file) < sizeof checksum)
        return NULL;
    const char *contents = g_mapped_file_get_contents(file);
    const size_t size = g_mapped_file_get_length(file) - sizeof checksum;
    memcpy(&checksum, contents + size, sizeof checksum);
    if (checks && hash_bytes(key, contents, size) != checksum)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0);
    g_autoptr(GBytes) whole = g_mapped_file_get_bytes(file);
    *found = g_canonicalize_filename(path, NULL);
    return g_bytes_new_from_bytes(whole, 0, size);
}

GBytes *cache_load(uint64_t key, char **path)
{
    return load(key, path, true);
}

static gint newest_first(gconstpointer a, gconstpointer b)
{
    const struct entry *left = a;
    const struct entry *right = b;
    return (left->used < right->used) - (left->used > right->used);
}

static void trim(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        char *path = g_build_filename(folder, name, NULL);
        struct stat status = {0};
        lstat(path, &status);
        const struct entry entry = {path, status.st_mtime, status.st_size};
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, newest_first);
    off_t total = 0;
    for (size_t i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        total += entry->size;
        if (total > MAX_CACHE_BYTES)
            unlink(entry->path);
        g_free(entry->path);
    }
}

bool cache_save(uint64_t key, GBytes *bytes)
{
    g_autofree char *folder = private_folder(true);
    if (!folder)
        return false;
    key = key_for_this_build(key);
    g_autofree char *path = entry_path(folder, key);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    const int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    gsize size;
    const void *data = g_bytes_get_data(bytes, &size);
    uint64_t checksum = hash_bytes(key, data, size);
    const struct iovec parts[] = {{(void *)data, size}, {&checksum, sizeof checksum}};
    const bool is_whole = writev(fd, parts, 2) == (ssize_t)(sizeof checksum + size);
    const bool is_saved = close(fd) == 0 && is_whole && rename(draft, path) == 0;
    if (!is_saved)
        unlink(draft);
    static _Atomic size_t saved;
    const size_t before = atomic_fetch_add(&saved, size);
    if (!before || before / BYTES_BETWEEN_TRIMS != (before + size) / BYTES_BETWEEN_TRIMS)
        trim(folder);
    return is_saved;
}

void cache_save_later(uint64_t key, GBytes *bytes)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&unsaved_lock);
    const struct unsaved entry = {key, g_bytes_ref(bytes)};
    unsaved = g_slist_prepend(unsaved, g_memdup2(&entry, sizeof entry));
}

void cache_flush(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&unsaved_lock);
    for (; unsaved; unsaved = g_slist_delete_link(unsaved, unsaved)) {
        g_autofree struct unsaved *entry = unsaved->data;
        cache_save(entry->key, entry->bytes);
        g_bytes_unref(entry->bytes);
    }
}

GBytes *cache_save_and_load(uint64_t key, GBytes *bytes, char **path)
{
    return cache_save(key, bytes) ? load(key, path, false) : NULL;
}
