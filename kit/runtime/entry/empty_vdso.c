#include "empty_vdso.h"

#include "runtime/modules/modules.h"

static struct {
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[4];
    Elf64_Sym no_symbol;
    uint32_t hash[4]; /* one bucket and one chain, both empty */
    char no_name;
} empty;

/* glibc takes the header's address for the start of the range, so only the runtime's will do. The
 * loader has finished with it. */
uintptr_t empty_vdso_make(void)
{
    const struct module *own = module_at((uintptr_t)empty_vdso_make);
    const uintptr_t start = own->start;
#define PLACE(pointer) ((uintptr_t)(pointer)-start)
    empty.segments[0] =
        (Elf64_Phdr){.p_type = PT_LOAD, .p_filesz = PLACE(own->end), .p_memsz = PLACE(own->end)};
    empty.segments[1] = (Elf64_Phdr){.p_type = PT_DYNAMIC,
                                     .p_offset = PLACE(empty.dynamic),
                                     .p_vaddr = PLACE(empty.dynamic),
                                     .p_filesz = sizeof empty.dynamic,
                                     .p_memsz = sizeof empty.dynamic};
    empty.segments[2] =
        (Elf64_Phdr){.p_type = PT_GNU_EH_FRAME, .p_vaddr = PLACE(own->unwind_index), .p_memsz = 1};
    empty.dynamic[0] = (Elf64_Dyn){DT_SYMTAB, {PLACE(&empty.no_symbol)}};
    empty.dynamic[1] = (Elf64_Dyn){DT_STRTAB, {PLACE(&empty.no_name)}};
    empty.dynamic[2] = (Elf64_Dyn){DT_HASH, {PLACE(empty.hash)}};
    empty.hash[0] = empty.hash[1] = 1;
    Elf64_Ehdr header = *(const Elf64_Ehdr *)start;
    header.e_phoff = PLACE(empty.segments);
    header.e_phnum = COUNT_OF(empty.segments);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
#undef PLACE
    return patch_write((void *)start, &header, sizeof header) ? start : 0;
}
