#include "mappings.h"

#include "protocol/arch/kernel.h"
#include "text.h"

#include <fcntl.h>
#include <sys/mman.h>

/* The stack may be a small one. Of a line, only the part up to the start of its name matters. */
enum { CHUNK_BYTES = 1024, LINE_BYTES = 96 };

static uintptr_t read_hexadecimal(const char **text)
{
    uintptr_t value = 0;
    for (char c; (c = *(*text)++) != '-' && c != ' ' && c;)
        value = value << 4 | (uintptr_t)(c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

static struct mapping parse(const char *line)
{
    struct mapping mapping = {.start = read_hexadecimal(&line)};
    mapping.end = read_hexadecimal(&line);
    mapping.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                         (line[2] == 'x' ? PROT_EXEC : 0);
    mapping.is_shared = line[3] == 's';
    mapping.of_file = !text_find(line, " 00:00 0");
    mapping.of_kernel = !mapping.of_file && text_find(line, " [v");
    return mapping;
}

bool mappings_each(bool (*visit)(const struct mapping *mapping, void *data), void *data)
{
    const long fd = KERNEL(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    char chunk[CHUNK_BYTES] = "", line[LINE_BYTES] = "";
    size_t length = 0;
    long got = 0;
    bool wanted = true;
    while (wanted && (got = KERNEL(SYS_read, fd, chunk, sizeof chunk)) > 0) {
        for (long i = 0; wanted && i < got; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                const struct mapping mapping = parse(line);
                wanted = visit(&mapping, data);
            } else if (length + 1 < sizeof line) {
                line[length++] = chunk[i];
            }
        }
    }
    KERNEL(SYS_close, fd);
    return wanted && got == 0;
}
