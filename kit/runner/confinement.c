#include "confinement.h"

#include "base/message.h"
#include "base/quote.h"
#include "guard/judge.h"
#include "guard/known_files.h"
#include "guard/paths.h"
#include "inherited.h"
#include "isolation.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_rwlock_t real_world = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct confinement confinement_start(const struct target *target)
{
    if (target->isolation == ISOLATION_NEVER)
        return (struct confinement){0};
    /* Clients from outside could not reach a private loopback. */
    const uint32_t guards = NEED_FILES | NEED_QUEUES | NEED_SIGNAL |
                            (target->clients ? 0 : NEED_LOOPBACK | NEED_ALONE) |
                            (target->isolation == ISOLATION_OR_ERROR ? NEED_SERVER : 0);
    return (struct confinement){.guards = guards,
                                .inherited = inherited_new(),
                                .fifos = g_ptr_array_new_with_free_func(g_free),
                                .prepared = g_ptr_array_new_with_free_func(g_free),
                                .one_at_a_time = target->clients,
                                .has_commands = target->setup || target->check};
}

void confinement_clear(struct confinement *confinement)
{
    g_clear_pointer(&confinement->isolator, isolator_free);
    g_clear_pointer(&confinement->inherited, inherited_free);
    g_clear_pointer(&confinement->fifos, g_ptr_array_unref);
    g_clear_pointer(&confinement->prepared, g_ptr_array_unref);
    g_clear_pointer(&confinement->why_no_view, g_free);
}

bool confinement_has_own_files(const struct confinement *confinement)
{
    return has_view(confinement->guards) || has_copies(confinement->guards);
}

bool confinement_was_too_small(struct confinement *confinement, const struct launch *launch)
{
    struct shared *shared = launch->shared;
    if (!confinement->guards || shared->control.magic != SHARED_MAGIC)
        return false;
    if (inherited_decoy_was_used(confinement->inherited))
        judge_stop(shared, NEED_FILES, "/", 0);
    if (shared->isolation.need)
        shared->totals.ending = ENDING_ISOLATE;
    return shared->isolation.need;
}

static void note_served_ports(uint8_t *ports, const char *table, unsigned serving_state)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(table, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        unsigned port = 0, state = 0;
        if (sscanf(*line, "%*d: %*[0-9A-F]:%4x %*s %2x", &port, &state) == 2 &&
            state == serving_state)
            ports[port / 8] |= (uint8_t)(1U << port % 8);
    }
}

static void note_outside_servers(uint8_t *ports)
{
    enum { UDP_UNCONNECTED = 0x07, TCP_LISTENING = 0x0a };
    note_served_ports(ports, "/proc/net/tcp", TCP_LISTENING);
    note_served_ports(ports, "/proc/net/tcp6", TCP_LISTENING);
    note_served_ports(ports, "/proc/net/udp", UDP_UNCONNECTED);
    note_served_ports(ports, "/proc/net/udp6", UDP_UNCONNECTED);
}

static bool refuse_server(GError **error)
{
    return fail(error, "the run tried to reach a server or something else outside, which one that "
                       "lacks some of its variables must not");
}

static bool run_alone(struct confinement *confinement, const char *reason, GError **error)
{
    static gint said;
    if (confinement->guards & NEED_SERVER)
        return refuse_server(error);
    confinement->one_at_a_time = true;
    confinement->guards &= ~(uint32_t)NEED_ALONE;
    if (g_atomic_int_compare_and_exchange(&said, false, true))
        say("using one job, because %s", reason);
    return true;
}

/* Returns whether there is one. */
static bool make_isolator(struct confinement *confinement, const struct launch *launch,
                          const char *path)
{
    static char *known_problem; /* trying takes a process, and a look at many folders */
    if (confinement->isolator || confinement->why_no_view)
        return confinement->isolator;
    if ((confinement->why_no_view = g_strdup(g_atomic_pointer_get(&known_problem))))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *temporary = g_path_get_dirname(launch->folder);
    g_strv_builder_add_many(builder, *path == '/' ? path : "/", temporary, NULL);
    inherited_list_written(confinement->inherited, builder);
    g_auto(GStrv) written = g_strv_builder_end(builder);
    g_autoptr(GError) problem = NULL;
    confinement->isolator =
        isolator_new(launch->target->directory, (const char *const *)written, &problem);
    if (problem) {
        confinement->why_no_view = g_strdup(problem->message);
        if (g_atomic_pointer_compare_and_exchange(&known_problem, NULL, problem->message))
            problem->message = NULL;
    }
    return confinement->isolator;
}

static void add_copied_folder(GString *list, const char *folder, const char *suffix)
{
    g_autofree char *real = folder && *folder ? realpath(folder, NULL) : NULL;
    if (real && list->len + strlen(real) + sizeof "/." < MAX_COPIED_FOLDERS_BYTES)
        g_string_append_printf(list, "%s%s%c", g_str_equal(real, "/") && *suffix ? "" : real,
                               suffix, '\0');
}

/* Where a test is expected to write: its own folder, the temporary ones, and where tools keep their
 * caches and locks. */
static void list_copied_folders(const struct confinement *confinement, const struct launch *launch)
{
    GStrv environment = launch->target->environment;
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, launch->target->directory, "/tmp", "/dev/shm", g_get_tmp_dir(),
                            NULL);
    inherited_list_written(confinement->inherited, builder);
    g_auto(GStrv) folders = g_strv_builder_end(builder);
    for (char **folder = folders; *folder; folder++)
        add_copied_folder(list, *folder, "");
    add_copied_folder(list, g_get_home_dir(), "/.");
    add_copied_folder(list, g_environ_getenv(environment, "HOME"), "/.");
    for (char **entry = environment; *entry; entry++) {
        const char *value = strstr(*entry, "_HOME=/");
        if (value)
            add_copied_folder(list, strchr(value, '/'), "");
    }
    memcpy(launch->shared->isolation.copied_folders, list->str, list->len + 1);
}

static void use_copies(struct confinement *confinement, const struct launch *launch)
{
    /* A view took changes anywhere, so what replaces one must too. */
    launch->shared->isolation.copies_anything = confinement->isolator != NULL;
    confinement->guards &= ~(uint32_t)(NEED_FILES | NEED_COPIES);
    confinement->guards |= NEED_EARLY_COPY;
    list_copied_folders(confinement, launch);
}

static void use_view(struct confinement *confinement)
{
    confinement->has_view_to_try = false;
    confinement->guards &= ~(uint32_t)(NEED_FILES | NEED_EARLY_COPY);
    confinement->guards |= NEED_COPIES;
}

static void give_own_files(struct confinement *confinement, const struct launch *launch,
                           const char *path)
{
    if (confinement_has_own_files(confinement))
        return;
    confinement->has_view_to_try = make_isolator(confinement, launch, path);
    /* A test runner takes long to load, which a run in a view must do again. */
    if (confinement->has_view_to_try && !target_has_driver(launch->target))
        use_view(confinement);
    else
        use_copies(confinement, launch);
}

void confinement_prefer_copies(struct confinement *confinement, const struct launch *launch)
{
    if (!confinement->guards)
        return;
    confinement->has_view_to_try = make_isolator(confinement, launch, "/");
    use_copies(confinement, launch);
}

static bool give_own_ports(struct confinement *confinement, const struct launch *launch,
                           GError **error)
{
    confinement->guards &= ~(uint32_t)NEED_LOOPBACK;
    if (!make_isolator(confinement, launch, "/")) {
        g_autofree char *reason =
            g_strdup_printf("the target takes a fixed port, which must be the real one: %s",
                            confinement->why_no_view);
        return run_alone(confinement, reason, error);
    }
    give_own_files(confinement, launch, "/");
    confinement->private_network = true;
    confinement->guards |= NEED_NETWORK;
    note_outside_servers(launch->shared->isolation.outside_ports);
    return true;
}

static bool allow_fifo(struct confinement *confinement, const struct launch *launch,
                       const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !known_file_add(launch->shared, FILE_IS_ALLOWED, &status))
        return fail(error,
                    "the target writes to %s, a FIFO or device that jostle cannot keep track "
                    "of; give --no-isolate to let it",
                    path);
    g_ptr_array_add(confinement->fifos, g_strdup(path));
    return run_alone(confinement, "the target writes to a FIFO or a device outside", error);
}

/* A server's workers often lack the right to copy what they may change. Returns whether it helps.
 */
static bool prepare_copy(struct confinement *confinement, const struct launch *launch,
                         const char *path)
{
    enum { MOST_PREPARED = 64 }; /* each costs a run */
    if (launch->shared->isolation.detail != EACCES || geteuid() != 0 || *path != '/')
        return false;
    g_autofree char *real = g_strdup(path);
    real[judge_disguise_path(launch->shared, real, strlen(real))] = '\0';
    if (!g_file_test(real, G_FILE_TEST_EXISTS))
        real[path_name_offset(real)] = '\0';
    if (confinement->prepared->len == MOST_PREPARED ||
        g_ptr_array_find_with_equal_func(confinement->prepared, real, g_str_equal, NULL))
        return false;
    g_ptr_array_add(confinement->prepared, g_steal_pointer(&real));
    return true;
}

static bool refuse_change(const struct confinement *confinement, const char *path, int cause,
                          GError **error)
{
    if (cause)
        return fail(
            error,
            "the run was stopped, since it needs its own copy of %s and cannot have one (%s); "
            "set TMPDIR to another folder, or give --no-isolate to let it change real files",
            path, g_strerror(cause));
    return fail(error,
                "the target was about to change %s, so it was stopped: %s, and so a run has files "
                "of its own only in its working folder, in /tmp and in tools' caches; allow "
                "namespaces, start jostle in a folder above that file, or give --no-isolate to let "
                "it change real files",
                path, confinement->why_no_view);
}

static bool refuse_signal(int pid, GError **error)
{
    g_autofree char *victim =
        pid < 0 ? g_strdup("every process") : g_strdup_printf("process %d", pid);
    return fail(error,
                "the target was about to signal %s, outside its run, so it was stopped; start that "
                "process from the same command, or give --no-isolate to allow it",
                victim);
}

bool confinement_grow(struct confinement *confinement, const struct launch *launch, GError **error)
{
    const struct isolation_state *state = &launch->shared->isolation;
    g_autofree char *raw_path = g_strndup(state->path, sizeof state->path - 1);
    g_autofree char *path = printable_text(raw_path);
    if (state->need == NEED_UNSEEN_CALLS && !state->supervised)
        return fail(error,
                    "the run was stopped, since jostle cannot control %s, and this machine has no "
                    "seccomp listener (Linux 5.9) to show its calls; give --no-isolate to let it "
                    "change real files and signal any process",
                    path);
    if (confinement->has_view_to_try && (state->need & (NEED_REAL_FILE | NEED_UNSEEN_CALLS))) {
        use_view(confinement);
        return true;
    }
    switch (state->need) {
    case NEED_FILES:
        give_own_files(confinement, launch, raw_path);
        return true;
    case NEED_COPIES:
        use_copies(confinement, launch);
        return true;
    case NEED_EARLY_COPY: /* the guard has noted which */
        return true;
    case NEED_LOOPBACK:
        return give_own_ports(confinement, launch, error);
    case NEED_NETWORK:
        confinement->private_network = false;
        confinement->guards &= ~(uint32_t)NEED_NETWORK;
        return run_alone(confinement,
                         "the target takes a fixed port and also needs a server outside", error);
    case NEED_ALONE:
        return run_alone(confinement,
                         *path ? "the target locks a real file"
                               : "the target creates a System V object or a message queue by name",
                         error);
    case NEED_QUEUES:
        confinement->guards &= ~(uint32_t)NEED_QUEUES;
        return true;
    case NEED_FIFO:
        return allow_fifo(confinement, launch, raw_path, error);
    case NEED_SERVER:
        return refuse_server(error);
    case NEED_SIGNAL:
        return refuse_signal(state->detail, error);
    case NEED_SETTING:
        return fail(
            error,
            "the target was about to change %s, a setting of the kernel, so it was stopped; "
            "give --no-isolate to allow it",
            path);
    case NEED_REAL_FILE:
        return prepare_copy(confinement, launch, raw_path) ||
               refuse_change(confinement, path, state->detail, error);
    default:
        return fail(error,
                    "the run was stopped, since jostle cannot keep it from the real files with %s "
                    "(%s); give --no-isolate to let it change them",
                    path,
                    confinement->why_no_view ? confinement->why_no_view
                                             : "no overlay would do for this target");
    }
}

bool confinement_hides_owners(const struct confinement *confinement)
{
    return has_view(confinement->guards) && !confinement->private_network && geteuid() != 0;
}

void confinement_show_owners(struct confinement *confinement, const struct launch *launch,
                             bool shown)
{
    if (shown)
        use_copies(confinement, launch);
    else
        use_view(confinement);
}

/* A copy stands for a real file, which may be another user's. */
static bool find_real_status(struct shared *shared, const char *link, struct stat *status)
{
    if (stat(link, status) != 0)
        return false;
    const struct known_file *copy = known_file(shared, FILE_IS_COPY, status);
    g_autofree char *path = copy ? g_file_read_link(link, NULL) : NULL;
    if (!path)
        return true;
    path[judge_disguise_path(shared, path, strlen(path))] = '\0';
    struct stat real;
    if (lstat(path, &real) != 0 || real.st_ino != copy->real_inode)
        return !copy->has_other_owner;
    *status = real;
    return true;
}

void confinement_tell_owner(const struct launch *launch)
{
    struct owner_question *question = &launch->shared->isolation.question;
    if (__atomic_load_n(&question->state, __ATOMIC_ACQUIRE) != QUESTION_ASKED)
        return;
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", question->thread, question->fd);
    struct stat status = {0};
    question->is_known = find_real_status(launch->shared, link, &status);
    question->user = status.st_uid;
    question->group = status.st_gid;
    __atomic_store_n(&question->state, QUESTION_TAKEN, __ATOMIC_RELEASE);
    syscall(SYS_futex, &question->state, FUTEX_WAKE, INT_MAX);
}

void confinement_remove_ipc(const struct launch *launch)
{
    struct ipc_objects *ipc = &launch->shared->ipc;
    if (launch->target->isolation == ISOLATION_NEVER ||
        launch->shared->control.magic != SHARED_MAGIC)
        return;
    for (uint32_t i = 0; i < MIN(ipc->count, MAX_IPC_OBJECTS); i++) {
        const struct ipc_object *object = &ipc->objects[i];
        if (object->call == SYS_shmget)
            shmctl(object->id, IPC_RMID, NULL);
        else if (object->call == SYS_semget)
            semctl(object->id, 0, IPC_RMID);
        else if (object->call == SYS_msgget)
            msgctl(object->id, IPC_RMID, NULL);
        else if (object->call == SYS_mq_open)
            syscall(SYS_mq_unlink, object->name);
    }
    ipc->count = 0;
}

void confinement_lock(const struct confinement *confinement)
{
    /* Commands that change no file may be resetting a server, which must hold still for a run. */
    if (confinement->one_at_a_time ||
        (confinement->has_commands && !confinement_has_own_files(confinement)))
        pthread_rwlock_wrlock(&real_world);
    else if (confinement->has_commands)
        pthread_rwlock_rdlock(&real_world);
}

void confinement_unlock(const struct confinement *confinement)
{
    if (confinement->one_at_a_time || confinement->has_commands)
        pthread_rwlock_unlock(&real_world);
}
