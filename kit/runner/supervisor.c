#include "supervisor.h"

#include "guard/judge.h"
#include "on_demand/detour.h"
#include "protocol/arch/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { STATUS_BYTES = 1024 }; /* the fields that matter come early */

/* A call of another process, with its arguments made to mean the same here. */
struct request {
    int listener;
    struct seccomp_notif notice;
    struct judge *judge;
    long number;
    long args[6];
    int memory;
    int folders[MAX_PATH_ARGUMENTS];
    char paths[MAX_PATH_ARGUMENTS][PATH_MAX];
    struct open_how how;
    union {
        struct stat status;
        char bytes[PATH_MAX];
    } data;
};

static int open_of_caller(const struct request *request, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", request->notice.pid, name);
    return open(path, flags | O_CLOEXEC);
}

static bool read_bytes(const struct request *request, long address, void *bytes, size_t size)
{
    return pread(request->memory, bytes, size, address) == (ssize_t)size;
}

static bool read_text(const struct request *request, long address, char text[PATH_MAX])
{
    const ssize_t size = pread(request->memory, text, PATH_MAX, address);
    return size > 0 && memchr(text, '\0', (size_t)size);
}

static bool enter_callers_folder(struct request *request)
{
    const int folder = open_of_caller(request, "cwd", O_PATH);
    const bool entered = folder >= 0 && fchdir(folder) == 0;
    close(folder);
    request->memory = open_of_caller(request, "mem", O_RDWR);
    return entered && request->memory >= 0;
}

static enum ruling answer(struct request *request, long result)
{
    request->judge->answer = result;
    return RULING_ANSWER;
}

static enum ruling refuse(struct request *request, const char *what)
{
    struct judge *judge = request->judge;
    return judge->guards & NEED_FILES ? judge_stop(judge->memory, NEED_FILES, "/", 0)
                                      : judge_stop(judge->memory, NEED_UNSEEN_CALLS, what, 0);
}

static enum ruling refuse_path(struct request *request)
{
    char what[PATH_MAX];
    snprintf(what, sizeof what, "an uncontrolled program's use of %.4000s",
             request->judge->destinations->path);
    return refuse(request, what);
}

/* 0, or what the kernel would say to these arguments. */
static long fetch_paths(struct request *request, const struct path_call *call)
{
    long *args = request->args;
    for (size_t i = 0; i < MAX_PATH_ARGUMENTS; i++) {
        const struct path_argument *place = &call->paths[i];
        if (argument_value(args, place->path, 0)) {
            if (!read_text(request, args[place->path - 1], request->paths[i]))
                return -EFAULT;
            args[place->path - 1] = (long)request->paths[i];
        }
        const int folder = (int)argument_value(args, place->folder, AT_FDCWD);
        if (folder != AT_FDCWD) {
            char name[32];
            snprintf(name, sizeof name, "fd/%d", folder);
            args[place->folder - 1] = request->folders[i] = open_of_caller(request, name, O_PATH);
        }
    }
    if (request->number == SYS_openat2) {
        if (!read_bytes(request, args[2], &request->how, sizeof request->how))
            return -EFAULT;
        args[2] = (long)&request->how;
    }
    return 0;
}

/* A field of /proc/PID/status; of the ids, the last, which is the one for files. */
static unsigned long status_field(const char *status, const char *name, int base)
{
    const char *line = strstr(status, name);
    const char *end = line ? strchrnul(line + 1, '\n') : NULL;
    const char *last = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    return last ? strtoul(last, NULL, base) : 0;
}

static bool read_status(const struct request *request, char status[STATUS_BYTES])
{
    const int file = open_of_caller(request, "status", O_RDONLY);
    const ssize_t size = read(file, status, STATUS_BYTES - 1);
    close(file);
    status[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

static long make_as_caller(const struct request *request)
{
    char status[STATUS_BYTES];
    if (!read_status(request, status))
        return -ESRCH;
    const mode_t mask = umask((mode_t)status_field(status, "\nUmask:", 8));
    setfsgid((gid_t)status_field(status, "\nGid:", 10));
    setfsuid((uid_t)status_field(status, "\nUid:", 10));
    const long *args = request->args;
    const long result = KERNEL(request->number, args[0], args[1], args[2], args[3], args[4]);
    setfsuid(geteuid());
    setfsgid(getegid());
    umask(mask);
    return result;
}

static enum ruling open_for_caller(struct request *request, const struct path_call *call)
{
    const struct destination *found = request->judge->destinations;
    const long flags = path_call_open_flags(request->number, request->args);
    if (found->exists && S_ISFIFO(found->status.st_mode))
        return refuse_path(request); /* the keeper must not wait */
    if (call->flags)                 /* a descriptor with O_PATH cannot be handed over */
        request->args[call->flags - 1] = (flags & ~(long)O_PATH) | O_NOCTTY;
    const long fd = make_as_caller(request);
    if (fd < 0)
        return answer(request, fd);
    const struct seccomp_notif_addfd gift = {
        .id = request->notice.id, .srcfd = (uint32_t)fd, .newfd_flags = flags & O_CLOEXEC};
    const long given = KERNEL(SYS_ioctl, request->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    close((int)fd);
    return given == -EINVAL ? refuse_path(request) : answer(request, given);
}

static enum ruling make_with_data(struct request *request, const struct path_call *call)
{
    static const size_t sizes[DATA_OTHER] = {[DATA_STAT] = sizeof(struct stat),
                                             [DATA_STATX] = sizeof(struct statx),
                                             [DATA_STATFS] = sizeof(struct statfs)};
    long *args = request->args;
    const long theirs = argument_value(args, call->data, 0);
    char *ours = request->data.bytes;
    if (theirs)
        args[call->data - 1] = (long)ours;
    if (call->data_kind == DATA_LINK_TEXT && (int)args[call->data] > PATH_MAX)
        args[call->data] = PATH_MAX;
    if ((call->data_kind == DATA_TEXT && !read_text(request, theirs, ours)) ||
        (call->data_kind == DATA_TIMES && theirs &&
         !read_bytes(request, theirs, ours, 2 * sizeof(struct timespec))))
        return answer(request, -EFAULT);
    const long result = make_as_caller(request);
    const size_t size = call->data_kind == DATA_LINK_TEXT ? (size_t)result : sizes[call->data_kind];
    if (result >= 0 && size && pwrite(request->memory, ours, size, theirs) != (ssize_t)size)
        return answer(request, -EFAULT);
    return answer(request, result);
}

static bool takes_detour(const struct request *request)
{
    const char *path = request->judge->destinations->actual;
    const long buffer = request->args[DETOUR_BUFFER_ARGUMENT];
    return request->args[DETOUR_OFFER_ARGUMENT] ==
               detour_offer((long)request->notice.data.args[0], buffer) &&
           pwrite(request->memory, path, strlen(path) + 1, buffer) > 0;
}

static enum ruling make_for_caller(struct request *request, const struct path_call *call)
{
    const struct destination *found = request->judge->destinations;
    const enum path_use use = call->paths[0].use;
    struct stat status;
    if (use == PATH_RUNS || use == PATH_ENTERS) {
        if (!found->exists)
            return answer(request, -ENOENT);
        /* The real folder will do, since paths that start there are judged too. */
        const bool will_do = request->number == SYS_chdir &&
                             stat(request->paths[0], &status) == 0 && S_ISDIR(status.st_mode);
        if (will_do)
            return RULING_MAKE;
        return takes_detour(request) ? answer(request, -ENOENT) : refuse_path(request);
    }
    /* Callers are ready for these, and fall back on older calls or do without attributes. */
    if (call->data_kind == DATA_OTHER)
        return answer(request, use == PATH_OPENS ? -ENOSYS : -EOPNOTSUPP);
    return use == PATH_OPENS ? open_for_caller(request, call) : make_with_data(request, call);
}

static enum ruling rule_on_files(struct request *request)
{
    const struct path_call *call = path_call(request->number);
    if (call->paths[0].use != PATH_ESCAPES && !enter_callers_folder(request))
        return !has_view(request->judge->guards) &&
                       (request->number == SYS_openat2 ||
                        path_call_may_change(request->number, request->args))
                   ? refuse(request, "a change by a process that jostle may not look into")
                   : RULING_MAKE;
    if (fetch_paths(request, call) != 0)
        return RULING_MAKE;
    const enum ruling ruling = judge_files(request->judge, request->number, request->args);
    return ruling == RULING_REDIRECT ? make_for_caller(request, call) : ruling;
}

/* For bind and connect. A container may not let the keeper take the socket. */
static enum ruling make_on_callers_socket(struct request *request)
{
    char status[STATUS_BYTES];
    read_status(request, status);
    const long process = KERNEL(SYS_pidfd_open, status_field(status, "\nTgid:", 10), 0);
    const int socket = (int)KERNEL(SYS_pidfd_getfd, process, request->args[0], 0);
    close((int)process);
    if (socket < 0)
        return refuse_path(request);
    const int flags = fcntl(socket, F_GETFL);
    fcntl(socket, F_SETFL, flags | O_NONBLOCK); /* the keeper must not wait */
    request->args[0] = socket;
    const long result = make_as_caller(request);
    fcntl(socket, F_SETFL, flags);
    close(socket);
    return result == -EAGAIN && !(flags & O_NONBLOCK) ? refuse_path(request)
                                                      : answer(request, result);
}

static enum ruling rule_on_socket(struct request *request)
{
    const bool binds = request->number == SYS_bind;
    const uint32_t guards = request->judge->guards;
    long *address = request->args + (request->number == SYS_sendto ? 4 : 1);
    if (!enter_callers_folder(request))
        return (guards & NEED_SERVER) || (binds && !has_view(guards))
                   ? refuse(request, "a socket of a process that jostle may not look into")
                   : RULING_MAKE;
    struct msghdr message;
    if (request->number == SYS_sendmmsg)
        return judge_stop(request->judge->memory, NEED_SERVER, "", 0);
    if (request->number == SYS_sendmsg &&
        read_bytes(request, address[0], &message, sizeof message)) {
        address[0] = (long)message.msg_name;
        address[1] = message.msg_namelen;
    }
    const size_t size = (socklen_t)address[1];
    if (size > sizeof request->data || !read_bytes(request, address[0], &request->data, size))
        return RULING_MAKE;
    address[0] = (long)&request->data;
    const enum ruling ruling = judge_address(request->judge, AT_FDCWD, address, binds, false);
    if (ruling != RULING_REDIRECT)
        return ruling;
    if (!binds && !request->judge->destinations->exists)
        return answer(request, -ENOENT);
    return binds || request->number == SYS_connect ? make_on_callers_socket(request)
                                                   : refuse_path(request);
}

static enum ruling note_mapping(struct request *request)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", (int)request->args[4]);
    request->folders[0] = open_of_caller(request, name, O_PATH);
    judge_note_mapping(request->judge->memory, request->folders[0]);
    return RULING_MAKE;
}

static bool has_own_ipc_namespace(const struct request *request)
{
    struct stat ours, theirs;
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/ns/ipc", request->notice.pid);
    return stat("/proc/self/ns/ipc", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

/* Only the process that makes a System V object learns its id. */
static long make_ipc_as_caller(const struct request *request)
{
    char status[STATUS_BYTES];
    if (!read_status(request, status))
        return -ESRCH;
    const uid_t user = geteuid();
    const gid_t group = getegid();
    KERNEL(SYS_setresgid, -1, status_field(status, "\nGid:", 10), -1);
    KERNEL(SYS_setresuid, -1, status_field(status, "\nUid:", 10), -1);
    const long id = KERNEL(request->number, request->args[0], request->args[1], request->args[2]);
    KERNEL(SYS_setresuid, -1, user, -1);
    KERNEL(SYS_setresgid, -1, group, -1);
    return id;
}

static bool ipc_exists(struct request *request)
{
    const bool is_queue = request->number == SYS_mq_open;
    if (is_queue) {
        request->memory = open_of_caller(request, "mem", O_RDONLY);
        if (!read_text(request, request->args[0], request->paths[0]))
            return true; /* so that it is not removed */
    }
    const long found =
        KERNEL(request->number, is_queue ? (long)request->paths[0] : request->args[0], 0, 0, 0);
    if (is_queue)
        close((int)found);
    return found != -ENOENT;
}

static enum ruling rule_on_ipc(struct request *request)
{
    const long number = request->number, *args = request->args;
    struct shared *shared = request->judge->memory;
    if (has_own_ipc_namespace(request))
        return RULING_MAKE;
    const enum need need = ipc_need(request->judge->guards, number, args);
    if (need)
        return judge_stop(shared, need, "", 0);
    if (!ipc_may_be_made(number, args) || (ipc_has_name(number, args) && ipc_exists(request)))
        return RULING_MAKE;
    if (shared->ipc.count >= MAX_IPC_OBJECTS)
        return refuse(request, "so many IPC objects");
    const long id = number == SYS_mq_open ? 0 : make_ipc_as_caller(request);
    if (id >= 0)
        ipc_note(shared, number, id, request->paths[0]);
    return number == SYS_mq_open ? RULING_MAKE : answer(request, id);
}

static enum ruling rule(struct request *request)
{
    if (request->notice.data.arch != AUDIT_ARCH_X86_64)
        return refuse(request, "the calls of a 32-bit program");
    if (request->number == SYS_mmap)
        return note_mapping(request);
    if (call_gets_ipc(request->number))
        return rule_on_ipc(request);
    if (call_sends_signal(request->number))
        return judge_signal(request->judge, request->number, request->args);
    return path_call(request->number)->paths[0].use ? rule_on_files(request)
                                                    : rule_on_socket(request);
}

void supervise(int listener, struct shared *shared, uint32_t guards)
{
    static struct request request;
    request.notice = (struct seccomp_notif){0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request.notice) != 0)
        return;
    request.listener = listener;
    request.number = request.notice.data.nr;
    memcpy(request.args, request.notice.data.args, sizeof request.args);
    request.memory = request.folders[0] = request.folders[1] = -1;
    request.judge = judge_take(shared, request.notice.pid);
    request.judge->guards = guards;
    const enum ruling ruling = rule(&request);
    struct seccomp_notif_resp response = {.id = request.notice.id};
    if (ruling == RULING_MAKE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (request.judge->answer < 0)
        response.error = (int32_t)request.judge->answer;
    else
        response.val = request.judge->answer;
    if (ruling != RULING_STOP)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    judge_give_back(request.judge);
    close(request.memory);
    close(request.folders[0]);
    close(request.folders[1]);
}
