#include "binary.h"

#include <errno.h>
#include <sys/mman.h>

static GMutex lock;
static GHashTable *by_stamp;

uint64_t file_stamp(const struct stat *status)
{
    const uint64_t facts[] = {status->st_dev,
                              status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_mtim.tv_nsec,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    return hash_bytes(0, facts, sizeof facts);
}

static struct binary *fail_to_read(const char *path, GError **error)
{
    const int cause = errno;
    g_set_error(error, G_FILE_ERROR, (gint)g_file_error_from_errno(cause),
                "cannot read %s to find its sites: %s; make it readable", path, g_strerror(cause));
    return NULL;
}

static struct binary *load(int fd, const struct stat *status, const char *path, GError **error)
{
    const size_t size = (size_t)status->st_size;
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return fail_to_read(path, error);
    struct image image;
    if (!image_open(&image, file, size)) {
        munmap(file, size);
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "cannot find sites in %s: it is not an intact x86-64 ELF file that is linked "
                    "below 2 GiB; rebuild it with the usual linker settings",
                    path);
        return NULL;
    }
    struct binary *binary = g_new0(struct binary, 1);
    binary->image = image;
    binary->identity = image_identity(&image);
    binary->stamp = file_stamp(status);
    binary->module = module_intern(binary->identity, path)->id;
    binary->base_patches = g_hash_table_new(g_int64_hash, g_int64_equal);
    binary->patches = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_hash_table_insert(by_stamp, &binary->stamp, binary);
    return binary;
}

struct binary *binary_open(int fd, const char *path, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_to_read(path, error);
    const uint64_t stamp = file_stamp(&status);
    g_mutex_lock(&lock);
    if (!by_stamp)
        by_stamp = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct binary *binary = g_hash_table_lookup(by_stamp, &stamp);
    if (!binary)
        binary = load(fd, &status, path, error);
    g_mutex_unlock(&lock);
    if (binary)
        module_loaded(binary->identity, path);
    return binary;
}

const struct patch_header *binary_unfocused(struct binary *binary)
{
    g_mutex_lock(&binary->lock);
    const void *patch = binary->unfocused ? g_bytes_get_data(binary->unfocused, NULL) : NULL;
    g_mutex_unlock(&binary->lock);
    return patch;
}

static void append_binary(gpointer stamp G_GNUC_UNUSED, gpointer binary, gpointer list)
{
    g_ptr_array_add(list, binary);
}

GPtrArray *binaries_list(void)
{
    GPtrArray *list = g_ptr_array_new();
    g_mutex_lock(&lock);
    if (by_stamp)
        g_hash_table_foreach(by_stamp, append_binary, list);
    g_mutex_unlock(&lock);
    return list;
}
