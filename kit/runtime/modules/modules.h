/* This process's loaded modules, and the patches that give the runtime control of them. For the
 * thread that has the turn. */
#ifndef JOSTLE_MODULES_H
#define JOSTLE_MODULES_H

#include "protocol/executable.h"
#include "runtime/arch/hooks.h"
#include "runtime/base/segment.h"

#include <link.h>

struct thread;

enum module_role {
    MODULE_TARGET,
    MODULE_LIBRARY, /* libc and its kin: a call made here belongs to whoever called in */
    MODULE_LOADER,
    MODULE_RUNTIME /* this library, or an injector's plug-in */
};

struct module {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;
    const unsigned char *unwind_index; /* .eh_frame_hdr, or NULL */
    const char *path;                  /* empty for the executable that the kernel loaded */
    void *patch;
    uint32_t id;
    enum module_role role;
    bool is_executable;
};

/* The program was entered: see runtime/entry/entry.h. The modules of glibc's loader are then all
 * the runtime's, and the program's are those that the next three functions add. */
extern HIDDEN bool modules_entered;

/* `path` must last for the program, and is copied for a library. */
const struct module *modules_add_program(struct thread *self, const char *path,
                                         const struct elf_file *file, uintptr_t bias);
const struct module *modules_add_library(struct thread *self, const char *path,
                                         const struct elf_file *file, uintptr_t bias);

/* An entered program, or its loader, has mapped code from a file. NULL unless that adds one. */
const struct module *modules_mapped(struct thread *self, uintptr_t address, long fd,
                                    uint64_t offset);

/* Before the program is added: makes the plug-ins and their libraries use the runtime's
 * thread-local storage too. */
void modules_separate_storage(void);

/* Finds and patches the modules that are loaded now. `auxv` is the program's. */
void modules_start(struct thread *self, const ElfW(auxv_t) * auxv);

/* Finds and patches modules loaded since. */
void modules_scan(struct thread *self);

/* The loader is about to unmap this range. */
void modules_unmapping(uintptr_t start, size_t size);

/* Arms memory sites in every module, now and as more load. */
void modules_arm_memory(void);

/* NULL for an address outside every module. Any thread may ask. */
const struct module *module_at(uintptr_t address);

site_key module_site(const struct module *module, uintptr_t address);

/* Whether `pc` is in libc or its kin, be that a library or part of the executable. */
bool module_is_library(const struct module *module, uintptr_t pc);

/* Whether `pc` is in libc, the loader, a sanitizer or the runtime, which are never to blame. */
bool module_is_plumbing(const struct module *module, uintptr_t pc);

/* Asks for a symbol in every module; only before modules_start. NULL if there are too many. */
struct symbol_binding *modules_request_symbol(const char *name, enum symbol_use use,
                                              bool executable_only, uint32_t *request);

/* Whether the module with this id defines a symbol that has been asked for. */
bool modules_is_hooked(uint32_t id);

/* The binding by which an injector has replaced this function, or NULL. */
struct symbol_binding *modules_replaced(const void *function);

#endif
