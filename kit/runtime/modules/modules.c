#include "modules.h"

#include "exports.h"
#include "go_code.h"
#include "guard/judge.h"
#include "guard/paths.h"
#include "protocol/arch/kernel.h"
#include "protocol/libraries.h"
#include "protocol/patch.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/base/notes.h"
#include "runtime/base/real_futex.h"
#include "runtime/base/text.h"
#include "runtime/base/upcalls.h"
#include "unwind.h"

#include <sys/stat.h>

enum { MAX_MODULES = 2048, PATHS_BYTES = MAX_MODULES * 128 };

bool modules_entered;

static struct {
    const struct module *latest;
    size_t count;
    enum patch_level level;
    const ElfW(Phdr) * program_headers;
    size_t program_header_count;
    uintptr_t loader;
    uintptr_t vdso;
    uint32_t symbol_count;
    uint64_t symbol_digest;
    struct module all[MAX_MODULES];
} modules;

static struct symbol_request symbols[MAX_SYMBOL_REQUESTS];
static struct symbol_binding bindings[MAX_SYMBOL_REQUESTS];

static bool contains(const struct module *module, uintptr_t address)
{
    return address - module->start < module->end - module->start;
}

const struct module *module_at(uintptr_t address)
{
    const struct module *latest = modules.latest;
    if (latest && contains(latest, address))
        return latest;
    for (size_t i = 0; i < modules.count; i++)
        if (contains(&modules.all[i], address))
            return modules.latest = &modules.all[i];
    return NULL;
}

site_key module_site(const struct module *module, uintptr_t address)
{
    return module && module->id ? site_make(module->id, ASPECT_BEFORE, address - module->bias) : 0;
}

static bool is_linked_library(const struct module *module, uintptr_t pc)
{
    size_t size = 0;
    const struct address_range *ranges = patch_layout(module->patch, LAYOUT_LIBRARY, &size);
    const struct address_range *range = layout_find(ranges, size, sizeof *range, pc - module->bias);
    return range && range_holds(*range, pc - module->bias);
}

bool module_is_library(const struct module *module, uintptr_t pc)
{
    return module &&
           (module->role == MODULE_LIBRARY || (modules_entered && is_linked_library(module, pc)));
}

bool module_is_plumbing(const struct module *module, uintptr_t pc)
{
    return module && (module->role != MODULE_TARGET || patch_is_sanitizer(pc) ||
                      (go_program && go_code_at(pc) > GO_OWN) ||
                      (modules_entered && is_linked_library(module, pc)));
}

struct symbol_binding *modules_request_symbol(const char *name, enum symbol_use use,
                                              bool executable_only, uint32_t *request)
{
    if (modules.count || modules.symbol_count == MAX_SYMBOL_REQUESTS)
        return NULL;
    *request = modules.symbol_count++;
    struct symbol_request *symbol = &symbols[*request];
    symbol->use = use;
    symbol->executable_only = executable_only;
    text_format(symbol->name, sizeof symbol->name, "%s", name);
    modules.symbol_digest = text_hash(modules.symbol_digest + use * 2UL + executable_only, name);
    return &bindings[*request];
}

struct symbol_binding *modules_replaced(const void *function)
{
    for (uint32_t i = 0; i < modules.symbol_count; i++)
        if (symbols[i].use == SYMBOL_REPLACE && bindings[i].address == function &&
            bindings[i].original)
            return &bindings[i];
    return NULL;
}

bool modules_is_hooked(uint32_t id)
{
    for (uint32_t i = 0; i < modules.symbol_count; i++) {
        const struct module *module = module_at((uintptr_t)bindings[i].address);
        if (module && module->id == id)
            return true;
    }
    return false;
}

static const struct patch_entry *find_patch(uint64_t key)
{
    for (uint32_t i = 0; i < shared->patch_count && i < MAX_PATCHES; i++)
        if (shared->patches[i].key == key)
            return &shared->patches[i];
    return NULL;
}

static void request_patch(const char *path, enum patch_level level, bool is_executable,
                          bool may_refer, uint64_t key)
{
    struct patch_request *request = &shared->request;
    request->pid = (int32_t)KERNEL(SYS_getpid);
    request->level = level;
    request->is_executable = is_executable;
    request->may_refer = may_refer;
    request->key = key;
    request->symbol_count = modules.symbol_count;
    memcpy(request->symbols, symbols, modules.symbol_count * sizeof symbols[0]);
    text_format(request->path, sizeof request->path, "%s", path);
    __atomic_store_n(&request->pending, 1, __ATOMIC_RELEASE);
    futex_raise(&shared->control.attention);
    while (__atomic_load_n(&request->pending, __ATOMIC_ACQUIRE))
        futex_sleep(&request->pending, 1, 0);
}

static bool try_patch(struct module *module, const char *path, uint64_t key, bool may_refer)
{
    upcalls.patching();
    if (!find_patch(key))
        request_patch(path, modules.level, module->is_executable, may_refer, key);
    const struct patch_entry *patch = find_patch(key);
    if (!patch)
        run_abandon("no patch came for %s", path);
    module->id = patch->module;
    return !patch->size ||
           patch_apply(shared->patch_area + patch->offset, module->bias, bindings, &module->patch);
}

static void patch_module(struct module *module)
{
    if (module->role == MODULE_RUNTIME || module->bias == modules.vdso ||
        (module->role == MODULE_LOADER && module->id))
        return;
    static char actual[PATH_MAX];
    const char *path =
        *module->path ? judge_actual_path(shared, module->path, actual) : "/proc/self/exe";
    struct stat status = {0};
    if (KERNEL(SYS_stat, path, &status) != 0)
        return;
    uint64_t key = text_hash(modules.symbol_digest + modules.level, path);
    key = hash_mix(hash_mix(key, status.st_ino), (uint64_t)status.st_size);
    key =
        hash_mix(key, (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec);
    /* The process may have lost sight of the file that a large patch is in. */
    if (!try_patch(module, path, key, true) && !try_patch(module, path, key + 1, false))
        run_abandon("cannot patch %s in memory; check that this machine lets a process change "
                    "its own code",
                    path);
}

void modules_separate_storage(void)
{
    for (const struct module *module = modules.all; module < modules.all + modules.count;
         module++) {
        if (module->is_executable || module->bias == modules.vdso ||
            contains(module, (uintptr_t)contains))
            continue;
        const uint64_t key = text_hash(PATCH_STORAGE, module->path);
        if (!find_patch(key))
            request_patch(module->path, PATCH_STORAGE, false, false, key);
        const struct patch_entry *uses = find_patch(key);
        if (!uses || !thread_pointer_separate_at(
                         module->bias, (const uint32_t *)(shared->patch_area + uses->offset),
                         uses->size / sizeof(uint32_t)))
            run_abandon("cannot patch %s in memory; check that this machine lets a process change "
                        "its own code",
                        module->path);
    }
}

static enum module_role role_by_name(const char *path)
{
    return library_of(path)->acts_for_caller ? MODULE_LIBRARY : MODULE_TARGET;
}

static enum module_role role_of(const struct link_map *map)
{
    if (modules_entered || map->l_ld == _DYNAMIC || exports_find_in(map, "jostle_plugin"))
        return MODULE_RUNTIME;
    return modules.loader && map->l_addr == modules.loader ? MODULE_LOADER
                                                           : role_by_name(map->l_name);
}

/* `known` has its bias, path and role. */
static void add_module(struct module known, const ElfW(Phdr) * headers, size_t count)
{
    if (modules.count == MAX_MODULES)
        run_abandon("a process of the target loaded more than %d libraries", MAX_MODULES);
    struct module *module = &modules.all[modules.count];
    *module = known;
    module->start = UINTPTR_MAX;
    for (size_t i = 0; i < count; i++) {
        const uintptr_t start = module->bias + headers[i].p_vaddr;
        if (headers[i].p_type == PT_GNU_EH_FRAME)
            module->unwind_index = (const unsigned char *)start;
        if (headers[i].p_type == PT_LOAD) {
            module->start = least(module->start, start);
            module->end = start + headers[i].p_memsz;
        }
    }
    modules.count++;
    patch_module(module);
    if (module->is_executable)
        go_code_start(module->patch, module->bias);
    if (module->id && shared->totals.loaded_modules < MAX_LOADED_MODULES)
        shared->loaded_modules[shared->totals.loaded_modules++] = (struct loaded_module){
            this_process, module->id, module->bias, module->start, module->end};
}

static bool add_listed(const struct link_map *map)
{
    const ElfW(Phdr) *headers = modules.program_headers;
    size_t count = modules.program_header_count;
    if (map->l_prev) {
        const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)map->l_addr;
        if (!is_readable(elf) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
            return false;
        headers = (const ElfW(Phdr) *)(map->l_addr + elf->e_phoff);
        count = elf->e_phnum;
    }
    add_module((struct module){.bias = map->l_addr,
                               .path = map->l_prev ? map->l_name : "",
                               .role = role_of(map),
                               .is_executable = !map->l_prev},
               headers, count);
    return true;
}

void modules_scan(struct thread *self)
{
    bool added = false;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (!module_at((uintptr_t)map->l_ld))
            added |= add_listed(map);
    if (added && !modules_entered)
        upcalls.loaded(self);
}

const struct module *modules_add_program(struct thread *self, const char *path,
                                         const struct elf_file *file, uintptr_t bias)
{
    add_module(
        (struct module){
            .bias = bias, .path = path, .role = role_by_name(path), .is_executable = true},
        file->segments, file->count);
    upcalls.loaded(self);
    return &modules.all[modules.count - 1];
}

/* Each is kept once, however often its library is loaded. */
static const char *keep_path(const char *path)
{
    static char paths[PATHS_BYTES];
    char *at = paths;
    while (*at && strcmp(at, path) != 0)
        at += strlen(at) + 1;
    if (at + strlen(path) + 1 >= paths + sizeof paths)
        run_abandon("a process of the target loaded more than about %d libraries", MAX_MODULES);
    return memcpy(at, path, strlen(path) + 1);
}

const struct module *modules_add_library(struct thread *self, const char *path,
                                         const struct elf_file *file, uintptr_t bias)
{
    add_module((struct module){.bias = bias, .path = keep_path(path), .role = role_by_name(path)},
               file->segments, file->count);
    upcalls.loaded(self);
    return &modules.all[modules.count - 1];
}

/* A loader first takes a library's whole range, and then maps each segment into it. So all of a
 * library's code is there once its last segment of code has been mapped. */
const struct module *modules_mapped(struct thread *self, uintptr_t address, long fd,
                                    uint64_t offset)
{
    static struct elf_file file;
    static char path[PATH_MAX];
    const Elf64_Phdr *code = NULL;
    if (module_at(address) || !elf_file_read(fd, &file) || path_of_descriptor(fd, path) < 0)
        return NULL;
    for (size_t i = 0; i < file.count; i++)
        if (file.segments[i].p_type == PT_LOAD && file.segments[i].p_flags & PF_X)
            code = &file.segments[i];
    if (!code || code->p_offset - offset >= PATCH_PAGE)
        return NULL;
    path[judge_disguise_path(shared, path, strlen(path))] = '\0';
    return modules_add_library(self, path, &file,
                               address + code->p_offset - offset - code->p_vaddr);
}

void modules_start(struct thread *self, const ElfW(auxv_t) * auxv)
{
    modules.vdso = UINTPTR_MAX;
    for (; auxv->a_type != AT_NULL; auxv++) {
        if (auxv->a_type == AT_PHDR)
            modules.program_headers = (const ElfW(Phdr) *)auxv->a_un.a_val;
        else if (auxv->a_type == AT_PHNUM)
            modules.program_header_count = auxv->a_un.a_val;
        else if (auxv->a_type == AT_BASE)
            modules.loader = auxv->a_un.a_val;
        else if (auxv->a_type == AT_SYSINFO_EHDR)
            modules.vdso = auxv->a_un.a_val;
    }
    modules_scan(self);
}

void modules_unmapping(uintptr_t start, size_t size)
{
    for (size_t i = modules.count; i-- > 0;) {
        struct module *module = &modules.all[i];
        if (module->start - start >= size)
            continue;
        upcalls.unloading();
        if (module->patch)
            patch_forget(module->patch);
        for (size_t k = 0; k < modules.symbol_count; k++)
            if (contains(module, (uintptr_t)bindings[k].address))
                bindings[k].address = NULL;
        *module = modules.all[--modules.count];
        modules.latest = NULL;
        unwind_forget();
    }
}

void modules_arm_memory(void)
{
    if (modules.level == PATCH_MEMORY)
        return;
    modules.level = PATCH_MEMORY;
    for (size_t i = 0; i < modules.count; i++)
        if (shared->arms_libc || !text_after(text_base_name(modules.all[i].path), "libc.so."))
            patch_module(&modules.all[i]);
}
