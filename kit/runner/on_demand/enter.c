/* The program that is executed in the place of one that glibc's loader would not preload the
 * runtime into. The runtime is preloaded into this one, and loads the other beside it; see
 * kit/runtime/entry/entry.h. */
#include "protocol/executable.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

/* The runtime's wrappers of these lead to the target's allocator, so glibc and the plug-ins are
 * kept from them. */
#define OWN_ALLOCATOR(type, name, inner, parameters, arguments) \
    type inner parameters;                                      \
    type name parameters                                        \
    {                                                           \
        return inner arguments;                                 \
    }
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
OWN_ALLOCATOR(void *, malloc, __libc_malloc, (size_t size), (size))
OWN_ALLOCATOR(void *, calloc, __libc_calloc, (size_t count, size_t size), (count, size))
OWN_ALLOCATOR(void *, realloc, __libc_realloc, (void *block, size_t size), (block, size))
OWN_ALLOCATOR(void *, aligned_alloc, __libc_memalign, (size_t unit, size_t size), (unit, size))
OWN_ALLOCATOR(void, free, __libc_free, (void *block), (block))

int posix_memalign(void **block, size_t unit, size_t size)
{
    *block = aligned_alloc(unit, size);
    return *block ? 0 : ENOMEM;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

/* NULL if the runtime could not be preloaded. */
__attribute__((weak)) int *jostle_errno_location(void);
__attribute__((weak)) void jostle_enter(void);

int *__errno_location(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return jostle_errno_location ? jostle_errno_location()
                                 : ((int *(*)(void))dlsym(RTLD_NEXT, "__errno_location"))();
}

#pragma GCC visibility pop

int main(int argc, char **argv)
{
    (void)argc;
    const char *program = getenv(PROGRAM_VARIABLE);
    if (!program) {
        fputs("this program is a part of jostle; run 'jostle run' instead\n", stderr);
        return 127;
    }
    /* The program break is the target's from here on, whatever a plug-in allocates. */
    mallopt(M_MMAP_THRESHOLD, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    if (jostle_enter)
        jostle_enter();
    /* The runtime has not joined the run, which the command notices as it does for any program. */
    execv(program, argv);
    fprintf(stderr, "cannot run %s: %s\n", program, strerror(errno));
    return 127;
}
