#include "captured.h"

#include <sys/stat.h>
#include <unistd.h>

size_t captured_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
}

static void append_range(GString *text, int fd, size_t start, size_t length)
{
    const size_t before = text->len;
    g_string_set_size(text, before + length);
    const ssize_t got = pread(fd, text->str + before, length, (off_t)start);
    g_string_truncate(text, before + (size_t)MAX(got, 0));
}

GBytes *read_captured(int fd)
{
    const size_t size = captured_size(fd), ends = 2UL * OUTPUT_END_BYTES;
    GString *text = g_string_new(NULL);
    append_range(text, fd, 0, size > ends ? OUTPUT_END_BYTES : size);
    if (size > ends) {
        g_string_append_printf(text, "\n[jostle left out %zu bytes]\n", size - ends);
        append_range(text, fd, size - OUTPUT_END_BYTES, OUTPUT_END_BYTES);
    }
    return g_string_free_to_bytes(text);
}
