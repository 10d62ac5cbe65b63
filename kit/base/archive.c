#include "archive.h"

#include "message.h"
#include "self.h"

#include <dlfcn.h>

const struct archive_library *archive_library(GError **error)
{
    g_autofree char *path = self_installed_path("lib/jostle/archive.so");
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const struct archive_library *library = handle ? dlsym(handle, "jostle_archive") : NULL;
    if (!library)
        fail(error, "a part of jostle does not load (%s)", dlerror());
    return library;
}
