/* What libsites_hooks.so records. */
#ifndef JOSTLE_SITES_HOOKS_H
#define JOSTLE_SITES_HOOKS_H

#include "runtime/arch/hooks.h"

enum { MAX_RECORDED = 64, RECORDED_DEPTH = 16 };

struct recording {
    /* Settings. */
    uint32_t skip;
    bool native; /* leave system calls to the trampoline */
    bool traces;

    unsigned access_count;
    struct access_frame accesses[MAX_RECORDED];
    unsigned syscall_count;
    unsigned native_count;
    struct syscall_frame syscall;
    unsigned function_count;
    uint32_t request;
    struct function_frame function;
    void *trace[RECORDED_DEPTH]; /* from inside the latest hook */
};

#endif
