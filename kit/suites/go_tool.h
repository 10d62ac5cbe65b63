/* The `go` command. It builds as it would anyway, outside any run, and starts each program through
 * a script that only notes how. So Go itself reads the user's options, and the compiler is never
 * searched. For the main thread. */
#ifndef JOSTLE_GO_TOOL_H
#define JOSTLE_GO_TOOL_H

#include "record/target.h"

/* A program as `go` would have started it, but from a lasting copy. */
struct go_launch {
    char *folder;
    GStrv argv;
    GStrv environment;
};

/* Builds what a `go test` or `go run` command would start. `go` is its index in the command.
 * Returns at least one struct go_launch, in order of their folders. */
GPtrArray *go_tool_build(char *const *command, guint go, GError **error);

/* If the target is such a command, makes it the one program that that starts. If it is a program
 * that `go` has just built, as with -exec, makes it a lasting copy. */
bool go_tool_resolve(struct target *target, GError **error);

#endif
