/* Which of a module's code gets memory sites: the default for its kind, changed by filters.
 *
 * A filter is [+|-]MODULE[:FUNCTION], where both names are globs and an empty one matches all. "+"
 * adds code and "-" removes it. If some filter has no sign, nothing is armed but what the filters
 * add. The last filter that matches decides. */
#ifndef JOSTLE_SCOPE_H
#define JOSTLE_SCOPE_H

#include "image.h"

enum module_kind {
    MODULE_ORDINARY,
    MODULE_RUNTIME,    /* a language's runtime or interpreter: armed only if a filter names it */
    MODULE_SYSTEM,     /* libc and the loader: calls into them are points already; see libc.c */
    MODULE_SANITIZER,  /* never armed, not even at pause */
    MODULE_UNPATCHABLE /* rr's own libraries, Go, and code that the loader changes */
};

enum module_kind module_kind_of(const struct image *image, const char *path);

bool image_is_interpreter(const struct image *image);

struct scope {
    bool by_default;
    GHashTable *exceptions; /* the start of a function to whether it is armed; or NULL */
};

void scope_init(struct scope *scope, const struct image *image, const char *path,
                const char *const *filters);

/* Whether this is libc, or the part of it that was a library of its own before glibc 2.34. */
bool image_is_libc(const struct image *image);

/* For libc, which only a filter that names the module adds to. `functions` are its default, as in
 * `exceptions`; the scope takes them. */
void scope_init_libc(struct scope *scope, const struct image *image, const char *path,
                     const char *const *filters, GHashTable *functions);

void scope_clear(struct scope *scope);
bool scope_is_empty(const struct scope *scope);
bool scope_holds(const struct scope *scope, uint32_t function);
uint64_t scope_hash(const struct scope *scope);

/* Whether the filter names this module, or some function in it. */
bool filter_matches(const char *filter, const struct image *image, const char *path);

#endif
