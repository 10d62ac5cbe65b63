/* A bundle: one file with a finding, its reports and perhaps a recording. One that is read may come
 * from anyone, and nothing here runs any of it. For the main thread. */
#ifndef JOSTLE_BUNDLE_H
#define JOSTLE_BUNDLE_H

#include "finding/bundle_read.h"
#include "recording.h"

/* Sets `recording` to what the bundle of a received finding says of its trace, or to NULL. */
bool bundle_find_recording(const struct finding *finding, struct recording **recording,
                           GError **error);

/* What goes into a bundle. All is borrowed. */
struct bundle {
    const struct finding *finding; /* with its events; its path is the bundle's own name */
    const struct rr *rr;
    const struct recording *recording; /* NULL if there is none, */
    const char *why_none;              /* and then the reason */
    const char *folder;                /* private; has the recording, and gets the other files */
};

/* Writes the archive to `fd`. Returns the list of all that went in, which the caller frees. */
char *bundle_write(const struct bundle *bundle, int fd, GError **error);

#endif
