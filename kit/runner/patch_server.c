#include "patch_server.h"

#include "base/message.h"
#include "guard/judge.h"
#include "keeper.h"
#include "sites/arch/storage_uses.h"
#include "sites/sites.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATCH_ALIGNMENT = 16 };

bool patch_server_prepare(struct patch_server *server, struct shared *shared, struct arming *arming)
{
    const bool stale = arming != server->arming || server->count > MAX_PATCHES / 2 ||
                       server->used > PATCH_AREA_BYTES / 4 * 3;
    if (stale) {
        struct arming *old = server->arming;
        *server = (struct patch_server){.arming = arming_ref(arming)};
        if (old)
            arming_unref(old);
        shared->patch_count = 0;
        shared->arms_libc = arming_lists_libc(arming);
    }
    return stale;
}

/* Through /proc, since the process may have its own working directory and mounts. */
static int open_module(int32_t pid, const char *given, char **path)
{
    const bool is_executable = strcmp(given, "/proc/self/exe") == 0;
    g_autofree char *link = g_strdup_printf("/proc/%d/%s", pid, is_executable ? "exe" : "cwd");
    g_autofree char *linked =
        given[0] == '/' && !is_executable ? NULL : g_file_read_link(link, NULL);
    *path =
        is_executable ? g_strdup(linked ? linked : given) : g_canonicalize_filename(given, linked);
    const char *own = g_str_has_prefix(given, "/proc/self/") ? given + strlen("/proc/self") : NULL;
    g_autofree char *inside =
        g_strdup_printf("/proc/%d%s%s", pid, own ? "" : "/root", own ? own : *path);
    const int fd = open(inside, O_RDONLY | O_CLOEXEC);
    /* A process that has made itself undumpable keeps its /proc entries to itself. */
    return fd >= 0 ? fd : open(*path, O_RDONLY | O_CLOEXEC);
}

static GBytes *make_patch(struct arming *arming, const struct shared *shared, uint32_t *module,
                          GError **error)
{
    const struct patch_request *request = &shared->request;
    const size_t count = MIN(request->symbol_count, MAX_SYMBOL_REQUESTS);
    g_autofree struct symbol_request *symbols =
        g_memdup2(request->symbols, count * sizeof *symbols);
    for (size_t i = 0; i < count; i++)
        symbols[i].name[MAX_SYMBOL_NAME - 1] = '\0';
    g_autofree char *given = g_strndup(request->path, PATH_MAX - 1);
    g_autofree char *path = NULL;
    const int fd = open_module(request->pid, given, &path);
    if (fd < 0) {
        fail(error, "cannot read %s, which the target loaded (%s); make it readable", path,
             g_strerror(errno));
        return NULL;
    }
    path[judge_disguise_path(shared, path, strlen(path))] = '\0';
    const struct patch_order order = {
        fd,      path,  request->is_executable, request->level ? PATCH_MEMORY : PATCH_CALLS,
        symbols, count, request->may_refer};
    GBytes *patch = request->level == PATCH_STORAGE ? storage_uses_find(fd, path, error)
                                                    : sites_patch(arming, &order, module, error);
    close(fd);
    return patch;
}

bool patch_server_answer(struct patch_server *server, struct shared *shared, GError **error)
{
    struct patch_request *request = &shared->request;
    if (!__atomic_load_n(&request->pending, __ATOMIC_ACQUIRE))
        return true;
    uint32_t module = 0;
    g_autoptr(GBytes) patch = make_patch(server->arming, shared, &module, error);
    if (!patch)
        return false;
    gsize size = 0;
    const void *data = g_bytes_get_data(patch, &size);
    if (server->count == MAX_PATCHES || size > PATCH_AREA_BYTES - server->used)
        return fail(error,
                    "the target loads more code than jostle can patch (%d modules or %d MB of "
                    "patches); leave some out with --sites",
                    MAX_PATCHES, PATCH_AREA_BYTES >> 20);
    if (size)
        memcpy(shared->patch_area + server->used, data, size);
    shared->patches[server->count] =
        (struct patch_entry){request->key, module, server->used, (uint32_t)size};
    shared->patch_count = ++server->count;
    server->used += ((uint32_t)size + PATCH_ALIGNMENT - 1) / PATCH_ALIGNMENT * PATCH_ALIGNMENT;
    __atomic_store_n(&request->pending, 0, __ATOMIC_RELEASE);
    futex_wake(&request->pending);
    return true;
}
