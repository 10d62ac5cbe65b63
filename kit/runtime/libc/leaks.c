#include "leaks.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/core/state.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"

#include <fcntl.h>

static bool is_system_tool(void)
{
    static const char *const folders[] = {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"};
    char path[sizeof "/usr/sbin/"] = "";
    KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_after(path, folders[i]))
            return true;
    return false;
}

/* LeakSanitizer asks this before its check. The shell and the tools that start the program under
 * test leave their memory to the exit on purpose, and have no threads. */
EXPORTED int leaks_are_unchecked(void) __asm__("__lsan_is_turned_off");
int leaks_are_unchecked(void)
{
    if (shared && shared->settings.leaks && !all_processes[this_process].concurrent &&
        is_system_tool())
        return true;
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
    if (is_system_tool())
        return;
    if (!exports_find("__lsan_do_leak_check", false, NULL))
        run_abandon("--leaks needs LeakSanitizer's runtime, liblsan.so.0, which was not found; "
                    "install it (liblsan0 on Debian, liblsan on Fedora)");
    const uintptr_t allocator = (uintptr_t)exports_find("malloc", false, NULL);
    if (!module_is_plumbing(module_at(allocator), allocator))
        run_abandon("--leaks cannot see the memory of a program that has its own malloc linked "
                    "in; build it with the system's allocator");
}
