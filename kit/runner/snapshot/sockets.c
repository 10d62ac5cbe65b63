/* Saves and renews sockets: those that listen or are not connected, pairs of Unix sockets with no
 * names, and TCP connections both of whose ends are in the snapshot. */
#include "open_file.h"

#include "guard/paths.h"
#include "protocol/socket_address.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LARGEST_MESSAGE = 256 << 10,
    LONGEST_BACKLOG = 4096,
    OPTION_BUFFER_LOCK = 72, /* SO_BUF_LOCK, from Linux 5.14 */
    /* The other end is the keeper's own, so this passes only if the network is broken. */
    CONNECTING_MILLISECONDS = 1000
};

static const struct option_name {
    int level;
    int name;
} option_names[] = {{SOL_SOCKET, SO_REUSEPORT},
                    {SOL_SOCKET, SO_KEEPALIVE},
                    {SOL_SOCKET, SO_BROADCAST},
                    {SOL_SOCKET, SO_OOBINLINE},
                    {SOL_SOCKET, SO_RCVLOWAT},
                    {SOL_SOCKET, SO_PASSCRED},
                    {SOL_SOCKET, SO_TIMESTAMP},
                    {SOL_SOCKET, SO_TIMESTAMPNS},
                    {SOL_SOCKET, SO_LINGER},
                    {SOL_SOCKET, SO_RCVTIMEO},
                    {SOL_SOCKET, SO_SNDTIMEO},
                    {SOL_SOCKET, SO_SNDBUF},
                    {SOL_SOCKET, SO_RCVBUF},
                    {IPPROTO_TCP, TCP_NODELAY},
                    {IPPROTO_TCP, TCP_CORK},
                    {IPPROTO_TCP, TCP_KEEPIDLE},
                    {IPPROTO_TCP, TCP_KEEPINTVL},
                    {IPPROTO_TCP, TCP_KEEPCNT},
                    {IPPROTO_TCP, TCP_DEFER_ACCEPT},
                    {IPPROTO_TCP, TCP_FASTOPEN},
                    {IPPROTO_TCP, TCP_USER_TIMEOUT},
                    {IPPROTO_TCP, TCP_NOTSENT_LOWAT},
                    {IPPROTO_IP, IP_TOS},
                    {IPPROTO_IP, IP_TTL},
                    {IPPROTO_IP, IP_PKTINFO},
                    {IPPROTO_IP, IP_RECVERR},
                    {IPPROTO_IP, IP_FREEBIND},
                    {IPPROTO_IPV6, IPV6_V6ONLY},
                    {IPPROTO_IPV6, IPV6_RECVPKTINFO},
                    {IPPROTO_IPV6, IPV6_RECVERR}};

struct option_value {
    socklen_t size; /* 0 to leave it as it is */
    int words[4];
};

struct address {
    socklen_t size; /* 0 for none */
    union socket_address value;
};

struct saved_socket {
    int domain;
    int type;
    int protocol;
    int reuses_address;
    int backlog; /* -1 unless it listens */
    short news;  /* POLLRDHUP and POLLHUP */
    struct option_value options[G_N_ELEMENTS(option_names)];
    struct address own;
    struct address peer;
    char *folder;     /* from which its path starts, if it has one */
    struct stat file; /* at that path */
    size_t message_count;
    struct contents *messages; /* that wait to be read */
};

void socket_free(struct saved_socket *socket)
{
    for (size_t i = 0; i < socket->message_count; i++)
        g_free(socket->messages[i].bytes);
    g_free(socket->messages);
    g_free(socket->folder);
    g_free(socket);
}

static struct option_value read_option(int fd, int level, int name)
{
    struct option_value value = {.size = sizeof value.words};
    if (getsockopt(fd, level, name, value.words, &value.size) != 0)
        value.size = 0;
    return value;
}

static int number_option(int fd, int name)
{
    return read_option(fd, SOL_SOCKET, name).words[0];
}

static void set_reuse(int fd, int value)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &value, sizeof value);
}

static int make_socket(const struct saved_socket *saved)
{
    return socket(saved->domain, saved->type | SOCK_CLOEXEC | SOCK_NONBLOCK, saved->protocol);
}

/* The kernel doubles the size of a buffer. TCP tunes those that the target has not set. */
static void save_options(struct saved_socket *saved, int fd)
{
    const int fresh = make_socket(saved);
    const int set_buffers = saved->protocol == IPPROTO_TCP && saved->peer.size
                                ? number_option(fd, OPTION_BUFFER_LOCK)
                                : -1;
    for (size_t i = 0; i < G_N_ELEMENTS(option_names); i++) {
        const struct option_name *option = &option_names[i];
        const struct option_value usual = read_option(fresh, option->level, option->name);
        struct option_value value = read_option(fd, option->level, option->name);
        const int buffer = option->level != SOL_SOCKET ? 0
                           : option->name == SO_SNDBUF ? 1
                           : option->name == SO_RCVBUF ? 2
                                                       : 0;
        if (memcmp(&value, &usual, sizeof value) == 0 || (buffer && !(set_buffers & buffer)))
            continue;
        value.words[0] /= buffer ? 2 : 1;
        saved->options[i] = value;
    }
    close(fresh);
}

static void set_options(const struct saved_socket *saved, int fd)
{
    for (size_t i = 0; i < G_N_ELEMENTS(option_names); i++)
        if (saved->options[i].size)
            setsockopt(fd, option_names[i].level, option_names[i].name, saved->options[i].words,
                       saved->options[i].size);
}

static const char *path_of(const struct address *address)
{
    const char *path = ((const struct sockaddr_un *)&address->value)->sun_path;
    return address->value.any.sa_family == AF_UNIX && *path ? path : NULL;
}

static bool is_named(const struct address *address)
{
    return address->value.any.sa_family == AF_UNIX ? address->size > sizeof(sa_family_t)
                                                   : address->value.v4.sin_port != 0;
}

static const char *save_path(const struct open_files *files, const struct open_file *file)
{
    struct saved_socket *saved = file->socket;
    const struct holding *holding = files->holdings;
    while (&files->all[holding->file] != file)
        holding++;
    char link[32], folder[PATH_MAX] = "";
    g_snprintf(link, sizeof link, "/proc/%d/cwd", holding->process->pid);
    path_read_link(AT_FDCWD, link, folder);
    saved->folder = g_strdup(folder);
    return chdir(folder) == 0 && lstat(path_of(&saved->own), &saved->file) == 0 &&
                   S_ISSOCK(saved->file.st_mode)
               ? NULL
               : "the file of one of its sockets has moved";
}

/* Only by filling it can the backlog of a Unix socket be seen. */
static int count_backlog(const struct saved_socket *saved)
{
    int accepted = 0;
    for (bool has_room = true; has_room && accepted <= LONGEST_BACKLOG; accepted += has_room) {
        const int client = make_socket(saved);
        has_room = connect(client, &saved->own.value.any, saved->own.size) == 0;
        close(client);
    }
    return MAX(accepted - 1, 0);
}

static const char *save_messages(struct saved_socket *saved, int fd)
{
    static char buffer[LARGEST_MESSAGE];
    struct iovec text = {buffer, sizeof buffer};
    const bool may_be_empty = saved->type != SOCK_STREAM && !saved->news;
    for (;;) {
        struct msghdr message = {.msg_iov = &text, .msg_iovlen = 1};
        const ssize_t size = recvmsg(fd, &message, MSG_DONTWAIT);
        if (size < 0 || (size == 0 && !may_be_empty))
            return NULL;
        if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
            return "descriptors or a large message are on their way through a socket";
        *APPEND(saved->messages, saved->message_count) =
            (struct contents){g_memdup2(buffer, (size_t)size), (size_t)size};
    }
}

static bool is_pair(const struct saved_socket *saved)
{
    return saved->peer.size && (saved->domain == AF_UNIX || saved->type == SOCK_STREAM);
}

static const char *save_socket(struct open_files *files, struct open_file *file)
{
    const int fd = file->fd;
    struct saved_socket *saved = file->socket = g_new0(struct saved_socket, 1);
    saved->domain = number_option(fd, SO_DOMAIN);
    saved->type = number_option(fd, SO_TYPE);
    saved->protocol = number_option(fd, SO_PROTOCOL);
    saved->reuses_address = number_option(fd, SO_REUSEADDR);
    const bool is_unix = saved->domain == AF_UNIX, is_tcp = saved->protocol == IPPROTO_TCP;
    if (!is_unix && ((saved->domain != AF_INET && saved->domain != AF_INET6) ||
                     (!is_tcp && saved->protocol != IPPROTO_UDP)))
        return "it has a socket of an unusual kind";
    saved->own.size = saved->peer.size = sizeof saved->own.value;
    getsockname(fd, &saved->own.value.any, &saved->own.size);
    if (getpeername(fd, &saved->peer.value.any, &saved->peer.size) != 0)
        saved->peer.size = 0;
    save_options(saved, fd);

    struct pollfd state = {fd, POLLIN | POLLPRI | POLLRDHUP, 0};
    struct tcp_info tcp = {0};
    int unsent = 0;
    poll(&state, 1, 0);
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp});
    ioctl(fd, SIOCOUTQNSD, &unsent);
    saved->news = (short)(state.revents & (POLLRDHUP | POLLHUP));
    if ((state.revents & (POLLERR | POLLPRI)) || (!is_pair(saved) && (state.revents & POLLIN)) ||
        (is_tcp && saved->peer.size && (tcp.tcpi_state != TCP_ESTABLISHED || unsent)) ||
        (is_tcp && !saved->peer.size && tcp.tcpi_state != TCP_LISTEN &&
         tcp.tcpi_state != TCP_CLOSE))
        return "one of its connections is being made or ended, or a datagram is waiting";
    if (is_unix && saved->peer.size && (is_named(&saved->own) || is_named(&saved->peer)))
        return "it has a connection to a Unix socket with a name";
    const char *obstacle = path_of(&saved->own) ? save_path(files, file) : NULL;
    saved->backlog = obstacle || !number_option(fd, SO_ACCEPTCONN) ? -1
                     : is_tcp                                      ? (int)tcp.tcpi_sacked
                                                                   : count_backlog(saved);
    return obstacle || !is_pair(saved) ? obstacle : save_messages(saved, fd);
}

/* All of them have been emptied, so a byte that is sent to a Unix socket shows its other end. */
static struct open_file *find_peer(const struct open_files *files, const struct open_file *file)
{
    const struct saved_socket *own = file->socket;
    char byte = 0;
    if (own->domain == AF_UNIX && send(file->fd, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) != 1)
        return NULL;
    for (struct open_file *other = files->all; other < files->all + files->count; other++) {
        const struct saved_socket *its = other->socket;
        if (other == file || !its || !is_pair(its) ||
            (its->domain == AF_UNIX) != (own->domain == AF_UNIX))
            continue;
        if (own->domain == AF_UNIX ? recv(other->fd, &byte, 1, MSG_DONTWAIT) == 1
                                   : its->own.value.v4.sin_port == own->peer.value.v4.sin_port &&
                                         its->peer.value.v4.sin_port == own->own.value.v4.sin_port)
            return other;
    }
    return NULL;
}

const char *sockets_pair_up(struct open_files *files)
{
    struct open_file *end = files->all + files->count;
    for (struct open_file *file = files->all; file < end; file++)
        if (file->socket && is_pair(file->socket) && !file->peer &&
            (file->peer = find_peer(files, file)))
            file->peer->peer = file;
    for (const struct open_file *file = files->all; file < end; file++)
        if (file->socket && is_pair(file->socket) && !file->peer &&
            !(file->socket->domain == AF_UNIX && (file->socket->news & POLLHUP)))
            return "the other end of one of its sockets is not its own";
    return NULL;
}

/* Until sockets_finish, any of them may share a port. */
static int make_bound(const struct saved_socket *saved)
{
    const int fd = make_socket(saved);
    set_options(saved, fd);
    set_reuse(fd, true);
    if (!is_named(&saved->own) || bind(fd, &saved->own.value.any, saved->own.size) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool connect_ends(const struct saved_socket *one, const struct saved_socket *other,
                         int ends[2])
{
    const int listener = make_bound(other);
    union socket_address caller = {0};
    ends[0] = make_bound(one);
    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){0}, sizeof(int));
    if (listen(listener, 1) == 0 &&
        (connect(ends[0], &one->peer.value.any, one->peer.size) == 0 || errno == EINPROGRESS) &&
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, CONNECTING_MILLISECONDS) == 1)
        ends[1] = accept4(listener, &caller.any, &(socklen_t){sizeof caller}, SOCK_CLOEXEC);
    close(listener);
    /* Until it is asked again, the kernel takes the socket to be still connecting. */
    return ends[1] >= 0 && caller.v4.sin_port == one->own.value.v4.sin_port &&
           connect(ends[0], &one->peer.value.any, one->peer.size) == 0;
}

static bool send_messages(const struct saved_socket *receiver, int sender)
{
    for (size_t i = 0; receiver && i < receiver->message_count; i++) {
        const struct contents *message = &receiver->messages[i];
        if (send(sender, message->bytes, message->size, MSG_DONTWAIT | MSG_NOSIGNAL) !=
            (ssize_t)message->size)
            return false;
    }
    return true;
}

static bool renew_pair(struct open_file *file)
{
    struct open_file *owners[2] = {file, file->peer};
    const struct saved_socket *saved[2] = {file->socket, file->peer ? file->peer->socket : NULL};
    int ends[2] = {-1, -1};
    bool is_made = saved[0]->domain == AF_UNIX
                       ? socketpair(AF_UNIX, saved[0]->type | SOCK_CLOEXEC, 0, ends) == 0
                       : saved[1] && connect_ends(saved[0], saved[1], ends);
    for (size_t i = 0; i < 2 && saved[0]->domain == AF_UNIX; i++)
        if (saved[i])
            set_options(saved[i], ends[i]);
    is_made = is_made && send_messages(saved[0], ends[1]) && send_messages(saved[1], ends[0]);
    for (size_t i = 0; i < 2; i++) {
        if (saved[i] && (saved[i]->news & POLLRDHUP))
            shutdown(ends[i], SHUT_RD);
        if (owners[i])
            owners[i]->fd = ends[i];
        else
            close(ends[i]);
    }
    return is_made;
}

static bool renew_socket(struct open_files *files, struct open_file *file)
{
    const struct saved_socket *saved = file->socket;
    const char *path = path_of(&saved->own);
    struct stat made = {0};
    if (is_pair(saved))
        return renew_pair(file);
    if (path && (chdir(saved->folder) != 0 || lstat(path, &made) != 0 || !S_ISSOCK(made.st_mode) ||
                 unlink(path) != 0))
        return false;
    file->fd = make_bound(saved);
    if (path && lstat(path, &made) == 0) {
        (void)!lchown(path, saved->file.st_uid, saved->file.st_gid);
        chmod(path, saved->file.st_mode & ALLPERMS);
        saved_note_renewal(files->snapshot, identity_of(&saved->file), identity_of(&made));
    }
    return file->fd >= 0 && (saved->backlog < 0 || listen(file->fd, saved->backlog) == 0) &&
           (!saved->peer.size || connect(file->fd, &saved->peer.value.any, saved->peer.size) == 0);
}

void sockets_finish(struct open_files *files)
{
    for (const struct open_file *file = files->all; file < files->all + files->count; file++)
        if (file->socket && !file->socket->reuses_address)
            set_reuse(file->fd, false);
}

const struct file_kind socket_kind = {save_socket, renew_socket, false};
