#include "helpers.h"

#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/unwind.h"

#include <string.h>

struct helper_note {
    Elf64_Nhdr header;
    char owner[8];
    int32_t slot; /* the distance from here */
    char function[];
};

static void connect_one(const struct helper_note *note)
{
    void **slot = (void **)((uintptr_t)&note->slot + (uintptr_t)note->slot);
    if (!*slot && strcmp(note->function, "jostle_hook_start") == 0 && !run_has_begun())
        choice_set_searching(false);
    *slot = exports_find_own(note->function);
}

static void connect_all(uintptr_t at, uintptr_t end, uintptr_t alignment)
{
    while (at + sizeof(struct helper_note) < end) {
        const struct helper_note *note = (const struct helper_note *)at;
        if (note->header.n_namesz == sizeof "jostle" && strcmp(note->owner, "jostle") == 0)
            connect_one(note);
        at = (at + sizeof note->header + note->header.n_namesz + alignment - 1) & -alignment;
        at = (at + note->header.n_descsz + alignment - 1) & -alignment;
    }
}

void helpers_connect(const struct module *module)
{
    const Elf64_Ehdr *header = module ? (const Elf64_Ehdr *)module->start : NULL;
    if (!header || !is_readable(header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->start + header->e_phoff);
    for (size_t i = 0; is_readable(&segments[i]) && i < header->e_phnum; i++) {
        const uintptr_t start = module->bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_NOTE && segments[i].p_align == sizeof(uint32_t) &&
            module_at(start) == module)
            connect_all(start, start + segments[i].p_memsz, segments[i].p_align);
    }
}
