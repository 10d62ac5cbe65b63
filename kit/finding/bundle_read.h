/* Opens bundles. One may come from anyone, and nothing here runs any of it. For the main thread. */
#ifndef JOSTLE_BUNDLE_READ_H
#define JOSTLE_BUNDLE_READ_H

#include "finding.h"

#include <jansson.h>

#define MANIFEST_FILE "manifest.json"

/* Whether the path is a gzipped file, or a folder that came out of one. */
bool bundle_is_archive(const char *path);
bool bundle_is_unpacked(const char *folder);

/* The finding in an archive, with its events and marked as received. Writes nothing to disk. */
struct finding *bundle_load(const char *path, GError **error);

/* Sets `manifest` to that of a received finding's bundle, or to NULL if it has none. The caller
 * owns it. */
bool bundle_read_manifest(const struct finding *finding, json_t **manifest, GError **error);

/* Unpacks an archive into an empty folder, leaving at least half of the free space free. */
bool bundle_unpack(const char *path, const char *folder, GError **error);

#endif
