#include "hosted.h"

#include "base/message.h"
#include "base/self.h"
#include "finding/environment.h"
#include "protocol/patch.h"
#include "sites/sites.h"
#include "start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum { REHEARSALS = 5, RECORDER_SLOWDOWN = 300 };

#define LEAST_RECORDING_TIME UINT64_C(120000000000)
/* For a debugger to read symbols, so that a target that times out gets as far as it did. */
#define START_UP_ALLOWANCE UINT64_C(2000000000)

const struct run_result *hosted_run(struct hosted *hosted, GError **error)
{
    return hosted->result = runner_run(hosted->runner, &hosted->replay->plan, error);
}

uint32_t hosted_process(const struct hosted *hosted, unsigned stop)
{
    const struct run_result *result = hosted->result;
    uint32_t thread = result->totals.culprit;
    /* A deadlock has no culprit, and is noticed by the last thread to have the turn. */
    if (result->failure.kind == FAILURE_DEADLOCK)
        thread = (hosted->launch->shared->control.turn & ~TURN_INSIDE) - 1;
    for (uint32_t i = 0; stop && i < result->totals.fired; i++)
        if (result->fired[i].planned == stop - 1)
            thread = result->visits[result->fired[i].visit].thread;
    return thread < result->totals.threads ? result->threads[thread].process : 0;
}

static bool rehearse(struct hosted *hosted, GError **error)
{
    const struct run_result *result = NULL;
    for (int attempt = 0; attempt < REHEARSALS; attempt++) {
        if (!(result = hosted_run(hosted, error)))
            return false;
        hosted->usual_time = result->real_time;
        hosted->usual_fired = result->totals.fired;
        if (replay_reproduced(hosted->finding, result))
            return true;
        if (result->failure.kind == FAILURE_TIMEOUT)
            break;
    }
    g_autofree char *difference = replay_difference(hosted->finding, hosted->replay, result);
    return fail(error, "%s", difference);
}

/* A variable may be all that keeps a program away from real data. So the target is isolated when it
 * runs without them, and --setup and --check, which are not recorded, get them all. */
static bool make_runner(struct hosted *hosted, bool is_bare, GError **error)
{
    struct target *target = hosted->replay->target;
    if (is_bare)
        target->isolation = ISOLATION_OR_ERROR;
    if (!(hosted->runner = runner_new(target, 0, error)))
        return false;
    struct launch *launch = hosted->launch = runner_relaunch(hosted->runner);
    if (is_bare) {
        g_strfreev(launch->environment);
        launch->environment = g_environ_setenv(environment_restore(hosted->finding, environ, true),
                                               "TMPDIR", launch->tmpdir, true);
    }
    return true;
}

struct hosted *hosted_new(const struct finding *finding, char *const *environment, GError **error)
{
    struct hosted *hosted = g_new0(struct hosted, 1);
    hosted->finding = finding;
    hosted->replay = replay_new(finding, NULL, environment, error);
    if (hosted->replay && make_runner(hosted, !environment, error) && rehearse(hosted, error))
        return hosted;
    hosted_free(hosted);
    return NULL;
}

static void clear_host(struct host *host)
{
    g_strfreev(host->argv);
    g_strfreev(host->environment);
    g_free(host->folder);
    *host = (struct host){0};
}

void hosted_free(struct hosted *hosted)
{
    if (!hosted)
        return;
    if (hosted->segment) {
        munmap(runner_relaunch(hosted->runner)->shared, sizeof(struct shared));
        hosted->launch->shared = hosted->segment;
        unlink(hosted->forwarding->path);
        shmdt(hosted->forwarding);
    }
    runner_free(hosted->runner);
    replay_free(hosted->replay);
    clear_host(&hosted->host);
    g_free(hosted);
}

static GStrv host_argv(const struct launch *launch, char *const *words, int channel)
{
    g_autofree char *starter = self_installed_path(START_PROGRAM);
    g_autofree char *number = g_strdup_printf("%d", channel);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add_many(builder, starter, number, launch->executed, NULL);
    g_strv_builder_addv(builder, (const char **)launch->target->argv);
    return g_strv_builder_end(builder);
}

/* A recording holds the host's environment too, so that gets nothing of the command's own. */
static GStrv host_environment(const struct launch *launch)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "PATH=/usr/local/bin:/usr/bin:/bin");
    for (unsigned i = 0; launch->controlled[i]; i++) {
        g_autofree char *entry = g_strdup_printf(START_PREFIX "%u_=%s", i, launch->controlled[i]);
        g_strv_builder_add(builder, entry);
    }
    return g_strv_builder_end(builder);
}

static const struct patch_header *patch_of(const struct shared *shared, uint32_t index)
{
    const struct patch_entry *entry = &shared->patches[index];
    const void *patch = shared->patch_area + entry->offset;
    return entry->size && entry->module ? sites_whole_patch(entry->module, patch) : NULL;
}

bool hosted_is_leak(const struct finding *finding)
{
    return finding->sanitizer.problem && strstr(finding->sanitizer.problem, "LeakSanitizer");
}

/* The check for leaks at exit is a ptrace of the process by itself, which a host is in the way of.
 */
static void skip_leak_check(struct launch *launch)
{
    bool is_sanitized = false;
    for (uint32_t i = 0; i < launch->shared->patch_count; i++)
        is_sanitized |= patch_of(launch->shared, i) && patch_of(launch->shared, i)->sanitizer.end;
    const char *given = g_environ_getenv(launch->target->environment, "LSAN_OPTIONS");
    g_autofree char *options = g_strconcat(given ? given : "", ":detect_leaks=0", NULL);
    if (is_sanitized)
        launch->controlled = g_environ_setenv(launch->controlled, "LSAN_OPTIONS", options, true);
}

static void use_host(struct hosted *hosted, char *const *words, int channel)
{
    struct launch *launch = runner_relaunch(hosted->runner);
    skip_leak_check(launch);
    clear_host(&hosted->host);
    hosted->host.argv = host_argv(launch, words, channel);
    hosted->host.environment = host_environment(launch);
    if (hosted->finding->failure.kind == FAILURE_TIMEOUT)
        hosted->host.timeout = launch->target->timeout + START_UP_ALLOWANCE;
    launch->host = &hosted->host;
}

/* All that outlasts a run. The rest starts as zeros, as it does before a runner's first. */
static void copy_lasting_state(struct shared *to, const struct shared *from)
{
    memcpy(to, from, offsetof(struct shared, planned));
    for (uint32_t i = 0; i < from->patch_count; i++) {
        const struct patch_entry *entry = &from->patches[i];
        memcpy(to->patch_area + entry->offset, from->patch_area + entry->offset, entry->size);
    }
}

static bool move_to_file(struct hosted *hosted, const char *folder, GError **error)
{
    struct launch *launch = runner_relaunch(hosted->runner);
    g_autofree char *path = g_build_filename(folder, "memory", NULL);
    const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct shared *file = fd >= 0 && ftruncate(fd, sizeof *file) == 0
                              ? mmap(NULL, sizeof *file, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                              : MAP_FAILED;
    const int id = file == MAP_FAILED ? -1 : shmget(IPC_PRIVATE, sizeof(struct forwarding), 0600);
    struct forwarding *forwarding = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    const int cause = errno;
    shmctl(id, IPC_RMID, NULL);
    if (fd >= 0)
        close(fd);
    if (forwarding == MAP_FAILED)
        return fail(error, "cannot map %s (%s); set TMPDIR to another folder", path,
                    g_strerror(cause));
    forwarding->magic = FORWARDING_MAGIC;
    g_strlcpy(forwarding->path, path, sizeof forwarding->path);
    copy_lasting_state(file, launch->shared);
    file->settings.segment = id;
    hosted->forwarding = forwarding;
    hosted->segment = launch->shared;
    launch->shared = file;
    g_autofree char *value = g_strdup_printf("%010d%010d", id, FIRST_PROGRAM);
    launch->controlled = g_environ_setenv(launch->controlled, RUN_VARIABLE, value, true);
    return true;
}

bool hosted_use_recorder(struct hosted *hosted, char *const *words, const char *folder,
                         GError **error)
{
    struct host *host = &hosted->host;
    if (!hosted->segment && !move_to_file(hosted, folder, error))
        return false;
    use_host(hosted, words, -1);
    host->folder = g_strdup(folder);
    host->environment = g_environ_setenv(host->environment, "HOME", folder, true);
    host->environment =
        g_environ_setenv(host->environment, "XDG_CACHE_HOME", g_get_user_cache_dir(), true);
    host->environment = g_environ_setenv(host->environment, "TMPDIR", folder, true);
    if (!host->timeout)
        host->timeout = MAX(hosted->usual_time * RECORDER_SLOWDOWN, LEAST_RECORDING_TIME);
    hosted->launch->shared->settings.list_files = true;
    return true;
}

void hosted_use_debugger(struct hosted *hosted, int channel)
{
    use_host(hosted, (char *[]){NULL}, channel);
    hosted->host.is_attended = true;
}

static gint by_trampoline(const void *left, const void *right)
{
    const struct patch_edit *a = left, *b = right;
    return (a->trampoline > b->trampoline) - (a->trampoline < b->trampoline);
}

static void add_part(GByteArray *table, const struct patch_header *patch,
                     const struct patch_part *part, uint64_t bias)
{
    if (part->edits.count == 0)
        return;
    const struct patch_mark *marks = patch_entries(patch, part->marks);
    g_autofree struct patch_edit *edits =
        g_memdup2(patch_entries(patch, part->edits), part->edits.count * sizeof *edits);
    qsort(edits, part->edits.count, sizeof *edits, by_trampoline);
    const uint64_t header[] = {bias, edits->jump, edits->trampoline, part->code.count,
                               part->marks.count};
    g_byte_array_append(table, (const guint8 *)header, sizeof header);
    for (uint32_t i = 0, edit = 0; i < part->marks.count; i++) {
        while (edit + 1 < part->edits.count && edits[edit + 1].trampoline <= marks[i].offset)
            edit++;
        const uint32_t row[] = {marks[i].offset, marks[i].address, edits[edit].start};
        g_byte_array_append(table, (const guint8 *)row, sizeof row);
    }
}

/* The latest is the one of the highest level. */
static const struct patch_header *latest_patch(const struct shared *shared, uint32_t module)
{
    for (uint32_t i = shared->patch_count; i-- > 0;)
        if (shared->patches[i].module == module && patch_of(shared, i))
            return patch_of(shared, i);
    return NULL;
}

bool hosted_save_moved_code(const struct hosted *hosted, const char *folder, GError **error)
{
    const struct shared *shared = hosted->launch->shared;
    g_autoptr(GByteArray) table = g_byte_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < shared->totals.loaded_modules; i++) {
        const struct loaded_module *loaded = &shared->loaded_modules[i];
        const struct patch_header *patch = latest_patch(shared, loaded->module);
        if (patch && g_hash_table_add(seen, GSIZE_TO_POINTER(loaded->bias + loaded->module)))
            for (size_t part = 0; part < PATCH_PARTS; part++)
                add_part(table, patch, &patch->parts[part], loaded->bias);
    }
    g_autofree char *path = g_build_filename(folder, MOVED_CODE_FILE, NULL);
    return g_file_set_contents(path, (const char *)table->data, table->len, error);
}
