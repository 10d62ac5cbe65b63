/* Maps an ELF file as the kernel does in exec. For the thread that has the turn. */
#ifndef JOSTLE_SEGMENTS_H
#define JOSTLE_SEGMENTS_H

#include "runtime/modules/modules.h"

struct mapped_program {
    struct elf_file file;
    uintptr_t bias;
    uintptr_t entry;
    uintptr_t headers;  /* where its program headers are in memory, or 0 */
    const char *loader; /* the path that it names, in `loader_text`; or NULL */
    bool has_executable_stack;
    char loader_text[PATH_MAX];
};

/* 0, or a negative errno value. */
long segments_map(const char *path, struct mapped_program *program);

#endif
