/* Looks up exported symbols. Unlike dlsym it never allocates, locks or leaves an error behind, and
 * it works before libc has started. Any thread may call it. */
#ifndef JOSTLE_EXPORTS_H
#define JOSTLE_EXPORTS_H

#include <link.h>
#include <stdbool.h>

/* The default version's definition, or NULL. */
const ElfW(Sym) * exports_find_in(const struct link_map *map, const char *name);

/* The first definition among all modules, or among those after this library; or NULL. `size` may
 * be NULL. */
void *exports_find(const char *name, bool after_runtime, size_t *size);

/* This library's. */
void *exports_find_own(const char *name);

/* libc's own definition, or NULL. */
void *exports_find_in_libc(const char *name, size_t *size);

/* Whether any loaded module refers to the symbol without defining it. */
bool exports_imported(const char *name);

#endif
