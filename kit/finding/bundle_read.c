#include "bundle_read.h"

#include "base/archive.h"
#include "base/message.h"
#include "finding.h"
#include "format.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MANIFEST_MAX_BYTES = 4 << 20 };

static int open_plain_file(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

bool bundle_is_archive(const char *path)
{
    char magic[2] = "";
    const int fd = open_plain_file(path);
    if (fd < 0)
        return false;
    const bool is_gzip = read(fd, magic, sizeof magic) == 2 && memcmp(magic, "\x1f\x8b", 2) == 0;
    close(fd);
    return is_gzip;
}

bool bundle_is_unpacked(const char *folder)
{
    g_autofree char *manifest = g_build_filename(folder, MANIFEST_FILE, NULL);
    return g_file_test(manifest, G_FILE_TEST_EXISTS);
}

static bool refuse(GError **error, const char *path, const GError *problem)
{
    return fail(error, "cannot open the bundle %s: %s; ask for an intact copy", path,
                problem->message);
}

static bool read_member(const char *path, const char *name, uint64_t limit, GBytes **bytes,
                        GError **error)
{
    const struct archive_library *library = archive_library(error);
    if (!library)
        return false;
    const int fd = open_plain_file(path);
    if (fd < 0)
        return fail(error, "%s", g_strerror(errno));
    const bool done = library->read(fd, name, limit, bytes, error);
    close(fd);
    return done;
}

static bool verify(const char *path, GError **error)
{
    const int fd = open_plain_file(path);
    const bool sound = archive_library(NULL)->verify(fd, error);
    close(fd);
    return sound;
}

static struct finding *load(const char *path, GError **error)
{
    g_autoptr(GBytes) text = NULL;
    g_autoptr(GBytes) timeline = NULL;
    if (!read_member(path, FINDING_FILE, FINDING_MAX_BYTES, &text, error) ||
        !(text || fail(error, "it holds no " FINDING_FILE)) || !verify(path, error))
        return NULL;
    g_autoptr(finding_t) finding =
        finding_from_json(g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
    if (!finding || !read_member(path, TIMELINE_FILE, FINDING_MAX_BYTES, &timeline, error) ||
        (timeline && !timeline_from_json(finding, g_bytes_get_data(timeline, NULL),
                                         g_bytes_get_size(timeline), error)))
        return NULL;
    finding->received = true;
    finding->path = g_strdup(path);
    return g_steal_pointer(&finding);
}

struct finding *bundle_load(const char *path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    struct finding *finding = load(path, &problem);
    if (!finding)
        refuse(error, path, problem);
    return finding;
}

static bool read_manifest(const struct finding *finding, GBytes **text, GError **error)
{
    if (!finding->folder)
        return read_member(finding->path, MANIFEST_FILE, MANIFEST_MAX_BYTES, text, error);
    g_autofree char *path = g_build_filename(finding->folder, MANIFEST_FILE, NULL);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MANIFEST_MAX_BYTES)
        return fail(error, "its " MANIFEST_FILE " is not a small plain file");
    char *data = NULL;
    gsize size = 0;
    if (g_file_get_contents(path, &data, &size, error))
        *text = g_bytes_new_take(data, size);
    return *text;
}

bool bundle_read_manifest(const struct finding *finding, json_t **manifest, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) text = NULL;
    *manifest = NULL;
    if (!read_manifest(finding, &text, &problem))
        return refuse(error, finding->path, problem);
    *manifest =
        text ? json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text), 0, NULL) : NULL;
    if (text && !*manifest) {
        fail(&problem, "its " MANIFEST_FILE " is not JSON");
        return refuse(error, finding->path, problem);
    }
    return true;
}

bool bundle_unpack(const char *path, const char *folder, GError **error)
{
    const struct archive_library *library = archive_library(error);
    if (!library)
        return false;
    struct statvfs disk = {0};
    statvfs(folder, &disk);
    g_autoptr(GError) problem = NULL;
    const int fd = open_plain_file(path);
    const bool done = library->unpack(fd, folder, disk.f_bavail * disk.f_frsize / 2, &problem);
    if (fd >= 0)
        close(fd);
    return done || fail(error,
                        "cannot unpack the bundle %s: %s; ask for an intact copy, or set TMPDIR to "
                        "a folder with more room",
                        path, problem->message);
}
