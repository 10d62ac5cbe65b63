/* Sockets and signals. */
#include "judge_files.h"

#include "paths.h"
#include "protocol/socket_address.h"
#include "protocol/task.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>

enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };

/* A path that is too long for an address starts at a descriptor instead. */
static enum ruling redirect_address(struct judge *judge, char *path, long args[2])
{
    struct sockaddr_un *address = &judge->address;
    if (strlen(path) >= sizeof address->sun_path) {
        char *name = path + path_name_offset(path);
        name[-1] = '\0';
        judge->borrowed = KERNEL(SYS_open, path, O_PATH | O_CLOEXEC);
        path_set(judge->scratch, "/proc/self/fd/");
        path_add_number(judge->scratch, (uint64_t)judge->borrowed);
        path_join(judge->scratch, judge->scratch, name);
        name[-1] = '/';
        if (judge->borrowed < 0 || strlen(judge->scratch) >= sizeof address->sun_path)
            return judge_stop(judge->memory, NEED_REAL_FILE, path, ENAMETOOLONG);
        path = judge->scratch;
    }
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, path, strlen(path) + 1);
    args[0] = (long)address;
    args[1] = PATH_OFFSET + (long)strlen(path) + 1;
    return RULING_REDIRECT;
}

/* Whether a socket that is seen in a view is in an overlay, where nobody can be listening on it. */
static bool is_in_overlay(const char *path)
{
    struct statx status = {0};
    KERNEL(SYS_statx, AT_FDCWD, path, 0, 0, &status);
    return !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && !path_within(path, "/dev/log");
}

static enum ruling judge_socket_file(struct judge *judge, long folder, long args[2], bool binds)
{
    const struct sockaddr_un *address = (const void *)args[0];
    char path[sizeof address->sun_path + 1] = "";
    memcpy(path, address->sun_path, (size_t)args[1] - PATH_OFFSET);
    /* Like a program, a socket is best reached by the name that it was given. */
    struct use use = {.kind = binds ? PATH_CREATES : PATH_RUNS,
                      .folder = folder,
                      .path = path,
                      .follows = !binds,
                      .may_change = binds,
                      .found = judge->destinations};
    const struct destination *found = use.found;
    const bool in_view = has_view(judge->guards);
    if (!binds && (in_view || (judge->guards & NEED_SERVER))) {
        use_find(judge, &use);
        const bool is_outside =
            in_view ? judge_predates_view(judge->memory, &found->status) : !found->is_own;
        if ((judge->guards & NEED_SERVER) && (found->is_unnamed || (found->exists && is_outside)))
            return judge_stop(judge->memory, NEED_SERVER, path, 0);
        if (found->exists && is_outside && S_ISSOCK(found->status.st_mode) &&
            is_in_overlay(found->actual))
            return judge_stop(judge->memory, NEED_COPIES, "", 0);
    }
    const enum ruling ruling = judge_uses(judge, &use, 1);
    return ruling == RULING_REDIRECT ? redirect_address(judge, use.found->actual, args) : ruling;
}

static uint32_t need_of_peer(const struct judge *judge, const union socket_address *address,
                             bool is_own_port)
{
    const sa_family_t family = address->any.sa_family;
    const bool has_own_network = judge->guards & NEED_NETWORK;
    if (!address_is_internet(address))
        return family == AF_UNSPEC || family == AF_NETLINK || (family == AF_UNIX && has_own_network)
                   ? 0
                   : NEED_SERVER;
    const uint16_t port = __builtin_bswap16(address->v4.sin_port);
    const bool is_served_outside = judge->memory->isolation.outside_ports[port / 8] >> port % 8 & 1;
    if (address_is_loopback(address) && (is_own_port || (has_own_network && !is_served_outside)))
        return 0;
    return judge->guards & NEED_SERVER ? NEED_SERVER : NEED_NETWORK;
}

enum ruling judge_address(struct judge *judge, long folder, long args[2], bool binds,
                          bool is_own_port)
{
    const union socket_address *address = (const void *)args[0];
    const long size = args[1] = (int)args[1];
    const bool is_local = size > PATH_OFFSET && address->any.sa_family == AF_UNIX;
    if (size <= PATH_OFFSET || (is_local && size > (long)sizeof address->local))
        return RULING_MAKE;
    if (is_local && address->local.sun_path[0])
        return judge_socket_file(judge, folder, args, binds);
    const bool is_fixed = is_local || (address_is_internet(address) && address->v4.sin_port);
    const uint32_t need = !binds     ? need_of_peer(judge, address, is_own_port)
                          : is_fixed ? NEED_LOOPBACK
                                     : 0;
    return need & judge->guards ? judge_stop(judge->memory, need, "", 0) : RULING_MAKE;
}

bool call_sends_signal(long number)
{
    return number == SYS_kill || number == SYS_tkill || number == SYS_tgkill ||
           number == SYS_rt_sigqueueinfo || number == SYS_rt_tgsigqueueinfo ||
           number == SYS_pidfd_send_signal;
}

static long leading_number(const char *text)
{
    long number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (*text - '0');
    return number;
}

/* False for one that has gone. It asks twice, as an ancestor may end while the line is followed. */
static bool is_outside(const struct judge *judge, long task)
{
    const int32_t id = (int32_t)task;
    for (int attempt = 0; attempt < 2; attempt++)
        if (task_descends(id, judge->memory->isolation.keeper) || task_read(id, id).state == 'X')
            return false;
    return true;
}

/* One of the group's members that is outside, or 0. */
static long find_outsider(struct judge *judge, long group)
{
    const long folder = KERNEL(SYS_open, "/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *entries = judge->walker.copier.entries;
    long found = 0;
    for (long size; !found && (size = KERNEL(SYS_getdents64, folder, entries, PATH_MAX)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; !found && at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            const long pid = leading_number(entry->d_name);
            if (pid && pid != judge->memory->isolation.keeper &&
                KERNEL(SYS_getpgid, pid) == group && is_outside(judge, pid))
                found = pid;
        }
    }
    KERNEL(SYS_close, folder);
    return found;
}

static const char *in_proc(struct judge *judge, long task, const char *name)
{
    path_set(judge->scratch, task ? "/proc/" : "/proc/thread-self");
    if (task)
        path_add_number(judge->scratch, (uint64_t)task);
    path_add(judge->scratch, name);
    return judge->scratch;
}

/* The descriptor is a pidfd, or the process's folder in /proc. */
static long process_of_descriptor(struct judge *judge, long fd)
{
    char *text = judge->walker.link;
    in_proc(judge, judge->walker.task, "/fd/");
    path_add_number(judge->scratch, (uint64_t)fd);
    if (path_read_link(AT_FDCWD, judge->scratch, text) > 0 && path_within(text, "/proc"))
        return leading_number(text + strlen("/proc/"));
    in_proc(judge, judge->walker.task, "/fdinfo/");
    path_add_number(judge->scratch, (uint64_t)fd);
    const long file = KERNEL(SYS_open, judge->scratch, O_RDONLY | O_CLOEXEC);
    const long size = KERNEL(SYS_read, file, text, PATH_MAX - 1);
    KERNEL(SYS_close, file);
    text[size < 0 ? 0 : size] = '\0';
    for (; *text; text++)
        if (strncmp(text, "\nPid:\t", strlen("\nPid:\t")) == 0)
            return leading_number(text + strlen("\nPid:\t"));
    return 0;
}

/* Signal 0 only asks whether the process is there, but Landlock refuses it too. */
static enum ruling answer_probe(struct judge *judge, long pid)
{
    struct stat status = {0};
    const long user = KERNEL(SYS_geteuid);
    judge->answer = 0;
    return path_status(in_proc(judge, pid, ""), &status) == 0 && (!user || user == status.st_uid)
               ? RULING_ANSWER
               : RULING_MAKE;
}

enum ruling judge_signal(struct judge *judge, long number, const long args[6])
{
    const bool names_both = number == SYS_tgkill || number == SYS_rt_tgsigqueueinfo;
    const int signal = (int)args[names_both ? 2 : 1];
    long pid = (int)args[0];
    if (number == SYS_pidfd_send_signal)
        pid = process_of_descriptor(judge, pid);
    if (number == SYS_kill && pid == -1)
        return signal ? judge_stop(judge->memory, NEED_SIGNAL, "", pid) : RULING_MAKE;
    if (number == SYS_kill && pid < 0)
        pid = find_outsider(judge, -pid);
    if (pid <= 0 || !is_outside(judge, pid))
        return RULING_MAKE;
    const enum ruling probe = answer_probe(judge, pid);
    if (!signal)
        return probe;
    /* Without jostle it would be refused too. */
    if (probe == RULING_MAKE && KERNEL(SYS_geteuid) != 0 && signal != SIGCONT &&
        KERNEL(SYS_kill, pid, 0) == -EPERM) {
        judge->answer = -EPERM;
        return RULING_ANSWER;
    }
    return judge_stop(judge->memory, NEED_SIGNAL, "", pid);
}
