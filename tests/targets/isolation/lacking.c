/* `lacking FEATURES COMMAND...` runs a command as on a machine without the features named: any of
 * namespaces, landlock, seccomp, and listener, which is seccomp's way to ask another process. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, skipped) BPF_JUMP(BPF_JMP | BPF_K | (test), (value), 0, (skipped))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, (action))
#define IF_LACKING(feature, error) \
    ANSWER(strstr(argv[1], feature) ? SECCOMP_RET_ERRNO | (error) : SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct sock_filter code[] = {
        LOAD(nr),
        IF(BPF_JEQ, SYS_unshare, 1),
        IF_LACKING("namespaces", EPERM),
        IF(BPF_JEQ, SYS_landlock_create_ruleset, 1),
        IF_LACKING("landlock", ENOSYS),
        IF(BPF_JEQ, strstr(argv[1], "seccomp") ? SYS_seccomp : ~0U, 1),
        ANSWER(SECCOMP_RET_ERRNO | ENOSYS),
        IF(BPF_JEQ, SYS_seccomp, 3),
        LOAD(args[1]),
        IF(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, 1),
        IF_LACKING("listener", EINVAL),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return 2;
    execvp(argv[2], argv + 2);
    return 127;
}
