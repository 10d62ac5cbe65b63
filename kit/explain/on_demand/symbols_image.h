/* A module's file with its debug data, indexed by address. Images are cached and never freed. */
#ifndef JOSTLE_SYMBOLS_IMAGE_H
#define JOSTLE_SYMBOLS_IMAGE_H

#include "explain/code/symbols.h"

#include <elfutils/libdwfl.h>

/* Link-time addresses from `start` up to `end`, and what lies there. */
struct span {
    uint64_t start;
    uint64_t end;
    const char *name; /* for a symbol */
    Dwarf_Die die;    /* for a unit or a function */
};

struct image;

/* NULL if `path` is not a readable ELF file. */
struct image *image_open(const char *path);

const struct span *image_symbol(struct image *image, uint64_t address);

/* The file's bytes from `address` to the end of its section, or NULL. */
const void *image_bytes(const struct image *image, uint64_t address, size_t *size);

/* Sets `unit` to the compilation unit that covers `address`. */
bool image_unit(struct image *image, uint64_t address, Dwarf_Die *unit);

/* A new array of Dwarf_Die: the function at `address`, then its blocks and inlined calls there. */
GArray *image_scopes(struct image *image, uint64_t address);

/* Sets `variable` to the entry of the global or static variable that starts at `address`. */
bool image_variable(struct image *image, uint64_t address, Dwarf_Die *variable);

/* A C++ or Rust name as its source has it, without parameters. The caller frees it. */
char *demangle(const char *name);

uint64_t describe_code(const char *path, uint64_t address, GArray *frames);
char *describe_data(const char *path, uint64_t address, uint64_t size);
char *describe_operand(const char *path, uint64_t address);

#endif
