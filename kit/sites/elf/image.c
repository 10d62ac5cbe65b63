#include "image.h"

#include "protocol/arch/machine.h"
#include "protocol/place.h"

#include <string.h>

enum { VERSION_HIDDEN = 0x8000 };

static const void *file_array(const struct image *image, uint64_t offset, uint64_t count,
                              size_t size, size_t alignment)
{
    if (offset > image->size || count > (image->size - offset) / size || offset % alignment != 0)
        return NULL;
    return image->file + offset;
}

#define FILE_ARRAY(image, type, offset, count) \
    ((const type *)file_array(image, offset, count, sizeof(type), _Alignof(type)))

static struct address_range make_range(uint64_t start, uint64_t size)
{
    if (start > INT32_MAX || size > INT32_MAX - start)
        return (struct address_range){0};
    return (struct address_range){(uint32_t)start, (uint32_t)(start + size)};
}

static void widen(struct address_range *range, struct address_range part)
{
    range->start = range->end ? range->start : part.start;
    range->end = part.end;
}

static bool add_segment(struct image *image, const Elf64_Phdr *header)
{
    const struct address_range memory = make_range(header->p_vaddr, header->p_memsz);
    const uint8_t *bytes = FILE_ARRAY(image, uint8_t, header->p_offset, header->p_filesz);
    if (header->p_memsz == 0)
        return true;
    if (memory.end == 0 || memory.start < image->extent.end || !bytes ||
        header->p_filesz > header->p_memsz || image->segment_count == MAX_SEGMENTS)
        return false;
    const struct address_range range = make_range(header->p_vaddr, header->p_filesz);
    image->segments[image->segment_count++] = (struct segment){range, bytes, header->p_flags};
    widen(&image->extent, memory);
    if (header->p_flags & PF_X)
        widen(&image->code, range);
    return true;
}

static void find_build_id(struct image *image, const Elf64_Phdr *header)
{
    const struct address_range notes = make_range(header->p_vaddr, header->p_filesz);
    for (uint64_t address = notes.start; address < notes.end;) {
        Elf64_Nhdr note;
        const uint8_t *bytes = image_bytes(image, address, sizeof note + sizeof "GNU");
        if (!bytes)
            return;
        memcpy(&note, bytes, sizeof note);
        address += sizeof note + ((note.n_namesz + 3UL) & ~3UL);
        if (note.n_type == NT_GNU_BUILD_ID && memcmp(bytes + sizeof note, "GNU", 4) == 0 &&
            note.n_descsz <= 64 && image_bytes(image, address, note.n_descsz))
            image->build_id = make_range(address, note.n_descsz);
        address += (note.n_descsz + 3UL) & ~3UL;
    }
}

static const char *string_section(const struct image *image, size_t index, size_t *size)
{
    if (index >= image->section_count)
        return NULL;
    *size = image->sections[index].sh_size;
    const char *text = FILE_ARRAY(image, char, image->sections[index].sh_offset, *size);
    return text && *size > 0 && text[*size - 1] == '\0' ? text : NULL;
}

static void read_symbol_table(const struct image *image, const Elf64_Shdr *section,
                              struct symbol_table *table)
{
    const size_t count = section->sh_size / sizeof(Elf64_Sym);
    table->symbols = FILE_ARRAY(image, Elf64_Sym, section->sh_offset, count);
    table->names = string_section(image, section->sh_link, &table->names_size);
    table->count = table->symbols && table->names ? count : 0;
}

static void read_sections(struct image *image, const Elf64_Ehdr *header)
{
    struct symbol_table *dynamic = &image->tables[SYMBOLS_DYNAMIC];
    const Elf64_Shdr *versions = NULL;
    image->sections = FILE_ARRAY(image, Elf64_Shdr, header->e_shoff, header->e_shnum);
    image->section_count = image->sections ? header->e_shnum : 0;
    for (size_t i = 0; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (section->sh_type == SHT_DYNSYM)
            read_symbol_table(image, section, dynamic);
        else if (section->sh_type == SHT_SYMTAB)
            read_symbol_table(image, section, &image->tables[SYMBOLS_STATIC]);
        else if (section->sh_type == SHT_GNU_versym)
            versions = section;
    }
    if (versions)
        dynamic->versions = FILE_ARRAY(image, Elf64_Versym, versions->sh_offset, dynamic->count);
}

bool image_open(struct image *image, const void *file, size_t size)
{
    *image = (struct image){.file = file, .size = size};
    const Elf64_Ehdr *header = FILE_ARRAY(image, Elf64_Ehdr, 0, 1);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ELF_MACHINE)
        return false;
    const Elf64_Phdr *headers = FILE_ARRAY(image, Elf64_Phdr, header->e_phoff, header->e_phnum);
    if (!headers)
        return false;
    image->entry = header->e_entry;
    image->is_fixed = header->e_type == ET_EXEC;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (headers[i].p_type == PT_LOAD && !add_segment(image, &headers[i]))
            return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const struct address_range range = make_range(headers[i].p_vaddr, headers[i].p_memsz);
        if (headers[i].p_type == PT_GNU_EH_FRAME)
            image->frame_index = range.start;
        else if (headers[i].p_type == PT_GNU_RELRO)
            image->relro = range;
        else if (headers[i].p_type == PT_DYNAMIC)
            image->dynamic = range;
        else if (headers[i].p_type == PT_NOTE)
            find_build_id(image, &headers[i]);
    }
    read_sections(image, header);
    return true;
}

const struct segment *image_segment(const struct image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (range_holds(image->segments[i].range, address))
            return &image->segments[i];
    return NULL;
}

const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t size)
{
    const struct segment *segment = image_segment(image, address);
    if (!segment || size > segment->range.end - address)
        return NULL;
    return segment->bytes + (address - segment->range.start);
}

bool image_is_constant(const struct image *image, uint64_t address)
{
    const struct segment *segment = image_segment(image, address);
    return (segment && !(segment->flags & PF_W)) || range_holds(image->relro, address);
}

bool image_is_data(const struct image *image, uint64_t address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if ((section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_TLS)) == SHF_ALLOC &&
            address - section->sh_addr < section->sh_size)
            return true;
    }
    return false;
}

struct address_range image_section(const struct image *image, const char *name)
{
    size_t size = 0;
    const char *names = string_section(image, ((const Elf64_Ehdr *)image->file)->e_shstrndx, &size);
    for (size_t i = 0; names && i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (section->sh_name < size && strcmp(names + section->sh_name, name) == 0)
            return make_range(section->sh_addr, section->sh_size);
    }
    return (struct address_range){0};
}

static bool find_dynamic(const struct image *image, int64_t tag, uint64_t *value)
{
    Elf64_Dyn entry;
    for (uint64_t at = image->dynamic.start; at < image->dynamic.end; at += sizeof entry) {
        const uint8_t *bytes = image_bytes(image, at, sizeof entry);
        if (!bytes)
            break;
        memcpy(&entry, bytes, sizeof entry);
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag)
            return true;
    }
    return false;
}

const char *image_soname(const struct image *image)
{
    const struct symbol_table *table = &image->tables[SYMBOLS_DYNAMIC];
    uint64_t offset;
    return table->names && find_dynamic(image, DT_SONAME, &offset) && offset < table->names_size
               ? table->names + offset
               : "";
}

bool image_has_own_libc(const struct image *image)
{
    uint64_t needed;
    return range_holds(image->code, image->entry) && image->entry != 0 &&
           !find_dynamic(image, DT_NEEDED, &needed) && !image_section(image, ".interp").end &&
           (!*image_soname(image) || g_str_has_prefix(image_soname(image), "libc."));
}

bool image_is_executable(const struct image *image)
{
    uint64_t flags;
    return find_dynamic(image, DT_FLAGS_1, &flags) && flags & DF_1_PIE;
}

bool image_has_text_relocations(const struct image *image)
{
    uint64_t flags;
    return find_dynamic(image, DT_TEXTREL, &flags) ||
           (find_dynamic(image, DT_FLAGS, &flags) && flags & DF_TEXTREL);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    /* Four independent chains keep the multiplier busy. */
    uint64_t lanes[4] = {size, 1, 2, 3};
    const uint8_t *next = bytes;
    for (; size >= sizeof lanes; size -= sizeof lanes, next += sizeof lanes) {
        uint64_t words[4];
        memcpy(words, next, sizeof words);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            lanes[i] = hash_mix(lanes[i], words[i]);
    }
    for (size_t i = 0; i < 4; i++)
        hash = hash_mix(hash + 1, lanes[i]);
    for (size_t i = 0; i < size; i++)
        hash = hash_mix(hash, next[i]);
    return hash;
}

char *image_identity(const struct image *image)
{
    GString *text = g_string_new(NULL);
    const size_t size = image->build_id.end - image->build_id.start;
    const uint8_t *id = image_bytes(image, image->build_id.start, size);
    for (size_t i = 0; id && i < size; i++)
        g_string_append_printf(text, "%02x", id[i]);
    if (text->len == 0) {
        uint64_t hash = 0;
        for (size_t i = 0; i < image->segment_count; i++) {
            const struct segment *segment = &image->segments[i];
            if (segment->flags & PF_X)
                hash = hash_bytes(hash, segment->bytes, segment->range.end - segment->range.start);
        }
        g_string_printf(text, "%016" G_GINT64_MODIFIER "x", hash);
    }
    return g_string_free(text, FALSE);
}

uint64_t image_content_hash(const struct image *image, uint64_t seed)
{
    uint64_t hash = hash_bytes(seed, image->sections, image->section_count * sizeof(Elf64_Shdr));
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct segment *segment = &image->segments[i];
        hash = hash_bytes(hash, segment->bytes, segment->range.end - segment->range.start);
    }
    const struct symbol_table *table = &image->tables[SYMBOLS_STATIC];
    hash = hash_bytes(hash, table->symbols, table->count * sizeof(Elf64_Sym));
    return hash_bytes(hash, table->names, table->count ? table->names_size : 0);
}

const char *symbol_name(const struct symbol_table *table, size_t index)
{
    const size_t offset = table->symbols[index].st_name;
    return offset < table->names_size ? table->names + offset : "";
}

bool symbol_is_definition(const struct symbol_table *table, size_t index)
{
    const Elf64_Sym *symbol = &table->symbols[index];
    const int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_OBJECT || type == STT_NOTYPE) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           symbol->st_value <= INT32_MAX && symbol->st_size <= INT32_MAX &&
           !(table->versions && table->versions[index] & VERSION_HIDDEN);
}

bool symbol_is_function(const struct symbol_table *table, size_t index)
{
    return ELF64_ST_TYPE(table->symbols[index].st_info) == STT_FUNC &&
           symbol_is_definition(table, index);
}

enum { PREFIX_LENGTH = 12, PREFIX_BUCKETS = 4096 };

static size_t prefix_bucket(const char *name)
{
    size_t hash = 0;
    for (size_t i = 0; i < PREFIX_LENGTH && name[i]; i++)
        hash = hash * 33 + (uint8_t)name[i];
    return hash % PREFIX_BUCKETS;
}

static bool is_local(const Elf64_Sym *symbol)
{
    return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
}

/* The one thread-local variable that can be asked for. */
static bool is_static_errno(const struct image *image, const struct symbol_table *table,
                            size_t index)
{
    return ELF64_ST_TYPE(table->symbols[index].st_info) == STT_TLS &&
           strcmp(symbol_name(table, index), "errno") == 0 && image_has_own_libc(image);
}

void image_find_symbols(const struct image *image, const char *const *names, size_t count,
                        const Elf64_Sym **found)
{
    bool wanted[PREFIX_BUCKETS] = {false};
    for (size_t i = 0; i < count; i++) {
        wanted[prefix_bucket(names[i])] = true;
        found[i] = NULL;
    }
    for (size_t t = 0; count > 0 && t < SYMBOL_TABLES; t++) {
        const struct symbol_table *table = &image->tables[t];
        for (size_t index = 0; index < table->count; index++) {
            const char *name = symbol_name(table, index);
            if (!(symbol_is_definition(table, index) || is_static_errno(image, table, index)) ||
                !*name || !wanted[prefix_bucket(name)])
                continue;
            const Elf64_Sym *symbol = &table->symbols[index];
            for (size_t i = 0; i < count; i++)
                if ((!found[i] || (is_local(found[i]) && !is_local(symbol))) &&
                    names[i][0] == name[0] && strcmp(names[i], name) == 0)
                    found[i] = symbol;
        }
    }
}
