/* Runs other programs, such as rr and gdb. For the main thread. */
#ifndef JOSTLE_TOOL_H
#define JOSTLE_TOOL_H

#include <glib.h>
#include <stdbool.h>

/* Runs a command with no input, and kills it after `seconds` or at an interrupt. True if it exits
 * with 0. `output` gets all that it wrote, or why it could not run; the caller frees that. */
bool tool_run(const char *const *argv, unsigned seconds, char **output);

/* Starts a command on the terminal, with this process's two descriptors `passed`, which may be
 * NULL, as its 3 and 4. It ends when this process does. */
bool tool_start(const char *const *argv, const int *passed, GPid *pid, GError **error);

/* Waits for such a command, and leaves Ctrl-C to it meanwhile. True if it exits with 0. */
bool tool_await(GPid pid);

/* The line of a tool's output that has `part`, else its last. The caller frees it. */
char *tool_line(const char *output, const char *part);

#endif
