/* The files that runs have loaded, each opened once and kept for the life of the command. */
#ifndef JOSTLE_BINARY_H
#define JOSTLE_BINARY_H

#include "image.h"
#include "sites.h"

struct binary {
    struct image image;
    char *identity;
    uint64_t stamp; /* changes whenever the file does */
    uint32_t module;
    GMutex lock; /* guards the rest */
    GHashTable *patches;
};

/* NULL on error. */
struct binary *binary_open(int fd, const char *path, GError **error);

/* Every binary so far. The caller frees the array. */
GPtrArray *binaries_list(void);

/* module_intern for a module that a run has loaded from `path`. */
const struct module *module_loaded(const char *identity, const char *path);

#endif
