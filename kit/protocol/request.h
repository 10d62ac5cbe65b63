/* What the runtime asks of the command when it meets a module. */
#ifndef JOSTLE_REQUEST_H
#define JOSTLE_REQUEST_H

#include <stdint.h>

enum patch_level {
    /* System call instructions and requested symbols. Every module gets this when it loads. */
    PATCH_CALLS,
    /* Armed memory sites too, once the process starts a thread or otherwise shares memory. */
    PATCH_MEMORY,
    /* No patch, but the list of kit/sites/arch/storage_uses.h. */
    PATCH_STORAGE
};

enum symbol_use {
    SYMBOL_FIND,    /* only its address */
    SYMBOL_WATCH,   /* on_function runs at its entry */
    SYMBOL_REPLACE, /* calls go to a replacement, which can call the original */
    SYMBOL_WRAP     /* the same, for a function of libc's and no other of that name */
};

enum { MAX_SYMBOL_REQUESTS = 192, MAX_SYMBOL_NAME = 248 };

struct symbol_request {
    uint32_t use;
    uint32_t executable_only; /* ignore a definition in a shared library */
    char name[MAX_SYMBOL_NAME];
};

#endif
