#include "bare.h"

#include "protocol/arch/kernel.h"
#include "protocol/shared.h"
#include "runtime/base/text.h"

#include <link.h>
#include <unistd.h>

static const struct link_map *own_map(void)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

/* Takes this library out of the list, in place. False if it is not there. */
static bool remove_from_preload(char *list, const char *library)
{
    const char *name = text_base_name(library);
    const size_t length = strlen(name);
    for (char *start = list, *end = list; *start; start = end + (*end != '\0'), end = start) {
        while (*end && *end != ':' && *end != ' ')
            end++;
        if ((size_t)(end - start) >= length && memcmp(end - length, name, length) == 0) {
            memmove(start, end, strlen(end) + 1);
            return true;
        }
    }
    return false;
}

void bare_start(int argc, char **argv, char **environment)
{
    const struct link_map *map = own_map();
    bool preloaded = false;
    char **entry = environment;
    for (; *entry; entry++)
        if (text_after(*entry, RUN_VARIABLE "="))
            return;
    for (entry = environment; map && *entry; entry++) {
        char *list = (char *)text_after(*entry, "LD_PRELOAD=");
        preloaded |= list && remove_from_preload(list, map->l_name);
    }
    if (!preloaded || argc < 1)
        return;
    static char command[PATH_MAX];
    const size_t folder = (size_t)(text_base_name(map->l_name) - map->l_name);
    text_format(command, folder < PATH_MAX ? folder + 1 : PATH_MAX, "%s", map->l_name);
    text_format(command + strlen(command), PATH_MAX - strlen(command), "../bin/jostle");
    char *words[argc + 4];
    words[0] = command;
    words[1] = "once";
    words[2] = "--";
    memcpy(words + 3, argv, ((size_t)argc + 1) * sizeof *argv);
    KERNEL(SYS_execve, command, words, environment);
    static const char message[] =
        "jostle: cannot start ../bin/jostle beside the preloaded library; "
        "preload the library where it was installed\n";
    KERNEL(SYS_write, STDERR_FILENO, message, sizeof message - 1);
    KERNEL(SYS_exit_group, 125);
}
