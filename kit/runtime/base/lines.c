#include "lines.h"

#include "protocol/arch/kernel.h"

#include <fcntl.h>
#include <stddef.h>

enum { LINE_BYTES = 256 };

bool lines_any(const char *path, bool (*wanted)(const char *line, void *context), void *context)
{
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char chunk[LINE_BYTES] = "", line[LINE_BYTES];
    size_t length = 0;
    bool found = false;
    for (long count; !found && (count = KERNEL(SYS_read, fd, chunk, sizeof chunk)) > 0;) {
        for (long i = 0; i < count && !found; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                found = wanted(line, context);
            } else if (length < sizeof line - 1) {
                line[length++] = chunk[i];
            }
        }
    }
    KERNEL(SYS_close, fd);
    return found;
}

uint64_t lines_number(const char **text, unsigned base)
{
    while (**text == ' ' || **text == '\t')
        ++*text;
    for (uint64_t number = 0;; ++*text) {
        if (**text >= '0' && **text <= '9')
            number = number * base + (uint64_t)(**text - '0');
        else if (base == 16 && (**text | 0x20) >= 'a' &&
                 (**text | 0x20) <= 'f') /* in either case */
            number = number * base + (uint64_t)((**text | 0x20) - 'a' + 10);
        else
            return number;
    }
}
