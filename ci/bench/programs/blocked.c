/* Usage: blocked KIND COUNT
 * Starts COUNT children that block, and then ends their waits. With `pipe` they all read one pipe.
 * With `read` or `poll` each waits in that call on a socket of its own, and answers in its turn. */
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CHILDREN = 1000 };

static bool share_a_pipe(long count)
{
    int ends[2];
    char byte = 0;
    if (pipe(ends) != 0)
        return false;
    for (long i = 0; i < count; i++)
        if (fork() == 0)
            _exit(close(ends[1]) != 0 || read(ends[0], &byte, 1) != 0);
    return close(ends[1]) == 0;
}

static bool ask_in_turn(long count, bool polls)
{
    static int sockets[MAX_CHILDREN];
    char byte = 0;
    for (long i = 0; i < count; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
            return false;
        if (fork() == 0)
            _exit((polls && poll(&(struct pollfd){ends[1], POLLIN, 0}, 1, -1) != 1) ||
                  read(ends[1], &byte, 1) != 1 || write(ends[1], &byte, 1) != 1);
        close(ends[1]);
        sockets[i] = ends[0];
    }
    for (long i = 0; i < count; i++)
        if (write(sockets[i], &byte, 1) != 1 || read(sockets[i], &byte, 1) != 1)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MAX_CHILDREN)
        return 2;
    if (strcmp(argv[1], "pipe") == 0 ? !share_a_pipe(count)
                                     : !ask_in_turn(count, strcmp(argv[1], "poll") == 0))
        return 1;
    long succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    return succeeded != count;
}
