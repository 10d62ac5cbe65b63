/* Findings on disk. Files are written in a hidden staging folder and renamed into place. The
 * writer holds a lock on that folder, so a later writer can tell when one has been abandoned. */
#include "base/message.h"
#include "base/self.h"
#include "bundle_read.h"
#include "finding.h"
#include "format.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGE_PREFIX ".jostle-partial-"

enum {
    NAME_ATTEMPTS = 64,
    STAGE_ATTEMPTS = 8,
    /* What took less than this to find is as quickly found again after a power cut, and waiting for
     * the disk would be much of the command's time. */
    WORTH_SYNCING_NANOSECONDS = 1000 * 1000 * 1000
};

/* In the order in which they are moved into place. */
static const char *const files[] = {TIMELINE_FILE, FINDING_FILE};

struct stage {
    char *path;
    int fd;
};

static void stage_remove(const struct stage *stage)
{
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        unlinkat(stage->fd, files[i], 0);
    rmdir(stage->path);
}

static void stage_close(struct stage *stage)
{
    if (stage->fd >= 0)
        close(stage->fd);
    g_free(stage->path);
    *stage = (struct stage){.fd = -1};
}

/* Takes `path`. False if another command has the folder, or has removed it. */
static bool stage_claim(struct stage *stage, char *path)
{
    struct stat status;
    *stage = (struct stage){path, open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
    if (stage->fd < 0 || (flock(stage->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        lstat(path, &status) != 0) {
        stage_close(stage);
        return false;
    }
    return true;
}

static void remove_abandoned_stages(const char *directory)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        struct stage stage;
        if (g_str_has_prefix(name, STAGE_PREFIX) &&
            stage_claim(&stage, g_build_filename(directory, name, NULL))) {
            /* Where folders cannot be locked, none is known to be abandoned. */
            if (flock(stage.fd, LOCK_EX | LOCK_NB) == 0)
                stage_remove(&stage);
            stage_close(&stage);
        }
    }
}

/* These three leave the cause of a failure in errno. */
static bool stage_open(struct stage *stage, const char *directory)
{
    remove_abandoned_stages(directory);
    for (int attempt = 0; attempt < STAGE_ATTEMPTS; attempt++) {
        g_autofree char *path = g_build_filename(directory, STAGE_PREFIX "XXXXXX", NULL);
        if (!g_mkdtemp_full(path, 0777))
            return false;
        if (stage_claim(stage, g_steal_pointer(&path)))
            return true;
    }
    return false;
}

static bool stage_write(const struct stage *stage, const char *name, const char *text, bool syncs)
{
    if (strlen(text) > FINDING_MAX_BYTES) {
        errno = EFBIG;
        return false;
    }
    g_autofree char *path = g_build_filename(stage->path, name, NULL);
    FILE *file = fopen(path, "wxe");
    if (!file)
        return false;
    const bool written =
        fputs(text, file) >= 0 && fflush(file) == 0 && (!syncs || fsync(fileno(file)) == 0);
    return fclose(file) == 0 && written;
}

static bool stage_fill(const struct stage *stage, const struct finding *finding, bool is_new)
{
    const bool syncs = !is_new || self_elapsed() > WORTH_SYNCING_NANOSECONDS;
    g_autofree char *timeline = timeline_to_json(finding);
    g_autofree char *text = finding_to_json(finding);
    return stage_write(stage, TIMELINE_FILE, timeline, syncs) &&
           stage_write(stage, FINDING_FILE, text, syncs);
}

static bool stage_abandon(struct stage *stage, const char *directory, GError **error)
{
    fail(error,
         "cannot save the finding in %s: %s; make room there, or name another folder with --out",
         directory, g_strerror(errno));
    if (stage->path)
        stage_remove(stage);
    stage_close(stage);
    return false;
}

static void set_paths(struct finding *finding, const char *path, const char *folder)
{
    char *new_path = g_strdup(path);
    char *new_folder = g_strdup(folder);
    g_free(finding->path);
    g_free(finding->folder);
    finding->path = new_path;
    finding->folder = new_folder;
}

/* A rename never replaces a folder that holds anything, so it also settles who gets a name. */
static char *publish(const struct stage *stage, const struct finding *finding,
                     const char *directory)
{
    uint32_t tag = finding_tag(finding);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        g_autofree char *name =
            g_strdup_printf("%s-%04x", failure_kind_name(finding->failure.kind), tag);
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (rename(stage->path, path) == 0)
            return g_steal_pointer(&path);
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            break;
        tag = g_random_int() >> (attempt < NAME_ATTEMPTS / 2 ? 16 : 0);
    }
    return NULL;
}

char *finding_save(struct finding *finding, const char *directory, GError **error)
{
    struct stage stage = {.fd = -1};
    char *folder = NULL;
    if (g_mkdir_with_parents(directory, 0777) == 0 && stage_open(&stage, directory) &&
        stage_fill(&stage, finding, true))
        folder = publish(&stage, finding, directory);
    if (!folder) {
        stage_abandon(&stage, directory, error);
        return NULL;
    }
    stage_close(&stage);
    set_paths(finding, folder, folder);
    return folder;
}

static bool rewrite(struct finding *finding, const char *folder, bool is_new, GError **error)
{
    struct stage stage = {.fd = -1};
    if (!stage_open(&stage, folder) || !stage_fill(&stage, finding, is_new))
        return stage_abandon(&stage, folder, error);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(folder, files[i], NULL);
        if (renameat(stage.fd, files[i], AT_FDCWD, path) != 0)
            return stage_abandon(&stage, folder, error);
    }
    stage_remove(&stage);
    stage_close(&stage);
    set_paths(finding, folder, folder);
    return true;
}

bool finding_update(struct finding *finding, const char *folder, GError **error)
{
    return rewrite(finding, folder, true, error);
}

bool finding_replace(struct finding *finding, const char *folder, GError **error)
{
    return rewrite(finding, folder, false, error);
}

static GBytes *read_file(const char *path, GError **error)
{
    struct stat status;
    char *text;
    size_t size;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        fail(error, "%s", g_strerror(errno));
    else if (!S_ISREG(status.st_mode))
        fail(error, "it is not a file");
    else if (status.st_size > FINDING_MAX_BYTES)
        fail(error, "it is larger than %d MiB", FINDING_MAX_BYTES >> 20);
    else if (g_file_get_contents(path, &text, &size, error))
        return g_bytes_new_take(text, size);
    return NULL;
}

static struct finding *load_file(const char *file, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) text = read_file(file, &problem);
    if (!text) {
        fail(error, "cannot read the finding %s: %s; give a folder that jostle run saved", file,
             problem->message);
        return NULL;
    }
    struct finding *finding =
        finding_from_json(g_bytes_get_data(text, NULL), g_bytes_get_size(text), &problem);
    if (!finding)
        fail(error,
             "cannot open the finding %s: %s; use an intact copy, or find it again with jostle run",
             file, problem->message);
    return finding;
}

struct finding *finding_load(const char *path, GError **error)
{
    if (bundle_is_archive(path))
        return bundle_load(path, error);
    const bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *folder = is_folder ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *file = is_folder ? g_build_filename(path, FINDING_FILE, NULL) : g_strdup(path);
    struct finding *finding = load_file(file, error);
    if (finding) {
        set_paths(finding, path, folder);
        finding->received = bundle_is_unpacked(folder);
    }
    return finding;
}

bool finding_is_in_folder(const struct finding *finding)
{
    g_autofree char *name = g_path_get_basename(finding->path);
    return !finding->received &&
           (g_str_equal(finding->path, finding->folder) || g_str_equal(name, FINDING_FILE));
}

bool finding_load_timeline(struct finding *finding, GError **error)
{
    if (!finding->folder || finding->events->len)
        return true;
    g_autofree char *file = g_build_filename(finding->folder, TIMELINE_FILE, NULL);
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) text = read_file(file, &problem);
    if (text &&
        timeline_from_json(finding, g_bytes_get_data(text, NULL), g_bytes_get_size(text), &problem))
        return true;
    return fail(error,
                "cannot open the timeline %s: %s; delete it, as the finding works without it", file,
                problem->message);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool holds_finding(const char *folder)
{
    g_autofree char *file = g_build_filename(folder, FINDING_FILE, NULL);
    return g_file_test(file, G_FILE_TEST_EXISTS);
}

bool finding_load_all(GPtrArray *findings, const char *path, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) entries = holds_finding(path) ? NULL : g_dir_open(path, 0, NULL);
    if (!entries)
        g_ptr_array_add(paths, g_strdup(path));
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (name[0] != '.' && holds_finding(inner))
            g_ptr_array_add(paths, g_steal_pointer(&inner));
    }
    g_ptr_array_sort(paths, compare_paths);
    for (guint i = 0; i < paths->len; i++) {
        struct finding *finding = finding_load(paths->pdata[i], error);
        if (!finding)
            return false;
        g_ptr_array_add(findings, finding);
    }
    return true;
}
