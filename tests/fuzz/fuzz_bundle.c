/* Unpacks the input as an archive, and then an archive that the input describes, a member a line:
 * a type's letter, a size's digit, a path, and after a tab a link's target. Whatever happens, only
 * plain files appear, inside the folder and within the room. */
#include "base/on_demand/archive_tar.c" /* NOLINT(bugprone-suspicious-include) */
#include "base/scratch.h"

#include <ftw.h>
#include <sys/mman.h>

enum { ROOM = 1 << 20, MOST_LINES = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *inside;
static uint64_t used;

static int inspect(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind;
    used += (uint64_t)status->st_size;
    if (place->level > 0 && (!g_str_has_prefix(path, inside) || used > ROOM ||
                             !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))))
        abort();
    return 0;
}

static void try_archive(int fd)
{
    g_autoptr(GBytes) finding = NULL;
    jostle_archive.read(fd, "finding.json", ROOM, &finding, NULL);
    g_autoptr(scratch_t) outside = scratch_new(NULL);
    g_autofree char *folder = inside = g_build_filename(outside, "inside", NULL);
    mkdir(folder, S_IRWXU);
    jostle_archive.unpack(fd, folder, ROOM, NULL);
    used = 0;
    nftw(outside, inspect, ARCHIVE_MAX_DEPTH, FTW_PHYS);
    close(fd);
}

static void add_member(struct archive *archive, char *line)
{
    char *link = strchr(line + 2, '\t');
    if (link)
        *link++ = '\0';
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, line + 2);
    archive_entry_set_filetype(entry, line[0] == 'd'   ? AE_IFDIR
                                      : line[0] == 's' ? AE_IFLNK
                                      : line[0] == 'p' ? AE_IFIFO
                                                       : AE_IFREG);
    archive_entry_set_size(entry, 1 << 2 * ((unsigned char)line[1] % 11));
    (line[0] == 's' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry, link);
    archive_write_header(archive, entry);
    archive_entry_free(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int raw = memfd_create("raw", 0), described = memfd_create("described", 0);
    if (write(raw, data, size) != (ssize_t)size)
        abort();
    try_archive(raw);

    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", MOST_LINES);
    g_autoptr(archive_t) archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    archive_write_open_fd(archive, described);
    for (char **line = lines; *line; line++)
        if (strlen(*line) > 2)
            add_member(archive, *line);
    archive_write_close(archive);
    try_archive(described);
    return 0;
}
