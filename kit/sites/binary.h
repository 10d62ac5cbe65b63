/* The files that runs have loaded, each opened once and kept for the life of the command. */
#ifndef JOSTLE_BINARY_H
#define JOSTLE_BINARY_H

#include "sites.h"
#include "sites/arch/calls.h"

#include <sys/stat.h>

/* What all patches for one list of symbol requests share. */
struct base_patch {
    uint64_t key;
    struct calls calls;
    struct address_range sanitizer;
};

struct made_patch {
    GBytes *whole;
    GBytes *reference; /* to the same in the cache, or NULL */
};

struct binary {
    struct image image;
    char *identity;
    uint64_t stamp;
    uint32_t module;
    GMutex lock;           /* guards the rest */
    uint64_t content_hash; /* or 0 until it is needed */
    GHashTable *base_patches;
    const struct base_patch *latest_base;
    GHashTable *patches;     /* uint64_t * -> struct made_patch * */
    uint64_t libc_scope;     /* see libc.c; 0 unless this is libc and it has been given sites */
    struct flow *whole_flow; /* see memory_build */
    bool has_memory_patch;   /* a process that shares memory has loaded it */
    bool is_too_large;       /* to get all its sites */
    GBytes *unfocused;       /* the patch with all its sites armed, once there is one */
};

/* NULL on error. */
struct binary *binary_open(int fd, const char *path, GError **error);

/* NULL until it has been patched with all its sites armed, and if that changed nothing. */
const struct patch_header *binary_unfocused(struct binary *binary);

/* Changes whenever the file does. */
uint64_t file_stamp(const struct stat *status);

/* Every binary so far. The caller frees the array. */
GPtrArray *binaries_list(void);

/* module_intern for a module that a run has loaded from `path`. */
const struct module *module_loaded(const char *identity, const char *path);

#endif
