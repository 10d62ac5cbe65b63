/* The program that a host runs in the target's place. It becomes the target with exactly the
 * environment of an ordinary run, whatever the host has added or preloaded. See ../start.h. */
#include "debug/start.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Sends this process's id down the socket, and waits for a byte to say that gdb has attached. */
static bool await_debugger(int channel)
{
    struct ucred command;
    socklen_t size = sizeof command;
    /* Under Yama's usual rule only an ancestor may attach, and gdb is the command's child. */
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &command, &size) == 0)
        prctl(PR_SET_PTRACER, command.pid);
    const int32_t pid = getpid();
    char attached;
    return write(channel, &pid, sizeof pid) == sizeof pid && read(channel, &attached, 1) == 1 &&
           close(channel) == 0;
}

static char **unwrap(char **environment)
{
    char **kept = environment;
    for (char **entry = environment; *entry; entry++)
        if (strncmp(*entry, START_PREFIX, strlen(START_PREFIX)) == 0)
            *kept++ = strchr(*entry, '=') + 1;
    *kept = NULL;
    return environment;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("this program is a part of jostle; run 'jostle debug' instead\n", stderr);
        return START_FAILED;
    }
    const int channel = (int)strtol(argv[1], NULL, 10);
    if (channel >= 0 && !await_debugger(channel))
        return START_FAILED;
    execvpe(argv[2], argv + 3, unwrap(environ));
    fprintf(stderr, "cannot run %s: %s\n", argv[2], strerror(errno));
    return START_FAILED;
}
