#include "fence.h"

#include "call_filter.h"
#include "guard/judge.h"
#include "protocol/arch/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* What older headers lack, and the versions of Landlock that brought it. */
enum {
    RIGHT_TO_MOVE = 1 << 13,
    RIGHT_TO_TRUNCATE = 1 << 14,
    SCOPE_SIGNALS = 1 << 1,
    VERSION_WITH_MOVE = 2,
    VERSION_WITH_TRUNCATE = 3,
    VERSION_WITH_SCOPES = 6,
    FILTER_WAITS_KILLABLE = 1 << 5
};

struct ruleset_attributes {
    uint64_t file_rights;
    uint64_t network_rights;
    uint64_t scopes;
};

static void allow(int ruleset, const char *path, uint64_t rights)
{
    const struct landlock_path_beneath_attr rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

static int make_ruleset(const struct launch *launch, const struct confinement *confinement)
{
    const long version =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const uint64_t writing =
        LANDLOCK_ACCESS_FS_WRITE_FILE | (version >= VERSION_WITH_TRUNCATE ? RIGHT_TO_TRUNCATE : 0);
    /* The rights to remove and to make each kind of file lie side by side. */
    const uint64_t naming =
        ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - LANDLOCK_ACCESS_FS_REMOVE_DIR) | RIGHT_TO_MOVE;
    struct ruleset_attributes attributes = {0};
    /* In a view the mounts do this. The first version forbids every move to another folder. */
    if (!has_view(confinement->guards) && (confinement->guards & NEED_QUEUES) &&
        version >= VERSION_WITH_MOVE)
        attributes.file_rights = writing | naming;
    /* Each process that enters is in a domain of its own, and those of a run may signal each other.
     */
    if (version >= VERSION_WITH_SCOPES && !confinement->has_commands)
        attributes.scopes = SCOPE_SIGNALS;
    const int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (ruleset < 0 || !attributes.file_rights)
        return ruleset;
    allow(ruleset, launch->folder, writing | naming);
    allow(ruleset, "/dev/mqueue", writing | naming);
    allow(ruleset, "/dev", writing);
    allow(ruleset, "/proc", writing);
    for (guint i = 0; i < confinement->fifos->len; i++)
        allow(ruleset, confinement->fifos->pdata[i], writing);
    return ruleset;
}

void fence_make(struct fence *fence, const struct launch *launch,
                const struct confinement *confinement)
{
    *fence = (struct fence){-1, {-1, -1}};
    if (!confinement->guards)
        return;
    fence->ruleset = make_ruleset(launch, confinement);
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fence->channel);
}

/* Without the privilege, the kernel first wants a promise not to gain any. */
static long restrict_self(long number, long first, long second, const void *third)
{
    const long result = KERNEL(number, first, second, third);
    if ((result != -EPERM && result != -EACCES) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return result;
    return KERNEL(number, first, second, third);
}

static long install_filter(uint32_t guards, bool supervised)
{
    struct call_filter filter;
    call_filter_make(&filter, guards, supervised);
    const struct sock_fprog program = {filter.length, filter.code};
    /* A kernel that knows the last of these can also let a call go on. */
    const long flags =
        SECCOMP_FILTER_FLAG_SPEC_ALLOW |
        (supervised ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH : 0);
    long result = restrict_self(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                flags | (supervised ? FILTER_WAITS_KILLABLE : 0), &program);
    if (result == -EINVAL)
        result =
            restrict_self(SYS_seccomp, SECCOMP_SET_MODE_FILTER, supervised ? flags : 0, &program);
    return result;
}

struct letter {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static struct cmsghdr *start_letter(struct letter *letter)
{
    *letter = (struct letter){0};
    letter->message.msg_control = letter->control;
    letter->message.msg_controllen = sizeof letter->control;
    return CMSG_FIRSTHDR(&letter->message);
}

bool fence_enter(const struct fence *fence, uint32_t guards)
{
    if (fence->ruleset >= 0)
        restrict_self(SYS_landlock_restrict_self, fence->ruleset, 0, NULL);
    const int listener = fence->channel[1] < 0 ? -1 : (int)install_filter(guards, true);
    if (listener < 0) {
        install_filter(guards, false);
        return false;
    }
    struct letter letter;
    struct cmsghdr *header = start_letter(&letter);
    *header = (struct cmsghdr){CMSG_LEN(sizeof listener), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &listener, sizeof listener);
    return KERNEL(SYS_sendmsg, fence->channel[1], &letter.message, 0) == 0;
}

int fence_take_listener(const struct fence *fence)
{
    struct letter letter;
    const struct cmsghdr *header = start_letter(&letter);
    int listener = -1;
    if (recvmsg(fence->channel[0], &letter.message, MSG_CMSG_CLOEXEC) == 0 && header->cmsg_len)
        memcpy(&listener, CMSG_DATA(header), sizeof listener);
    return listener;
}
