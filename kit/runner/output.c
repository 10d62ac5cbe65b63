#include "output.h"

#include "base/captured.h"
#include "base/message.h"
#include "record/symptom.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    /* For each job; more could exhaust a small machine's memory. */
    MOST_IN_MEMORY = 256 << 20,
    /* A target that prints for ever must leave this much of the disk to others. */
    SPARE_DISK_BYTES = 512 << 20,
    /* GRegex counts in an int, so longer output is searched in windows, which overlap. */
    WINDOW_BYTES = 1 << 30,
    OVERLAP_BYTES = 1 << 20,
    /* These many matches, and this much of each one's line, are enough to name a failure. */
    NAMING_MATCHES = 256,
    NAMING_BYTES = 256
};

/* Copies what the overflow file still lacks of the first `end` bytes. 0, or an errno value. */
static int copy_out(const struct launch *launch, off_t end)
{
    struct statvfs disk;
    off_t at = lseek(launch->overflow, 0, SEEK_END);
    if (at < 0 || fstatvfs(launch->overflow, &disk) != 0)
        return errno == EBADF ? EOPNOTSUPP : errno; /* the folder could not hold the file */
    if (at < end && disk.f_bavail * disk.f_frsize < (size_t)(end - at) + SPARE_DISK_BYTES)
        return ENOSPC;
    while (at < end) {
        const ssize_t copied = sendfile(launch->overflow, launch->output, &at, (size_t)(end - at));
        if (copied <= 0)
            return copied < 0 ? errno : EIO;
    }
    return 0;
}

void output_empty_overflow(const struct launch *launch)
{
    /* What stayed would be taken for the start of the next run's output. */
    if (launch->overflow >= 0 && ftruncate(launch->overflow, 0) != 0)
        g_error("cannot empty a temporary file (%s); set TMPDIR to another folder",
                g_strerror(errno));
}

static void keep_on_disk(const struct launch *launch, off_t end)
{
    int32_t *problem = &launch->shared->totals.output_error;
    if (!*problem && (*problem = copy_out(launch, end)))
        output_empty_overflow(launch);
}

bool output_trim(const struct launch *launch)
{
    const off_t size = (off_t)captured_size(launch->output);
    if (size <= MOST_IN_MEMORY)
        return false;
    if (launch->target->check || launch->target->fail_on_output)
        keep_on_disk(launch, size);
    fallocate(launch->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, OUTPUT_END_BYTES,
              size - 2L * OUTPUT_END_BYTES);
    return true;
}

int output_whole(const struct launch *launch)
{
    const off_t size = (off_t)captured_size(launch->output);
    if (size <= MOST_IN_MEMORY)
        return launch->output;
    keep_on_disk(launch, size);
    return launch->shared->totals.output_error ? -1 : launch->overflow;
}

GRegex *output_pattern(const char *pattern, GError **error)
{
    g_autoptr(GError) problem = NULL;
    GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, &problem);
    if (!regex)
        fail(error, "--fail-on-output needs a valid regular expression (%s)", problem->message);
    return regex;
}

static uint64_t digest_line(const GMatchInfo *match, size_t size)
{
    const char *text = g_match_info_get_string(match);
    int start = 0;
    g_match_info_fetch_pos(match, 0, &start, NULL);
    const char *earliest = text + MAX(start - NAMING_BYTES, 0);
    const char *newline = memrchr(earliest, '\n', (size_t)(text + start - earliest));
    const char *from = newline ? newline + 1 : earliest;
    g_autofree char *line = g_strndup(from, MIN(size - (size_t)(from - text), 2UL * NAMING_BYTES));
    line[strcspn(line, "\n")] = '\0';
    return wording_digest(line);
}

bool output_match(const GRegex *pattern, GBytes *text, uint64_t *digest, GError **error)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(text, &size);
    g_autoptr(GHashTable) wordings = g_hash_table_new(NULL, NULL);
    g_autoptr(GError) problem = NULL;
    unsigned matches = 0;
    *digest = 0;
    for (size_t at = 0, length = 0; !matches && !problem; at += WINDOW_BYTES - OVERLAP_BYTES) {
        length = MIN(size - at, WINDOW_BYTES);
        const bool last = at + length == size;
        g_autoptr(GMatchInfo) match = NULL;
        /* A later window's first byte only shows whether the next one starts a line. */
        bool found = g_regex_match_full(pattern, size ? data + at : "", (gssize)length, at > 0,
                                        last ? 0 : G_REGEX_MATCH_NOTEOL, &match, &problem);
        for (; found && matches++ < NAMING_MATCHES; found = g_match_info_next(match, NULL)) {
            const uint64_t wording = digest_line(match, length);
            *digest += g_hash_table_add(wordings, GSIZE_TO_POINTER(wording)) ? wording : 0;
        }
        if (last)
            break;
    }
    *digest |= matches > 0;
    return !problem || fail(error,
                            "--fail-on-output could not be tried on all of the output (%s); "
                            "simplify the pattern",
                            problem->message);
}
