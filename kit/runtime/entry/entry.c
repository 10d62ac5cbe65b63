#include "entry.h"

#include "debugger.h"
#include "empty_vdso.h"
#include "guard/judge.h"
#include "helpers.h"
#include "own_file.h"
#include "protocol/patch.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/base/text.h"
#include "runtime/calls/exec.h"
#include "runtime/glibc/kind.h"
#include "runtime/glibc/rseq.h"
#include "runtime/glibc/storage.h"
#include "runtime/libc/allocation.h"
#include "runtime/libc/sync.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/libc_functions.h"
#include "segments.h"

#include <sys/mman.h>
#include <sys/prctl.h>

/* Each "#!" line puts its interpreter and perhaps an option before the script's name. */
enum { MAX_LEADING_WORDS = 2 * MAX_INTERPRETERS + 1 };

static struct {
    char **argv;
    char **environment;
    const char *name; /* as it was given to exec */
    struct script_line lines[MAX_INTERPRETERS];
    const char *leading[MAX_LEADING_WORDS]; /* in the place of argv[0], last first */
    size_t leading_count;
    bool has_plug_ins;
    bool has_started;
    struct mapped_program program;
    struct mapped_program loader;
} entry;

void entry_start(char **argv, char **environment)
{
    for (char **at = environment; *at; at++)
        if (text_after(*at, PROGRAM_VARIABLE "="))
            entry.name = text_after(*at, PROGRAM_VARIABLE "=");
    if (!entry.name)
        return;
    entry.argv = argv;
    entry.environment = environment;
    modules_entered = true;
    libc_kind = LIBC_NONE;
    shared->control.any_entered = true;
    if (!storage_start())
        run_abandon("cannot make room for the runtime beside '%s'; raise 'ulimit -v', and check "
                    "that this machine lets a process change its own code",
                    entry.name);
    libc_request("__libc_start_main", NULL);
    libc_request("syscall", NULL);
    libc_request("__errno_location", NULL);
    libc_request("errno", NULL);
    sync_request_functions();
    allocation_request_functions();
}

/* The executable that the kernel would run. */
static const char *follow_scripts(char actual[PATH_MAX])
{
    const char *name = entry.name;
    for (size_t depth = 0;; depth++) {
        const char *path = judge_actual_path(shared, name, actual);
        struct script_line *line = &entry.lines[depth];
        if (depth == MAX_INTERPRETERS || !script_line_read(path, line))
            return path;
        if (depth == 0)
            entry.leading[entry.leading_count++] = name;
        if (*line->option)
            entry.leading[entry.leading_count++] = line->option;
        name = entry.leading[entry.leading_count++] = line->interpreter;
    }
}

static void map_or_abandon(const char *path, struct mapped_program *program)
{
    const long error = segments_map(path, program);
    if (error)
        run_abandon("cannot load '%s' (error %ld); check that it runs without jostle, and that "
                    "nothing changes it during a run",
                    path, -error);
}

void entry_load(struct thread *self)
{
    static char actual[PATH_MAX];
    const char *path = follow_scripts(actual);
    map_or_abandon(path, &entry.program);
    own_file_start(path);
    entry.has_plug_ins = exports_find("jostle_plugin", true, NULL);
    if (entry.has_plug_ins)
        modules_separate_storage();
    const struct module *program =
        modules_add_program(self, own_file_path(), &entry.program.file, entry.program.bias);
    helpers_connect(program);
    debugger_announce(program);
    if (entry.program.loader) {
        path = judge_actual_path(shared, entry.program.loader, actual);
        map_or_abandon(path, &entry.loader);
        debugger_announce(modules_add_library(self, path, &entry.loader.file, entry.loader.bias));
    }
    if (entry.program.has_executable_stack)
        KERNEL(SYS_mprotect, (uintptr_t)entry.name & ~(uintptr_t)(PATCH_PAGE - 1), PATCH_PAGE,
               PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
    KERNEL(SYS_prctl, PR_SET_NAME, text_base_name(entry.name));
    KERNEL(SYS_set_tid_address, NULL);
    rseq_withdraw();
}

/* A static glibc has the function only if the program calls it. The variable's symbol is an offset
 * in the program's thread-local block, which ends at the thread pointer. */
static int *programs_errno(void)
{
    int *(*function)(void) = (int *(*)(void))libc_find("__errno_location", NULL);
    const char *variable = libc_find("errno", NULL);
    const struct elf_file *file = &entry.program.file;
    for (size_t i = 0; !function && variable && i < file->count; i++) {
        const Elf64_Phdr *block = &file->segments[i];
        const uintptr_t size = (block->p_memsz + block->p_align - 1) & -block->p_align;
        if (block->p_type == PT_TLS)
            return (int *)((uintptr_t)libc_thread_descriptor() - size + (uintptr_t)variable -
                           entry.program.bias);
    }
    return function ? function() : NULL;
}

/* The starter's __errno_location leads here, so that an injector's errno is the program's. What
 * the starter's glibc has set is moved there. */
EXPORTED int *jostle_errno_location(void);
int *jostle_errno_location(void)
{
    static __thread int spare;
    static int *(*find_own)(void);
    if (!find_own)
        find_own = (int *(*)(void))exports_find_in_libc("__errno_location", NULL);
    int *own = entry.has_plug_ins || !entry.has_started ? find_own() : &spare;
    int *programs = libc_kind == LIBC_NONE || !entry.has_started ? NULL : programs_errno();
    if (programs && *own) {
        *programs = *own;
        *own = 0;
    }
    return programs ? programs : own;
}

static uintptr_t *write_auxiliary_vector(uintptr_t *to, const ElfW(auxv_t) * from)
{
    const struct mapped_program *program = &entry.program;
    const uintptr_t vdso = empty_vdso_make();
    if (vdso) {
        *to++ = AT_SYSINFO_EHDR;
        *to++ = vdso;
    }
    for (;; from++) {
        const uintptr_t type = from->a_type;
        if (type == AT_SYSINFO_EHDR)
            continue;
        *to++ = type;
        *to++ = type == AT_PHDR     ? program->headers
                : type == AT_PHNUM  ? program->file.count
                : type == AT_ENTRY  ? program->entry
                : type == AT_BASE   ? entry.loader.bias
                : type == AT_EXECFN ? (uintptr_t)entry.name
                                    : from->a_un.a_val;
        if (type == AT_NULL)
            return to;
    }
}

/* The starter's main function calls this, once the plug-ins' constructors have run. */
EXPORTED void jostle_enter(void);
void jostle_enter(void)
{
    if (!entry.program.entry)
        return;
    char **end = entry.environment;
    while (*end)
        end++;
    const ElfW(auxv_t) *auxv = (const ElfW(auxv_t) *)(end + 1), *last = auxv;
    while (last->a_type != AT_NULL)
        last++;
    /* The kernel's own vectors stay as they are, for the starter's glibc. */
    _Alignas(16) uintptr_t words[1 + MAX_LEADING_WORDS + 2 + (char **)(last + 1) - entry.argv];
    uintptr_t *to = words + 1;
    for (size_t i = entry.leading_count; i-- > 0;)
        *to++ = (uintptr_t)entry.leading[i];
    for (char **word = entry.argv + (entry.leading_count && *entry.argv); *word; word++)
        *to++ = (uintptr_t)*word;
    words[0] = (uintptr_t)(to - words - 1);
    *to++ = 0;
    for (char **at = entry.environment; *at; at++)
        if (!exec_added_entry(at))
            *to++ = (uintptr_t)*at;
    *to++ = 0;
    write_auxiliary_vector(to, auxv);
    entry.has_started = true;
    start_program(entry.program.loader ? entry.loader.entry : entry.program.entry, words);
}
