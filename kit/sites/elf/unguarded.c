#include "unguarded.h"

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
