/* The program that is executed in the place of one that glibc's loader would not preload the
 * runtime into. The runtime is preloaded into this one, and loads the other beside it; see
 * kit/runtime/entry/entry.h. */
#include "protocol/executable.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argc;
    const char *program = getenv(PROGRAM_VARIABLE);
    if (!program) {
        fputs("this program is a part of jostle; run 'jostle run' instead\n", stderr);
        return 127;
    }
    /* The program break is the target's from here on, whatever a plug-in allocates. */
    mallopt(M_MMAP_THRESHOLD, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    void (*enter)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "jostle_enter");
    if (enter)
        enter();
    /* The runtime has not joined the run, which the command notices as it does for any program. */
    execv(program, argv);
    fprintf(stderr, "cannot run %s: %s\n", program, strerror(errno));
    return 127;
}
