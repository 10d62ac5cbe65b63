/* Listens on a loopback port and talks to itself. Given a second port, connects to that too. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

int main(int argc, char **argv)
{
    const struct sockaddr_in own = loopback(argv[1]), other = loopback(argv[argc - 1]);
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (const struct sockaddr *)&own, sizeof own) || listen(server, 1))
        return 2;
    return connect(socket(AF_INET, SOCK_STREAM, 0), (const struct sockaddr *)&other, sizeof other)
               ? 3
               : 0;
}
