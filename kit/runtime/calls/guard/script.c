#include "script.h"

#include "guard/judge.h"
#include "protocol/executable.h"
#include "runtime/base/segment.h"
#include "runtime/modules/unwind.h"

/* A script with more words is left to the kernel. */
enum { MOST_WORDS = 4096 };

void script_redirect(long args[6], const char *name)
{
    static struct script_line line;
    static char actual[PATH_MAX];
    static const char *words[MOST_WORDS];
    const char *const *given = (const char *const *)args[1];
    if (!is_readable(given) || !script_line_read((const char *)args[0], &line))
        return;
    const char *interpreter = line.interpreter, *option = line.option;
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
