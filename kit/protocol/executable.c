#include "executable.h"

#include "protocol/arch/kernel.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_INTERPRETERS = 5, SHEBANG_BYTES = 256, LOADER_PATH_BYTES = 512 };

static bool read_at(long fd, void *buffer, size_t size, uint64_t offset)
{
    return KERNEL(SYS_pread64, fd, buffer, size, offset) == (long)size;
}

static bool changes_identity(const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != KERNEL(SYS_getuid)) ||
           ((status->st_mode & S_ISGID) && status->st_gid != KERNEL(SYS_getgid));
}

static bool has_go_note(long fd, const Elf64_Phdr *segment)
{
    struct {
        Elf64_Nhdr header;
        char name[4];
    } note = {0};
    for (uint64_t at = 0; at + sizeof note <= segment->p_filesz && at < 4096;) {
        if (!read_at(fd, &note, sizeof note, segment->p_offset + at))
            break;
        if (memcmp(note.name, "Go\0", 4) == 0)
            return true;
        at += sizeof note.header + ((note.header.n_namesz + 3UL) & ~3UL) +
              ((note.header.n_descsz + 3UL) & ~3UL);
    }
    return false;
}

/* glibc's loader may lie anywhere, but its name starts so. */
static bool names_other_loader(long fd, const Elf64_Phdr *segment)
{
    static const char *const names[] = {"ld-linux", "ld.so", "ld-2.", "ld-lsb"};
    char path[LOADER_PATH_BYTES] = "";
    if (segment->p_filesz >= sizeof path - sizeof "ld-linux" ||
        !read_at(fd, path, segment->p_filesz, segment->p_offset))
        return false;
    const char *name = path;
    for (const char *at = path; *at; at++)
        name = *at == '/' ? at + 1 : name;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (memcmp(name, names[i], strlen(names[i])) == 0)
            return false;
    return true;
}

static enum executable_kind inspect_elf(long fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return EXECUTABLE_FOREIGN;
    bool dynamic = false;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return EXECUTABLE_CONTROLLABLE;
        if (segment.p_type == PT_NOTE && has_go_note(fd, &segment))
            return EXECUTABLE_GO;
        if (segment.p_type == PT_INTERP && names_other_loader(fd, &segment))
            return EXECUTABLE_OTHER_LIBC;
        dynamic |= segment.p_type == PT_INTERP;
    }
    return dynamic ? EXECUTABLE_CONTROLLABLE : EXECUTABLE_STATIC;
}

/* Cuts the interpreter's path out of a "#!" line. */
static const char *interpreter_of(char *line)
{
    char *start = line + 2;
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return start;
}

enum executable_kind executable_inspect(int directory, const char *path)
{
    union {
        Elf64_Ehdr elf;
        char text[SHEBANG_BYTES + 1];
    } head;
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++, directory = AT_FDCWD) {
        struct stat status = {0};
        if (KERNEL(SYS_newfstatat, directory, path, &status, 0) || !S_ISREG(status.st_mode))
            break;
        const long fd = KERNEL(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
        memset(&head, 0, sizeof head);
        KERNEL(SYS_read, fd, &head, SHEBANG_BYTES);
        const bool script = head.text[0] == '#' && head.text[1] == '!';
        enum executable_kind kind = EXECUTABLE_CONTROLLABLE;
        if (!script && changes_identity(&status))
            kind = EXECUTABLE_SETUID;
        else if (memcmp(head.text, ELFMAG, SELFMAG) == 0)
            kind = inspect_elf(fd, &head.elf);
        KERNEL(SYS_close, fd);
        if (!script)
            return kind;
        path = interpreter_of(head.text);
    }
    return EXECUTABLE_CONTROLLABLE;
}
