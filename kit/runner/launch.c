#include "launch.h"

#include "base/message.h"
#include "base/self.h"
#include "injectors.h"
#include "on_demand/detour.h"
#include "protocol/executable.h"
#include "record/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char *search_path(const struct target *target, const char *name)
{
    if (strchr(name, '/'))
        return g_canonicalize_filename(name, target->directory);
    const char *path = g_environ_getenv(target->environment, "PATH");
    g_auto(GStrv) folders = g_strsplit(path ? path : "/usr/local/bin:/usr/bin:/bin", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *relative = g_build_filename(**folder ? *folder : ".", name, NULL);
        g_autofree char *candidate = g_canonicalize_filename(relative, target->directory);
        if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR) && access(candidate, X_OK) == 0)
            return g_steal_pointer(&candidate);
    }
    return NULL;
}

static bool find_program(struct launch *launch, GError **error)
{
    static const char *const refusals[] = {
        [EXECUTABLE_SETUID] = "is setuid or setgid, so no library can be preloaded into it; test a "
                              "copy without those mode bits",
        [EXECUTABLE_NAMELESS] = "has been deleted, or never had a name; copy it to a file",
        [EXECUTABLE_HIGH] =
            "is linked at addresses above 2 GiB, where jostle cannot patch it; link "
            "it with the usual settings",
        [EXECUTABLE_FOREIGN] = "is not an x86-64 program; build it for x86-64",
    };
    const char *name = launch->target->argv[0];
    launch->program = search_path(launch->target, name);
    if (!launch->program && g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return fail(error, "'%s' is not on PATH; to run the file in this folder, write ./%s", name,
                    name);
    if (!launch->program || !g_file_test(launch->program, G_FILE_TEST_EXISTS))
        return fail(error, "cannot find the program '%s'; check its name, and build it first",
                    name);
    if (!g_file_test(launch->program, G_FILE_TEST_IS_REGULAR))
        return fail(error, "'%s' is not a file; name the program to run", name);
    if (access(launch->program, X_OK) != 0)
        return fail(error, "'%s' is not executable; use chmod +x, or name its interpreter first",
                    name);
    /* The name as it was given, since a program may look at how it was called. */
    if (strchr(name, '/')) {
        g_free(launch->program);
        launch->program = g_strdup(name);
    }
    g_autofree char *path = search_path(launch->target, name);
    const enum executable_kind kind = executable_inspect(AT_FDCWD, path);
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_ISUID))
        return fail(error, "'%s' %s", name, refusals[EXECUTABLE_SETUID]);
    launch->executed = kind == EXECUTABLE_ENTERED ? self_installed_path(STARTER_PROGRAM)
                                                  : g_strdup(launch->program);
    launch->is_entered = kind == EXECUTABLE_ENTERED;
    return executable_is_controllable(kind) || fail(error, "'%s' %s", name, refusals[kind]);
}

struct segment {
    int id;
    void *memory;
    int error;
};

/* A segment outlives its maker until it is marked for removal, which can only follow attaching it.
 * So this runs in a child that shares the command's memory, but not a signal that kills it. */
static int make_segment(void *data)
{
    struct segment *segment = data;
    setpgid(0, 0);
    segment->id = shmget(IPC_PRIVATE, sizeof(struct shared), IPC_CREAT | SHM_NORESERVE | 0600);
    segment->memory = segment->id < 0 ? MAP_FAILED : shmat(segment->id, NULL, 0);
    segment->error = errno;
    shmctl(segment->id, IPC_RMID, NULL);
    _exit(0);
}

static bool attach_segment(struct launch *launch, GError **error)
{
    _Alignas(16) char stack[1 << 16];
    struct segment segment = {.memory = MAP_FAILED};
    const pid_t child = clone(make_segment, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &segment);
    const int id = segment.id, cause = child < 0 ? errno : segment.error;
    void *memory = segment.memory;
    if (child > 0)
        waitpid(child, NULL, __WALL);
    if (memory == MAP_FAILED) {
        fail(error, "cannot map %zu MB of shared memory (%s); raise 'ulimit -v' or kernel.shmmax",
             sizeof(struct shared) >> 20, g_strerror(cause));
        return false;
    }
    launch->shared = memory;
    launch->shared->settings.segment = id;
    return true;
}

static bool fits_preload(const char *path)
{
    return !strpbrk(path, " :$");
}

static void name_folder(struct launch *launch)
{
    const char *base = fits_preload(g_get_tmp_dir()) ? g_get_tmp_dir() : "/tmp";
    /* The runtime compares paths with this one after it has followed their links. */
    g_autofree char *real = realpath(base, NULL);
    const uint64_t unguessable = (uint64_t)g_random_int() << 32 | g_random_int();
    launch->folder =
        g_strdup_printf("%s/jostle-%012" PRIx64, real ? real : base, unguessable >> 16);
    launch->tmpdir = g_build_filename(launch->folder, "tmp", NULL);
}

int launch_make_folder(const struct launch *launch)
{
    if (mkdir(launch->folder, S_IRWXU) != 0)
        return errno;
    for (guint i = 0; i < launch->links->len; i += 2)
        if (symlink(launch->links->pdata[i], launch->links->pdata[i + 1]) != 0)
            return errno;
    return 0;
}

/* LD_PRELOAD has no quoting, so an awkward path goes through a link. */
static void name_for_preload(struct launch *launch, const char *path, char used[PATH_MAX])
{
    g_snprintf(used, PATH_MAX, "%s/%u.so", launch->folder, launch->links->len);
    if (fits_preload(path)) {
        g_strlcpy(used, path, PATH_MAX);
    } else {
        g_ptr_array_add(launch->links, g_strdup(path));
        g_ptr_array_add(launch->links, g_strdup(used));
    }
}

static void add_preload(struct launch *launch, const char *path, char used[PATH_MAX])
{
    char *preload = launch->shared->settings.preload;
    name_for_preload(launch, path, used);
    if (*preload)
        g_strlcat(preload, ":", PATH_MAX);
    g_strlcat(preload, used, PATH_MAX);
}

static bool note_inherited(struct settings *settings, int first, GError **error)
{
    g_autoptr(GDir) open_now = g_dir_open("/proc/self/fd", 0, error);
    size_t count = 0;
    for (const char *name; open_now && (name = g_dir_read_name(open_now));) {
        const int fd = (int)strtol(name, NULL, 10);
        struct stat status;
        if (fd < first || fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) != 0 ||
            S_ISREG(status.st_mode))
            continue;
        if (count == MAX_INHERITED)
            return fail(error,
                        "the target would inherit more than %d pipes and sockets; close those that "
                        "it does not need",
                        MAX_INHERITED);
        settings->inherited[count++] = status.st_ino;
    }
    return open_now;
}

static bool mentions(GMappedFile *file, const char *symbol)
{
    return file && g_mapped_file_get_length(file) > 0 &&
           memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), symbol,
                  strlen(symbol) + 1);
}

/* A process has room for one sanitizer's runtime. AddressSanitizer's includes LeakSanitizer's. */
static bool add_leak_check(struct launch *launch, GError **error)
{
    static const char *const variables[] = {"LSAN_OPTIONS", "ASAN_OPTIONS"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *options = g_environ_getenv(launch->target->environment, variables[i]);
        if (options &&
            g_regex_match_simple("(detect_leaks|leak_check_at_exit)=(0|false|no)", options, 0, 0))
            return fail(error, "%s turns the check for leaks off; change it, or leave out --leaks",
                        variables[i]);
    }
    g_autoptr(GMappedFile) program = g_mapped_file_new(launch->program, false, NULL);
    if (mentions(program, "__tsan_init") || mentions(program, "__msan_init"))
        return fail(error,
                    "'%s' is built with a sanitizer that cannot check for leaks; give --leaks a "
                    "plain or an AddressSanitizer build",
                    launch->target->argv[0]);
    if (!mentions(program, "__asan_init") && !mentions(program, "__lsan_init"))
        add_preload(launch, "liblsan.so.0", (char[PATH_MAX]){0});
    launch->shared->settings.leaks = true;
    return true;
}

static bool write_settings(struct launch *launch, GError **error)
{
    const struct target *target = launch->target;
    struct settings *settings = &launch->shared->settings;
    settings->user = geteuid();
    settings->cpus = target->cpus;
    settings->edition = target->edition;
    settings->clients = target->clients;
    settings->random_seed = target->random_seed;
    /* A run on the command's own streams cannot start again, as one with virtual ids may have to.
     */
    launch->shared->ids.are_real = target->free_mode || target->own_streams;
    settings->realtime = target->realtime;
    g_strlcpy(settings->tmpdir, launch->tmpdir, sizeof settings->tmpdir);
    if (target->test)
        g_snprintf(launch->shared->tests.request, MAX_TEST_REQUEST_BYTES, "search\n%s",
                   target->test);
    if (!note_inherited(settings, target->own_streams ? STDIN_FILENO : STDERR_FILENO + 1, error))
        return false;
    g_autofree char *starter = self_installed_path(STARTER_PROGRAM);
    g_strlcpy(settings->starter, starter, sizeof settings->starter);
    g_autofree char *library = self_installed_path("lib/libjostle.so");
    add_preload(launch, library, (char[PATH_MAX]){0});
    if (target->leaks && !add_leak_check(launch, error))
        return false;
    if (target->injectors->len > MAX_INJECTORS)
        return fail(error, "at most %d injectors can be on; turn some off", MAX_INJECTORS);
    settings->injector_count = target->injectors->len;
    for (guint i = 0; i < target->injectors->len; i++) {
        const struct injector_use *use = &g_array_index(target->injectors, struct injector_use, i);
        launch->injectors[i] = injector_configure(use, &settings->injectors[i], error);
        if (!launch->injectors[i])
            return false;
        if (use->plugin)
            add_preload(launch, use->plugin, settings->injectors[i].plugin);
    }
    return true;
}

/* It goes last, since it passes no call on to another library. */
static GStrv with_detour(struct launch *launch)
{
    g_autofree char *library = self_installed_path(DETOUR_LIBRARY);
    char used[PATH_MAX];
    name_for_preload(launch, library, used);
    const char *theirs = g_environ_getenv(launch->environment, "LD_PRELOAD");
    g_autofree char *preload = theirs ? g_strconcat(theirs, ":", used, NULL) : g_strdup(used);
    return g_environ_setenv(g_strdupv(launch->environment), "LD_PRELOAD", preload, true);
}

/* The added entries go last, as kit/runtime/calls/exec.c expects. */
static void make_environments(struct launch *launch)
{
    const struct settings *settings = &launch->shared->settings;
    GStrv own =
        g_environ_setenv(g_strdupv(launch->target->environment), "TMPDIR", launch->tmpdir, true);
    own = g_environ_unsetenv(own, RUN_VARIABLE);
    launch->environment = own = g_environ_unsetenv(own, PROGRAM_VARIABLE);
    const char *theirs = launch->is_entered ? NULL : g_environ_getenv(own, "LD_PRELOAD");
    g_autofree char *program = g_strconcat(PROGRAM_VARIABLE "=", launch->program, NULL);
    g_autofree char *preload = g_strconcat("LD_PRELOAD=", settings->preload, ":", theirs, NULL);
    g_autofree char *run =
        g_strdup_printf(RUN_VARIABLE "=%010d%010d", settings->segment, FIRST_PROGRAM);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)own);
    if (launch->is_entered)
        g_strv_builder_add(builder, program);
    g_strv_builder_add_many(builder, preload, run, NULL);
    launch->controlled = g_strv_builder_end(builder);
    if (launch->target->setup || launch->target->check)
        launch->detoured = with_detour(launch);
}

static int open_input(const struct target *target)
{
    if (!target->input && !target->input_pending)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* With input pending, one byte shows whether the target reads any. */
    gsize size = 1;
    const void *data = target->input ? g_bytes_get_data(target->input, &size) : "\n";
    const int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && pwrite(fd, data, size, 0) != (ssize_t)size) {
        close(fd);
        return -1;
    }
    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
    return fd;
}

static bool open_streams(struct launch *launch, GError **error)
{
    launch->input = open_input(launch->target);
    launch->output = memfd_create("output", MFD_CLOEXEC);
    launch->command_output = memfd_create("command-output", MFD_CLOEXEC);
    struct stat output;
    if (!launch->target->own_streams && fstat(launch->output, &output) == 0)
        launch->shared->settings.output_inode = output.st_ino;
    if (launch->target->check || launch->target->fail_on_output)
        launch->overflow = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        launch->streams[fd] = launch->target->own_streams ? fd
                              : fd == STDIN_FILENO        ? launch->input
                                                          : launch->output;
    if (launch->input < 0 || launch->command_output < 0 || fcntl(launch->output, F_SETFL, O_APPEND))
        return fail(error, "cannot make the target's standard streams (%s); check 'ulimit -a'",
                    g_strerror(errno));
    return true;
}

struct launch *launch_new(const struct target *target, GError **error)
{
    struct launch *launch = g_new0(struct launch, 1);
    *launch = (struct launch){
        .target = target, .input = -1, .output = -1, .command_output = -1, .overflow = -1};
    launch->links = g_ptr_array_new_with_free_func(g_free);
    launch->failures = g_array_new(false, false, sizeof(struct failure));
    name_folder(launch);
    if (!find_program(launch, error) || !attach_segment(launch, error) ||
        !write_settings(launch, error) || !open_streams(launch, error)) {
        launch_free(launch);
        return NULL;
    }
    make_environments(launch);
    return launch;
}

void launch_free(struct launch *launch)
{
    g_ptr_array_unref(launch->links);
    if (launch->shared)
        shmdt(launch->shared);
    close(launch->input);
    close(launch->output);
    close(launch->command_output);
    close(launch->overflow);
    g_array_unref(launch->failures);
    g_free(launch->program);
    g_free(launch->executed);
    g_free(launch->folder);
    g_free(launch->tmpdir);
    g_strfreev(launch->environment);
    g_strfreev(launch->controlled);
    g_strfreev(launch->detoured);
    g_free(launch);
}
