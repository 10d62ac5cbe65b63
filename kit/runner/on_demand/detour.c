/* It names no C library, so that it loads into a program of any. */
#include "detour.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static int call_with_detour(long number, const char *path, const void *second, const void *third)
{
    char detour[PATH_MAX];
    detour[0] = '\0';
    const long result =
        syscall(number, path, second, third, detour_offer((long)path, (long)detour), detour, 0L);
    return (int)(detour[0] ? syscall(number, detour, second, third, 0L, 0L, 0L) : result);
}

EXPORTED int chdir(const char *path)
{
    return call_with_detour(SYS_chdir, path, NULL, NULL);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return call_with_detour(SYS_execve, path, argv, envp);
}

/* AddressSanitizer would otherwise refuse to start behind a preloaded library. */
EXPORTED const char *sanitizer_defaults(void) __asm__("__asan_default_options");

const char *sanitizer_defaults(void)
{
    return "verify_asan_link_order=0";
}
