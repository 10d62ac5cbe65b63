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

struct binary {
    struct image image;
    char *identity;
    uint64_t stamp;
    uint32_t module;
    GMutex lock; /* guards the rest */
    GHashTable *base_patches;
    GHashTable *patches;
    struct flow *whole_flow; /* see memory_build */
    bool has_memory_patch;   /* a process that shares memory has loaded it */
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
