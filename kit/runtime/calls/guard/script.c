#include "script.h"

#include "guard/judge.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/segment.h"
#include "runtime/modules/unwind.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The first is the kernel's limit. A script with more words is left to the kernel. */
enum { LINE_BYTES = 256, MOST_WORDS = 4096 };

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* What follows "#!", without blanks around it, or NULL. */
static char *read_first_line(const char *path, char line[LINE_BYTES])
{
    const long fd = KERNEL(SYS_access, path, X_OK) == 0
                        ? KERNEL(SYS_open, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                        : -1;
    const long size = KERNEL(SYS_pread64, fd, line, LINE_BYTES - 1, 0);
    KERNEL(SYS_close, fd);
    if (size < 2 || line[0] != '#' || line[1] != '!')
        return NULL;
    char *start = line + 2, *end = start;
    while (end < line + size && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = '\0';
    while (is_blank(*start))
        start++;
    return *start ? start : NULL;
}

/* Ends the first word of `line`, and returns all the rest, which is one argument. */
static char *cut_argument(char *line)
{
    while (*line && !is_blank(*line))
        line++;
    while (is_blank(*line))
        *line++ = '\0';
    return line;
}

void script_redirect(long args[6], const char *name)
{
    static char line[LINE_BYTES], actual[PATH_MAX];
    static const char *words[MOST_WORDS];
    const char *const *given = (const char *const *)args[1];
    char *interpreter = is_readable(given) ? read_first_line((const char *)args[0], line) : NULL;
    if (!interpreter)
        return;
    const char *option = cut_argument(interpreter);
    const char *program = judge_actual_path(shared, interpreter, actual);
    if (program == interpreter && name == (const char *)args[0])
        return;
    size_t count = 0;
    words[count++] = interpreter;
    if (*option)
        words[count++] = option;
    words[count++] = name;
    for (given += *given != NULL; (words[count++] = *given); given++)
        if (count == MOST_WORDS)
            return;
    args[0] = (long)program;
    args[1] = (long)words;
}
