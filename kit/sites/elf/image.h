/* A read-only view of an ELF file, by link-time address. Nothing in the file is trusted: every
 * function checks its bounds. An image may be shared between threads. */
#ifndef JOSTLE_IMAGE_H
#define JOSTLE_IMAGE_H

#include "protocol/patch.h"

#include <elf.h>
#include <glib.h>
#include <stdbool.h>

enum { MAX_SEGMENTS = 32 };

struct segment {
    struct address_range range; /* the part that the file holds */
    const uint8_t *bytes;
    uint32_t flags; /* PF_R, PF_W and PF_X */
};

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names; /* ends with a terminator */
    size_t names_size;
    const Elf64_Versym *versions; /* or NULL */
};

enum { SYMBOLS_DYNAMIC, SYMBOLS_STATIC, SYMBOL_TABLES };

struct image {
    const uint8_t *file;
    size_t size;
    bool is_fixed; /* not position-independent */
    uint64_t entry;
    struct segment segments[MAX_SEGMENTS];
    size_t segment_count;
    struct address_range extent;
    struct address_range code; /* spans the executable segments */
    struct address_range relro;
    struct address_range build_id;
    struct address_range dynamic;
    uint32_t frame_index; /* address of .eh_frame_hdr, or 0 */
    struct symbol_table tables[SYMBOL_TABLES];
    const Elf64_Shdr *sections;
    size_t section_count;
};

/* `file` is 8-byte aligned and must outlive the image. False unless it is an x86-64 module that
 * is linked below 2 GiB. */
bool image_open(struct image *image, const void *file, size_t size);

/* NULL for an address that the file does not hold. */
const struct segment *image_segment(const struct image *image, uint64_t address);

/* NULL unless the file holds all `size` bytes. */
const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t size);

/* Whether nothing writes there once the module is relocated. */
bool image_is_constant(const struct image *image, uint64_t address);

/* Whether a section holds the address that is not code, as an executable segment may have too. */
bool image_is_data(const struct image *image, uint64_t address);

/* Empty if there is no such section. */
struct address_range image_section(const struct image *image, const char *name);

/* Empty if there is none. */
const char *image_soname(const struct image *image);

/* Whether this is a static executable, or a libc that is its own loader, as musl's is. */
bool image_has_own_libc(const struct image *image);

/* Whether the linker has marked it as a position-independent executable, and so no library. */
bool image_is_executable(const struct image *image);

bool image_has_text_relocations(const struct image *image);

/* The build-id in hexadecimal, or else a hash of the code. The caller frees it. */
char *image_identity(const struct image *image);

/* Of everything that a patch depends on. */
uint64_t image_content_hash(const struct image *image, uint64_t seed);

const char *symbol_name(const struct symbol_table *table, size_t index);

/* Whether this defines a function or variable, in its default version. */
bool symbol_is_definition(const struct symbol_table *table, size_t index);
bool symbol_is_function(const struct symbol_table *table, size_t index);

/* Sets found[i] to the definition of names[i], or NULL. Exported ones come first. */
void image_find_symbols(const struct image *image, const char *const *names, size_t count,
                        const Elf64_Sym **found);

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
