/* Finds a module's uses of thread-local storage, for the libraries that the runtime brings into an
 * entered program: see kit/runtime/arch/thread_pointer.h. */
#ifndef JOSTLE_STORAGE_USES_H
#define JOSTLE_STORAGE_USES_H

#include <glib.h>

/* The link-time address, as a uint32_t, of each %fs prefix in its code. NULL on error. */
GBytes *storage_uses_find(int fd, const char *path, GError **error);

#endif
