#include "leaks.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/core/state.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/go_code.h"
#include "runtime/modules/modules.h"

#include <fcntl.h>

/* The shells and standard tools from which a test's command is put together. They leave their
 * memory to the exit on purpose. Each name has a space on either side. */
static const char tool_names[] =
    " [ ash awk base64 basename bash busybox cat chgrp chmod chown chroot chrt cksum cmake"
    " cmp comm cp ctest cut dash date dd df diff dirname du echo env expand expr false file find"
    " flock fold gawk getconf getent git gmake grep gzip head hostname id install ionice join kill"
    " ksh ln locale ls make mawk md5sum mkdir mkfifo mktemp mv nice ninja nl nohup nproc od"
    " paste pgrep pkill printenv printf prlimit ps pwd readlink realpath rm rmdir sed seq setarch"
    " setpriv setsid sh sha1sum sha256sum shuf sleep sort split stat stdbuf stty sync tac tail tar"
    " taskset tee test time timeout touch tput tr true truncate tty uname uniq unlink wc which"
    " whoami xargs yes zsh ";

/* A project may well have a `test` or a `sort` of its own, so the folder counts too. */
static bool is_system_tool(void)
{
    enum { PATH_BYTES = 64 };
    char path[PATH_BYTES] = "", word[PATH_BYTES + 2];
    KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    const char *name = text_after(text_after(path, "/usr") ? path + strlen("/usr") : path, "/bin/");
    text_format(word, sizeof word, " %s ", name ? name : "/");
    for (const char *at = tool_names; *at; at++)
        if (text_after(at, word))
            return true;
    return false;
}

/* LeakSanitizer asks this before its check. A tool that has threads, or that is all that the
 * command runs, is the program under test. */
EXPORTED int leaks_are_unchecked(void) __asm__("__lsan_is_turned_off");
int leaks_are_unchecked(void)
{
    if (shared && shared->settings.leaks) {
        shared->processes[this_process].leaks_unchecked = false;
        if (shared->totals.processes > 1 && !all_processes[this_process].concurrent &&
            is_system_tool())
            return true;
    }
    int (*next)(void) = (int (*)(void))exports_find("__lsan_is_turned_off", true, NULL);
    return next && next();
}

void leaks_start(void)
{
    if (!shared->settings.leaks)
        return;
    /* Left to itself, the preloaded runtime starts at the first allocation, and crashes a program
     * that calls `signal` before that, as every Rust program does. */
    void (*initialize)(void) = (void (*)(void))exports_find("__lsan_init", false, NULL);
    if (initialize)
        initialize();
    const bool is_tool = is_system_tool();
    shared->processes[this_process].leaks_unchecked = !is_tool;
    if (is_tool || go_program) /* Go's leaks are goroutines; see runtime/go/endings.h */
        return;
    if (modules_entered)
        run_abandon(
            "--leaks cannot see the memory of '%s', which is static or linked with musl; link "
            "it dynamically with glibc, or leave out --leaks",
            shared->processes[this_process].program);
    if (!exports_find("__lsan_do_leak_check", false, NULL))
        run_abandon("--leaks needs LeakSanitizer's runtime, liblsan.so.0, which was not found; "
                    "install it (liblsan0 on Debian, liblsan on Fedora)");
    const uintptr_t allocator = (uintptr_t)exports_find("malloc", false, NULL);
    if (!module_is_plumbing(module_at(allocator), allocator))
        run_abandon("--leaks cannot see the memory of a program that has its own malloc linked "
                    "in; build it with the system's allocator");
}
