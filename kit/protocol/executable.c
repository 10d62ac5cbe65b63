#include "executable.h"

#include "protocol/arch/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOADER_PATH_BYTES = 512 };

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

static bool needs_libraries(long fd, const Elf64_Phdr *segment)
{
    Elf64_Dyn entry = {0};
    for (uint64_t at = 0; at < segment->p_filesz; at += sizeof entry) {
        if (!read_at(fd, &entry, sizeof entry, segment->p_offset + at) || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_NEEDED)
            return true;
    }
    return false;
}

enum loader { LOADER_NONE, LOADER_GLIBC, LOADER_OTHER, LOADER_MISSING };

/* glibc's loader may lie anywhere, but its name starts so. */
static enum loader loader_named(long fd, const Elf64_Phdr *segment)
{
    static const char *const names[] = {"ld-linux", "ld.so", "ld-2.", "ld-lsb"};
    char path[LOADER_PATH_BYTES] = "";
    if (segment->p_filesz >= sizeof path - sizeof "ld-linux" ||
        !read_at(fd, path, segment->p_filesz, segment->p_offset))
        return LOADER_GLIBC;
    const char *name = path;
    for (const char *at = path; *at; at++)
        name = *at == '/' ? at + 1 : name;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (memcmp(name, names[i], strlen(names[i])) == 0)
            return LOADER_GLIBC;
    return KERNEL(SYS_access, path, X_OK) == 0 ? LOADER_OTHER : LOADER_MISSING;
}

static bool is_foreign(const Elf64_Ehdr *header)
{
    return header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64;
}

bool elf_file_read(long fd, struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    memset(&file->header, 0, sizeof file->header);
    file->count = read_at(fd, &file->header, sizeof *header, 0) ? header->e_phnum : 0;
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && !is_foreign(header) &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) && file->count > 0 &&
           file->count <= MAX_ELF_SEGMENTS &&
           read_at(fd, file->segments, file->count * sizeof file->segments[0], header->e_phoff);
}

static enum executable_kind inspect_elf(long fd, bool has_name)
{
    struct elf_file file;
    if (!elf_file_read(fd, &file))
        return memcmp(file.header.e_ident, ELFMAG, SELFMAG) == 0 && is_foreign(&file.header)
                   ? EXECUTABLE_FOREIGN
                   : EXECUTABLE_PRELOADED;
    enum loader loader = LOADER_NONE;
    const Elf64_Phdr *dynamic = NULL;
    bool is_go = false, is_high = false;
    for (const Elf64_Phdr *segment = file.segments; segment < file.segments + file.count;
         segment++) {
        is_go |= segment->p_type == PT_NOTE && has_go_note(fd, segment);
        is_high |= segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > INT32_MAX;
        if (segment->p_type == PT_INTERP)
            loader = loader_named(fd, segment);
        else if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    /* Position-independent Go names glibc's loader, but without cgo it makes its own threads. */
    if (loader == LOADER_MISSING ||
        (loader == LOADER_GLIBC && (!is_go || (dynamic && needs_libraries(fd, dynamic)))))
        return EXECUTABLE_PRELOADED;
    return is_high ? EXECUTABLE_HIGH : has_name ? EXECUTABLE_ENTERED : EXECUTABLE_NAMELESS;
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* The first word is the interpreter, and all the rest of the line is one option. */
static bool parse_script(long fd, struct script_line *line)
{
    char *text = line->text;
    text[0] = text[1] = '\0';
    const long size = KERNEL(SYS_pread64, fd, text, SCRIPT_LINE_BYTES - 1, 0);
    if (size < 2 || text[0] != '#' || text[1] != '!')
        return false;
    char *at = text + 2, *end = at;
    while (end < text + size && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = '\0';
    while (is_blank(*at))
        at++;
    line->interpreter = at;
    while (*at && !is_blank(*at))
        at++;
    while (is_blank(*at))
        *at++ = '\0';
    line->option = at;
    return *line->interpreter;
}

/* Negative if exec would refuse the file, or if it cannot be read. */
static long open_executable(int directory, const char *path, struct stat *status)
{
    if (KERNEL(SYS_newfstatat, directory, path, status, 0) || !S_ISREG(status->st_mode) ||
        KERNEL(SYS_faccessat, directory, path, X_OK))
        return -1;
    return KERNEL(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
}

bool script_line_read(const char *path, struct script_line *line)
{
    const long fd = open_executable(AT_FDCWD, path, &(struct stat){0});
    const bool is_script = parse_script(fd, line);
    KERNEL(SYS_close, fd);
    return is_script;
}

enum executable_kind executable_inspect(int directory, const char *path)
{
    struct script_line line = {0};
    bool has_name = true;
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++, directory = AT_FDCWD) {
        struct stat status = {0};
        const long fd = open_executable(directory, path, &status);
        const bool is_script = parse_script(fd, &line);
        has_name &= status.st_nlink > 0;
        const enum executable_kind kind = is_script                   ? EXECUTABLE_PRELOADED
                                          : changes_identity(&status) ? EXECUTABLE_SETUID
                                                                      : inspect_elf(fd, has_name);
        KERNEL(SYS_close, fd);
        if (!is_script)
            return kind;
        path = line.interpreter;
    }
    return EXECUTABLE_PRELOADED;
}
