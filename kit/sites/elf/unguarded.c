#include "unguarded.h"

#include "linked_libc.h"

#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Only a module that imports a function which changes the state can race on it, so other programs
 * pay for no sites in libc. */
static const struct {
    const char *const *changers;
    const char *const *others; /* that they work through, or that only read the state */
} states[] = {
    {NAMES("setenv", "putenv", "unsetenv", "clearenv"), NAMES("getenv", "secure_getenv")},
    {NAMES("localtime", "gmtime", "ctime"), NAMES("asctime")},
    {NAMES("asctime"), NULL},
    {NAMES("strtok"), NAMES("strtok_r")},
    {NAMES("drand48", "lrand48", "mrand48", "srand48"),
     NAMES("erand48_r", "nrand48_r", "jrand48_r", "srand48_r")},
    {NAMES("hsearch"), NAMES("hsearch_r")},
    {NAMES("putc_unlocked", "fputc_unlocked", "putchar_unlocked", "getc_unlocked", "fgetc_unlocked",
           "getchar_unlocked"),
     NULL},
    {NAMES("fputs_unlocked", "fwrite_unlocked"), NAMES("_IO_file_xsputn")},
    {NAMES("fgets_unlocked", "__fgets_unlocked_chk"), NAMES("_IO_getline_info")},
    {NAMES("__fsetlocking"),
     NAMES("putc", "fputc", "getc", "fgetc", "_IO_file_xsputn", "_IO_getline_info")},
};

static void add_all(GHashTable *names, const char *const *list)
{
    for (; list && *list; list++)
        g_hash_table_add(names, (void *)*list);
}

void unguarded_add_names(const struct image *user, GHashTable *names)
{
    const struct symbol_table *table = &user->tables[SYMBOLS_DYNAMIC];
    for (size_t i = 0; i < table->count; i++) {
        for (size_t k = 0; table->symbols[i].st_shndx == SHN_UNDEF && k < G_N_ELEMENTS(states);
             k++) {
            if (g_strv_contains(states[k].changers, symbol_name(table, i))) {
                add_all(names, states[k].changers);
                add_all(names, states[k].others);
            }
        }
    }
}

struct linked {
    const struct image *image;
    GHashTable *by_name;    /* of libc's functions, to their symbols */
    GHashTable *by_address; /* the same, but for those that have a public name */
    GHashTable *functions;
};

/* Adds whatever a direct call or jump in the function may lead to. A wrong guess only adds sites.
 */
static void add_callees(const struct image *image, const Elf64_Sym *function, GHashTable *callees)
{
    enum { CALL = 0xe8, JUMP = 0xe9 };
    const uint8_t *bytes = image_bytes(image, function->st_value, function->st_size);
    for (uint32_t at = 0, distance; bytes && at + JUMP_SIZE <= function->st_size; at++) {
        memcpy(&distance, bytes + at + 1, sizeof distance);
        if (bytes[at] == CALL || bytes[at] == JUMP)
            g_hash_table_add(callees, GUINT_TO_POINTER((uint32_t)function->st_value + at +
                                                       JUMP_SIZE + distance));
    }
}

static void add_with_helpers(const struct linked *linked, const Elf64_Sym *function, unsigned depth)
{
    if (!function)
        return;
    g_hash_table_insert(linked->functions, GUINT_TO_POINTER(function->st_value),
                        GINT_TO_POINTER(true));
    g_autoptr(GHashTable) callees = g_hash_table_new(NULL, NULL);
    if (depth < HELPER_DEPTH)
        add_callees(linked->image, function, callees);
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, callees);
    for (void *callee; g_hash_table_iter_next(&walk, &callee, NULL);)
        add_with_helpers(linked, g_hash_table_lookup(linked->by_address, callee), depth + 1);
}

static void index_linked(const struct linked *linked, const GArray *library, GHashTable *called)
{
    const struct symbol_table *table = &linked->image->tables[SYMBOLS_STATIC];
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        void *address = GUINT_TO_POINTER(symbol->st_value);
        if (!symbol_is_function(table, i))
            continue;
        if (!linked_libc_holds(library, symbol->st_value)) {
            add_callees(linked->image, symbol, called);
            continue;
        }
        g_hash_table_insert(linked->by_name, (void *)symbol_name(table, i), (void *)symbol);
        if (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL && symbol_name(table, i)[0] != '_')
            g_hash_table_insert(linked->by_address, address, NULL);
        else if (!g_hash_table_contains(linked->by_address, address))
            g_hash_table_insert(linked->by_address, address, (void *)symbol);
    }
}

void unguarded_add_linked(const struct image *image, const GArray *library, GHashTable *functions)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) called = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const struct linked linked = {image, by_name, by_address, functions};
    index_linked(&linked, library, called);
    for (size_t k = 0; k < G_N_ELEMENTS(states); k++) {
        for (const char *const *name = states[k].changers; *name; name++) {
            const Elf64_Sym *changer = g_hash_table_lookup(by_name, *name);
            if (changer && g_hash_table_contains(called, GUINT_TO_POINTER(changer->st_value))) {
                add_all(names, states[k].changers);
                add_all(names, states[k].others);
            }
        }
    }
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, names);
    for (void *name; g_hash_table_iter_next(&walk, &name, NULL);)
        add_with_helpers(&linked, g_hash_table_lookup(by_name, name), 0);
}
