#include "segments.h"

#include "protocol/arch/kernel.h"
#include "protocol/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

static uintptr_t round_down(uintptr_t value, uintptr_t unit)
{
    return value & ~(unit - 1);
}

static uintptr_t round_up(uintptr_t value, uintptr_t unit)
{
    return round_down(value + unit - 1, unit);
}

/* Finds room, and sets the bias. A program with fixed addresses has those to itself, since the
 * starter and its libraries lie far above. No zeros may hold the place of code, even briefly: rr
 * would set a breakpoint there, and later put its zero back over the code. */
static long reserve(long fd, struct mapped_program *program)
{
    const struct elf_file *file = &program->file;
    uintptr_t low = UINTPTR_MAX, high = 0, alignment = PATCH_PAGE;
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->count;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        low = least(low, round_down(segment->p_vaddr, PATCH_PAGE));
        high = round_up(segment->p_vaddr + segment->p_memsz, PATCH_PAGE);
        if (segment->p_align > alignment && (segment->p_align & (segment->p_align - 1)) == 0)
            alignment = segment->p_align;
    }
    if (low >= high)
        return -ENOEXEC;
    program->bias = 0;
    if (file->header.e_type == ET_EXEC)
        return 0;
    const long start =
        KERNEL(SYS_mmap, 0, high - low + alignment - PATCH_PAGE, PROT_NONE, MAP_PRIVATE, fd, 0);
    program->bias = round_up((uintptr_t)start - low, alignment);
    return kernel_failed(start) ? start : 0;
}

static long map_segment(long fd, const Elf64_Phdr *segment, uintptr_t bias)
{
    const int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                           (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                           (segment->p_flags & PF_X ? PROT_EXEC : 0);
    const uintptr_t start = bias + segment->p_vaddr, page = round_down(start, PATCH_PAGE);
    const uintptr_t file_end = start + segment->p_filesz;
    const uintptr_t zeros = segment->p_filesz ? round_up(file_end, PATCH_PAGE) : page;
    const uintptr_t end = round_up(start + segment->p_memsz, PATCH_PAGE);
    long result = 0;
    if (segment->p_filesz)
        result = KERNEL(SYS_mmap, page, zeros - page, protection, MAP_PRIVATE | MAP_FIXED, fd,
                        segment->p_offset - (start - page));
    if (kernel_failed(result) || segment->p_memsz <= segment->p_filesz)
        return result;
    if (segment->p_filesz && protection & PROT_WRITE)
        memset((void *)file_end, 0, zeros - file_end);
    return end > zeros ? KERNEL(SYS_mmap, zeros, end - zeros, protection,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)
                       : 0;
}

static long map_file(long fd, struct mapped_program *program)
{
    const struct elf_file *file = &program->file;
    long result = elf_file_read(fd, &program->file) ? reserve(fd, program) : -ENOEXEC;
    program->entry = program->bias + file->header.e_entry;
    for (size_t i = 0; !kernel_failed(result) && i < file->count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD) {
            result = map_segment(fd, segment, program->bias);
            if (file->header.e_phoff - segment->p_offset < segment->p_filesz)
                program->headers =
                    program->bias + segment->p_vaddr + file->header.e_phoff - segment->p_offset;
        } else if (segment->p_type == PT_INTERP) {
            program->loader = program->loader_text;
            result = KERNEL(SYS_pread64, fd, program->loader_text,
                            least(segment->p_filesz, PATH_MAX - 1), segment->p_offset);
        } else if (segment->p_type == PT_GNU_STACK) {
            program->has_executable_stack = segment->p_flags & PF_X;
        }
    }
    return kernel_failed(result) ? result : 0;
}

long segments_map(const char *path, struct mapped_program *program)
{
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    const long result = map_file(fd, program);
    KERNEL(SYS_close, fd);
    return result;
}
