/* Finds preemption points in machine code, makes the patches that reach them, and learns which
 * are worth keeping. Every function may be called from any thread. */
#ifndef JOSTLE_SITES_H
#define JOSTLE_SITES_H

#include "protocol/request.h"

#include "protocol/place.h"

#include <glib.h>
#include <stdbool.h>

struct run_result;

/* Modules have ids from 1 that hold for the life of the command. A module is its content: its
 * identity is its build-id in hexadecimal, or a hash of its code where it has none. */
struct module {
    uint32_t id;
    const char *identity;
    const char *path; /* where it was last seen loaded, or the path that a finding gave */
    bool seen;        /* a run has loaded it */
};

/* The returned modules are never freed. module_get returns NULL for an unknown id. */
const struct module *module_intern(const char *identity, const char *path);
const struct module *module_get(uint32_t id);
uint32_t module_count(void);

/* Which memory sites are armed. Immutable once shared, and counted: a run's behaviour depends on
 * the binaries and its arming, never on the cache. A module that an arming does not list gets the
 * default for its kind, limited by the filters. */
struct arming;

/* `filters` holds the --sites patterns, and may be NULL. */
struct arming *arming_new(const char *const *filters);
struct arming *arming_ref(struct arming *arming);
void arming_unref(struct arming *arming);
const char *const *arming_filters(const struct arming *arming);

/* A new arming that also lists sites inside libc: where the modules seen so far could race on its
 * state, and where the filters name it. NULL if there are none. */
struct arming *arming_with_libc(const char *const *filters);

bool arming_lists_libc(const struct arming *arming);

/* Lists a module: exactly these link-time addresses are armed. Copies them. */
void arming_set(struct arming *arming, uint32_t module, const uint64_t *addresses, size_t count);

/* False if the module is not listed. The addresses are sorted, and the arming's own. */
bool arming_get(const struct arming *arming, uint32_t module, const uint64_t **addresses,
                size_t *count);

struct patch_order {
    int fd; /* the module's file; stays the caller's */
    const char *path;
    bool is_executable;
    enum patch_level level;
    const struct symbol_request *symbols;
    size_t symbol_count;
    bool may_refer; /* a large patch may be only the name of a file, for the runtime to map */
};

/* Makes the patch for one module, for patch_apply in the runtime, and gives the module's id. The
 * patch is empty when there is nothing to change or report. NULL on error. */
GBytes *sites_patch(struct arming *arming, const struct patch_order *order, uint32_t *module,
                    GError **error);

struct patch_header;

/* What a patch of this module stands for: itself, unless it is only the name of a file. The result
 * is never freed. */
const struct patch_header *sites_whole_patch(uint32_t module, const struct patch_header *patch);

/* Up to `limit` function names in the modules seen so far that are nearest to `name`. */
GStrv sites_similar_symbols(const char *name, size_t limit);

/* Of the modules seen so far, before any focus. */
struct site_counts {
    uint64_t armed;        /* memory sites */
    uint64_t dropped;      /* instructions that should have had a hook, but that no jump fits */
    const char *too_large; /* the path of a module that got only its lasting sites, or NULL */
};

struct site_counts sites_count(void);

/* Whether a module that has been seen has its symbols and is no interpreter, as is true of a
 * program that its user has built. */
bool sites_is_own_build(uint32_t module);

/* The path of a module seen so far that can get no sites, being Go's or changed by the loader; or
 * NULL. */
const char *sites_unpatchable_module(void);

/* The path of any other module seen so far with a system call that could not be patched; or NULL.
 * Cheap enough to ask after each run. */
const char *sites_module_with_unseen_call(void);

/* The path of the site's module, if the site lies in code that would have memory sites but for its
 * lack of both unwind tables and symbols; or NULL. */
const char *sites_module_with_bare_code(site_key site);

/* False if a filter names nothing in the modules seen so far, or nothing that has a site. */
bool sites_check_filters(const char *const *filters, GError **error);

/* Learns from runs which sites to keep armed. */
struct focus;

struct focus *focus_new(const char *const *filters);
void focus_free(struct focus *focus);

/* A new reference to the arming for the next run, and how many events its log should hold for
 * focus_learn (0 for no need). A changed arming restarts the warm process, which costs a few
 * milliseconds, so it changes only when that pays. */
struct arming *focus_arming(struct focus *focus, uint32_t *log_capacity);
void focus_learn(struct focus *focus, const struct run_result *result);

/* Whether the site is in a C or C++ library that is linked into a static executable. */
bool sites_is_in_linked_libc(site_key site);

#endif
