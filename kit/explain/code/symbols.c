#include "symbols.h"

#include "base/self.h"
#include "go_symbols.h"

#include <dlfcn.h>
#include <stdio.h>

static GMutex lock;

/* Call with the lock. A failure is worth reporting even without names, so this only warns. */
static const struct symbols_library *library(void)
{
    static bool tried;
    static const struct symbols_library *loaded;
    if (tried)
        return loaded;
    tried = true;
    g_autofree char *path = self_installed_path("lib/jostle/symbols.so");
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    loaded = handle ? dlsym(handle, "jostle_symbols") : NULL;
    if (!loaded)
        fprintf(stderr, "jostle: cannot name functions and lines: %s; install jostle again\n",
                dlerror());
    return loaded;
}

uint64_t symbols_code(const char *path, uint64_t address, GArray *frames)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    uint64_t offset = 0;
    if (go_symbols_code(path, address, frames, &offset))
        return offset;
    const struct symbols_library *symbols = library();
    return symbols ? symbols->code(path, address, frames) : 0;
}

char *symbols_data(const char *path, uint64_t address, uint64_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const struct symbols_library *symbols = go_symbols_exist(path) ? NULL : library();
    return symbols ? symbols->data(path, address, size) : NULL;
}

char *symbols_operand(const char *path, uint64_t address)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const struct symbols_library *symbols = go_symbols_exist(path) ? NULL : library();
    return symbols ? symbols->operand(path, address) : NULL;
}
