/* Private folders for files that are not kept. */
#ifndef JOSTLE_SCRATCH_H
#define JOSTLE_SCRATCH_H

#include <glib.h>

/* The path of a new private folder under TMPDIR, which scratch_free removes with all in it. */
typedef char scratch_t;
scratch_t *scratch_new(GError **error);
void scratch_free(scratch_t *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch_t, scratch_free)

/* Removes all that is in a folder, whatever its modes, without following links. */
void empty_folder(const char *path);

#endif
