/* Keeps slow results between commands, in a private folder under XDG_CACHE_HOME. A damaged or
 * unwritable cache only costs time. Any thread may call these. */
#ifndef JOSTLE_CACHE_H
#define JOSTLE_CACHE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What this same build of jostle saved under `key`, or NULL. The caller owns it. `*path`
 * is set to a new string: the file, which starts with those bytes. */
GBytes *cache_load(uint64_t key, char **path);

/* Also removes the entries used longest ago, if the cache has grown too large. */
bool cache_save(uint64_t key, GBytes *bytes);

/* Both, without reading the bytes again to check them. */
GBytes *cache_save_and_load(uint64_t key, GBytes *bytes, char **path);

/* For an entry that only a later command will load, so that no run need wait for the disk. It is
 * saved by cache_flush. */
void cache_save_later(uint64_t key, GBytes *bytes);
void cache_flush(void);

#endif
