#include "saved.h"

#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 10 };

void *saved_grow(void *array, size_t count, size_t size)
{
    const bool is_full = (count & (count - 1)) == 0;
    char *grown = is_full ? g_realloc_n(array, MAX(2 * count, 1), size) : array;
    memset(grown + count * size, 0, size);
    return grown;
}

void saved_note_renewal(struct snapshot_state *snapshot, struct file_identity before,
                        struct file_identity now)
{
    if (identity_equal(before, now))
        return;
    uint32_t at = 0;
    while (at < snapshot->file_count && !identity_equal(snapshot->files[at].before, before))
        at++;
    if (at == MAX_RENEWED_FILES)
        return;
    snapshot->files[at] = (struct renewed_file){now, before};
    snapshot->file_count = MAX(snapshot->file_count, at + 1);
}

bool contents_save(struct contents *contents, int fd, size_t *room)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (size_t)status.st_size > *room)
        return false;
    *contents = (struct contents){g_malloc((size_t)status.st_size), (size_t)status.st_size};
    *room -= contents->size;
    return !contents->size || pread(fd, contents->bytes, contents->size, 0) == status.st_size;
}

/* A write through a mapping need not change a file's times, so the bytes themselves are compared.
 */
bool contents_put_back(const struct contents *contents, int fd)
{
    static char chunk[CHUNK_BYTES];
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        ((size_t)status.st_size != contents->size && ftruncate(fd, (off_t)contents->size) != 0))
        return false;
    for (size_t at = 0; at < contents->size; at += sizeof chunk) {
        const size_t size = MIN(sizeof chunk, contents->size - at);
        const bool is_same = pread(fd, chunk, size, (off_t)at) == (ssize_t)size &&
                             memcmp(chunk, contents->bytes + at, size) == 0;
        if (!is_same && pwrite(fd, contents->bytes + at, size, (off_t)at) != (ssize_t)size)
            return false;
    }
    return true;
}

char *saved_read_text(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = NULL;
    for (ssize_t size = 0, got = 1; fd >= 0 && got > 0; size += got) {
        text = g_realloc(text, (size_t)size + CHUNK_BYTES + 1);
        got = read(fd, text + size, CHUNK_BYTES);
        text[size + MAX(got, 0)] = '\0';
    }
    close(fd);
    return text;
}
