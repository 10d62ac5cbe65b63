#include "exports.h"

#include "runtime/base/text.h"

enum { VERSION_HIDDEN = 0x8000 };

struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
    const uint16_t *versions;
};

static struct tables tables_of(const struct link_map *map)
{
    struct tables tables = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these, except where the section is read-only. */
        const uintptr_t value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < map->l_addr ? value + map->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.hash = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
    }
    return tables;
}

static bool is_named(const struct tables *tables, uint32_t index, const char *name)
{
    return strcmp(tables->names + tables->symbols[index].st_name, name) == 0;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    return tables->symbols[index].st_shndx != SHN_UNDEF && is_named(tables, index, name) &&
           !(tables->versions && (tables->versions[index] & VERSION_HIDDEN));
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
    const uint32_t bucket_count = tables->gnu_hash[0], first = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2UL * tables->gnu_hash[2];
    const uint32_t *chain = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chain[index - first] | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (chain[index - first] & 1)
            break;
    }
    return 0;
}

const ElfW(Sym) * exports_find_in(const struct link_map *map, const char *name)
{
    const struct tables tables = tables_of(map);
    if (!tables.symbols || !tables.names)
        return NULL;
    if (tables.gnu_hash) {
        const uint32_t index = find_by_gnu_hash(&tables, name);
        return index ? &tables.symbols[index] : NULL;
    }
    for (uint32_t index = 1; tables.hash && index < tables.hash[1]; index++)
        if (defines(&tables, index, name))
            return &tables.symbols[index];
    return NULL;
}

static void *address_in(const struct link_map *map, const char *name, size_t *size)
{
    const ElfW(Sym) *symbol = exports_find_in(map, name);
    if (!symbol)
        return NULL;
    if (size)
        *size = symbol->st_size;
    return (void *)(map->l_addr + symbol->st_value);
}

void *exports_find(const char *name, bool after_runtime, size_t *size)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        void *address = after_runtime ? NULL : address_in(map, name, size);
        if (address)
            return address;
        after_runtime &= map->l_ld != _DYNAMIC;
    }
    return NULL;
}

void *exports_find_own(const char *name)
{
    const struct link_map *map = _r_debug.r_map;
    while (map->l_ld != _DYNAMIC)
        map = map->l_next;
    return address_in(map, name, NULL);
}

void *exports_find_in_libc(const char *name, size_t *size)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        if (text_after(text_base_name(map->l_name), "libc.so."))
            return address_in(map, name, size);
    return NULL;
}

bool exports_imported(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        const struct tables tables = tables_of(map);
        if (!tables.symbols || !tables.names)
            continue;
        /* A GNU hash table leaves the undefined symbols out, and they come first. */
        const uint32_t count = tables.gnu_hash ? tables.gnu_hash[1]
                               : tables.hash   ? tables.hash[1]
                                               : 0;
        for (uint32_t index = 1; index < count; index++)
            if (tables.symbols[index].st_shndx == SHN_UNDEF && is_named(&tables, index, name))
                return true;
    }
    return false;
}
