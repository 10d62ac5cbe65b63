/* What ../archive.h promises, on libarchive. Members are never handed to its own extractor: each is
 * checked here and written as a new plain file, so no link exists for a later one to follow. */
#include "base/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* What a file or folder costs on disk besides its contents. */
enum { BLOCK_BYTES = 64 << 10, MEMBER_OVERHEAD = 8192 };

typedef struct archive archive_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archive_t, archive_free)

/* The member at which a reader stands, and the sums so far. */
struct member {
    const char *name; /* NULL past the last */
    uint64_t size;
    uint64_t total;
    unsigned count;
};

G_GNUC_PRINTF(2, 3) static bool refuse(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}

static bool damaged(struct archive *archive, GError **error)
{
    const char *cause = archive_error_string(archive);
    return refuse(error, "it is damaged (%s)", cause ? cause : "it ends early");
}

static struct archive *open_reader(int fd, GError **error)
{
    g_autoptr(archive_t) archive = archive_read_new();
    lseek(fd, 0, SEEK_SET);
    if (archive_read_support_filter_gzip(archive) == ARCHIVE_OK &&
        archive_read_support_format_tar(archive) == ARCHIVE_OK &&
        archive_read_open_fd(archive, fd, BLOCK_BYTES) == ARCHIVE_OK)
        return g_steal_pointer(&archive);
    damaged(archive, error);
    return NULL;
}

/* What follows the top folder, or NULL if the path could lead anywhere else. */
static const char *inner_name(const char *path)
{
    if (g_str_has_prefix(path, "./"))
        path += 2;
    g_auto(GStrv) parts = g_strsplit(path, "/", ARCHIVE_MAX_DEPTH + 1);
    const guint count = g_strv_length(parts);
    for (guint i = 0; i < count; i++)
        if (g_strv_contains((const char *const[]){"", ".", "..", NULL}, parts[i]))
            return NULL;
    if (count == 0 || count > ARCHIVE_MAX_DEPTH)
        return NULL;
    return count == 1 ? path : strchr(path, '/') + 1;
}

static bool next_member(struct archive *archive, struct member *member, GError **error)
{
    struct archive_entry *entry = NULL;
    member->name = NULL;
    do {
        const int status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || !archive_entry_pathname(entry))
            return damaged(archive, error);
        if (++member->count > ARCHIVE_MAX_MEMBERS)
            return refuse(error, "it holds more than %d files", ARCHIVE_MAX_MEMBERS);
        member->size = (uint64_t)archive_entry_size(entry);
        if (member->size > ARCHIVE_MAX_BYTES - member->total)
            return refuse(error, "it unpacks to more than %d GiB", (int)(ARCHIVE_MAX_BYTES >> 30));
        member->total += member->size;
    } while (archive_entry_filetype(entry) == AE_IFDIR);
    const char *path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return refuse(error, "its member '%.200s' is not a plain file", path);
    member->name = inner_name(path);
    return member->name || refuse(error, "its member '%.200s' lies outside its folder", path);
}

static bool read_exactly(struct archive *archive, char *buffer, size_t size, GError **error)
{
    return size == 0 || archive_read_data(archive, buffer, size) == (la_ssize_t)size ||
           damaged(archive, error);
}

static bool read_member(int fd, const char *name, uint64_t limit, GBytes **bytes, GError **error)
{
    *bytes = NULL;
    g_autoptr(archive_t) archive = open_reader(fd, error);
    struct member member = {0};
    do {
        if (!archive || !next_member(archive, &member, error))
            return false;
        if (!member.name)
            return true;
    } while (!g_str_equal(member.name, name));
    if (member.size > limit)
        return refuse(error, "its %s is larger than %d MiB", name, (int)(limit >> 20));
    g_autofree char *data = g_malloc0(member.size + 1);
    if (!read_exactly(archive, data, member.size, error))
        return false;
    *bytes = g_bytes_new_take(g_steal_pointer(&data), member.size);
    return true;
}

static bool unpack_member(struct archive *archive, const struct member *member, const char *folder,
                          GError **error)
{
    g_autofree char *path = g_build_filename(folder, member->name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    char block[BLOCK_BYTES];
    /* rr executes the copies of programs in a trace. */
    const int fd = g_mkdir_with_parents(parent, S_IRWXU) == 0
                       ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU)
                       : -1;
    bool done = fd >= 0 || refuse(error, "its member '%.200s' cannot be made (%s)", member->name,
                                  g_strerror(errno));
    for (uint64_t left = member->size; done && left > 0; left -= MIN(left, BLOCK_BYTES)) {
        const size_t size = MIN(left, BLOCK_BYTES);
        done = read_exactly(archive, block, size, error) &&
               (write(fd, block, size) == (ssize_t)size ||
                refuse(error, "there is no room for it in %s", folder));
    }
    if (fd >= 0)
        close(fd);
    return done;
}

static bool unpack(int fd, const char *folder, uint64_t room, GError **error)
{
    g_autoptr(archive_t) archive = open_reader(fd, error);
    for (struct member member = {0}; archive && next_member(archive, &member, error);) {
        if (!member.name)
            return true;
        if (member.total + (uint64_t)member.count * ARCHIVE_MAX_DEPTH * MEMBER_OVERHEAD > room)
            return refuse(error,
                          "it unpacks to more than the %" G_GUINT64_FORMAT
                          " MiB that can be spared in %s",
                          room >> 20, folder);
        if (!unpack_member(archive, &member, folder, error))
            break;
    }
    return false;
}

/* libarchive does not look at gzip's checksum. */
static bool verify(int fd, GError **error)
{
    const uint64_t most = ARCHIVE_MAX_BYTES + (uint64_t)ARCHIVE_MAX_MEMBERS * MEMBER_OVERHEAD;
    lseek(fd, 0, SEEK_SET);
    gzFile stream = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "rb");
    if (!stream)
        return refuse(error, "it cannot be read (%s)", g_strerror(errno));
    char block[BLOCK_BYTES];
    uint64_t total = 0;
    for (int size; total <= most && (size = gzread(stream, block, sizeof block)) > 0;)
        total += (uint64_t)size;
    int status = Z_OK;
    gzerror(stream, &status);
    gzclose(stream);
    if (total > most)
        return refuse(error, "it unpacks to more than %d GiB", (int)(ARCHIVE_MAX_BYTES >> 30));
    return status == Z_OK ||
           refuse(error, "it is damaged (%s)",
                  status == Z_BUF_ERROR ? "it ends early" : "its checksum does not match");
}

static bool unwritten(struct archive *archive, GError **error)
{
    const int cause = archive_errno(archive);
    return refuse(error, "%s", cause > 0 ? g_strerror(cause) : archive_error_string(archive));
}

static bool pack_member(struct archive *archive, const char *path, const char *name, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    if (!file)
        return false;
    const size_t size = g_mapped_file_get_length(file);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | (access(path, X_OK) == 0 ? 0755 : 0644));
    archive_entry_set_size(entry, (la_int64_t)size);
    bool written = archive_write_header(archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    for (size_t at = 0; written && at < size; at += BLOCK_BYTES)
        written = archive_write_data(archive, g_mapped_file_get_contents(file) + at,
                                     MIN(size - at, BLOCK_BYTES)) > 0;
    return written || unwritten(archive, error);
}

static bool pack(int fd, const char *top, const char *folder, char *const *names, GError **error)
{
    g_autoptr(archive_t) archive = archive_write_new();
    if (archive_write_add_filter_gzip(archive) != ARCHIVE_OK ||
        archive_write_set_format_gnutar(archive) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(archive, 1) != ARCHIVE_OK ||
        archive_write_open_fd(archive, fd) != ARCHIVE_OK)
        return unwritten(archive, error);
    for (; *names; names++) {
        g_autofree char *path = g_build_filename(folder, *names, NULL);
        g_autofree char *name = g_build_filename(top, *names, NULL);
        if (!pack_member(archive, path, name, error))
            return false;
    }
    return archive_write_close(archive) == ARCHIVE_OK || unwritten(archive, error);
}

__attribute__((visibility("default"))) const struct archive_library jostle_archive = {
    .pack = pack, .read = read_member, .unpack = unpack, .verify = verify};
