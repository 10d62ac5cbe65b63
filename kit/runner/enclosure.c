#include "enclosure.h"

#include "base/scratch.h"
#include "guard/judge.h"
#include "guard/paths.h"
#include "inherited.h"
#include "isolation.h"
#include "snapshot/trees.h"
#include "supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

void enclosure_start(struct enclosure *enclosure, const struct launch *launch,
                     const struct confinement *confinement)
{
    *enclosure = (struct enclosure){launch, confinement, .listeners = {-1, -1, -1}};
    struct isolation_state *state = &launch->shared->isolation;
    state->keeper = getpid();
    path_set(state->folder, launch->folder);
    path_join(state->copies, launch->folder, "root");
    fence_make(&enclosure->fence, launch, confinement);
}

static int enter_view(const struct enclosure *enclosure)
{
    const struct launch *launch = enclosure->launch;
    clock_gettime(CLOCK_REALTIME_COARSE, &launch->shared->isolation.started);
    return isolator_enter(enclosure->confinement->isolator,
                          launch->host ? launch->host->folder : NULL,
                          enclosure->confinement->private_network);
}

static void copy_now(struct shared *shared, const char *path)
{
    struct judge *judge = judge_take(shared, 0);
    struct destination *found = judge->destinations;
    walk(&judge->walker, AT_FDCWD, path, false, found);
    if (found->exists && walk_and_copy(&judge->walker, WALK_COPIES_ALL, found) == 0)
        copies_complete(&judge->walker.copier, found->actual, false);
    judge_give_back(judge);
}

static int enter_copies(const struct enclosure *enclosure)
{
    const struct confinement *confinement = enclosure->confinement;
    struct shared *shared = enclosure->launch->shared;
    static const char *const parts[] = {"root", SPARE_NAMES};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        char path[PATH_MAX];
        path_join(path, enclosure->launch->folder, parts[i]);
        empty_folder(path);
        rmdir(path);
    }
    int error = confinement->private_network ? isolator_enter_network(confinement->isolator) : 0;
    if (!error)
        error = (int)-copies_start(shared);
    for (guint i = 0; !error && i < confinement->prepared->len; i++)
        copy_now(shared, confinement->prepared->pdata[i]);
    return error;
}

/* Root's processes may become another user, who would have had /tmp. */
static void open_to_other_users(const struct enclosure *enclosure)
{
    if (confinement_has_own_files(enclosure->confinement) && geteuid() == 0) {
        chmod(enclosure->launch->folder, S_IRWXU | S_IXGRP | S_IXOTH);
        chmod(enclosure->launch->tmpdir, S_ISVTX | ACCESSPERMS);
    }
}

static int renew_files(const struct enclosure *enclosure)
{
    struct isolation_state *state = &enclosure->launch->shared->isolation;
    const uint32_t guards = enclosure->confinement->guards;
    state->generation++;
    state->changes = state->changes_before_fork = 0;
    return has_view(guards)     ? enter_view(enclosure)
           : has_copies(guards) ? enter_copies(enclosure)
                                : 0;
}

int enclosure_renew(struct enclosure *enclosure)
{
    struct shared *shared = enclosure->launch->shared;
    shared->isolation.warm_folder[0] = '\0';
    const int error = renew_files(enclosure);
    if (error || !enclosure->confinement->guards)
        return error;
    open_to_other_users(enclosure);
    inherited_replace(enclosure->confinement->inherited, shared);
    return 0;
}

/* Only the target lacks variables. */
static uint32_t guards_for(const struct enclosure *enclosure, enum role role)
{
    return enclosure->confinement->guards & ~(uint32_t)(role == ROLE_TARGET ? 0 : NEED_SERVER);
}

static int enter_folder(struct shared *shared, const char *folder)
{
    long args[6] = {(long)folder};
    struct judge *judge = judge_take(shared, 0);
    const long result = judge_files(judge, SYS_chdir, args) == RULING_ANSWER
                            ? judge->answer
                            : KERNEL(SYS_chdir, args[0]);
    judge_give_back(judge);
    return (int)-result;
}

/* The loader looks in the working folder before the runtime has started. */
static void complete_working_folder(struct shared *shared)
{
    struct judge *judge = judge_take(shared, 0);
    judge_files(judge, SYS_getdents64, (long[6]){AT_FDCWD});
    judge_give_back(judge);
}

/* Whether a process has one of the copies open or mapped. True if there is no telling. */
static bool holds_copies(pid_t pid, const char *copies)
{
    char path[PATH_MAX];
    g_autofree char *maps = NULL;
    g_snprintf(path, sizeof path, "/proc/%d/maps", pid);
    if (!g_file_get_contents(path, &maps, NULL, NULL) || strstr(maps, copies))
        return true;
    g_snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    bool holds = !folder;
    for (const struct dirent *entry; !holds && (entry = readdir(folder));)
        holds = path_read_link(dirfd(folder), entry->d_name, path) > 0 && path_within(path, copies);
    if (folder)
        closedir(folder);
    return holds;
}

/* Notes where the warm process is, unless it would notice the copies being made anew. */
static bool can_lose_copies(struct isolation_state *state, pid_t warm)
{
    char link[32];
    g_snprintf(link, sizeof link, "/proc/%d/cwd", warm);
    return state->warm_folder[0] ||
           (!state->changes_before_fork && !holds_copies(warm, state->copies) &&
            path_read_link(AT_FDCWD, link, state->warm_folder) > 0);
}

bool enclosure_restore(struct enclosure *enclosure, pid_t warm)
{
    const struct launch *launch = enclosure->launch;
    struct isolation_state *state = &launch->shared->isolation;
    if (!has_copies(enclosure->confinement->guards))
        return true;
    open_to_other_users(enclosure);
    /* A test runner may have opened a log as it loaded. Any other target inherited the file. */
    if (state->changes == state->changes_before_fork)
        return !state->changes || target_has_driver(launch->target);
    if (!can_lose_copies(state, warm) || renew_files(enclosure) != 0 ||
        enter_folder(launch->shared, state->warm_folder) != 0)
        return false;
    if (!state->supervised)
        complete_working_folder(launch->shared);
    return true;
}

const char *enclosure_add_trees(struct trees *trees, void *enclosure)
{
    const struct enclosure *own = enclosure;
    if (own->confinement->fifos->len)
        return "it writes to a FIFO or a device outside";
    return has_view(own->confinement->guards)
               ? isolator_add_trees(own->confinement->isolator, trees)
               : trees_add(trees, own->launch->folder, -1, -1);
}

/* As execvp does, it takes a file of no known format for a shell script. */
static int execute(const char *program, char *const *argv, char *const *environment)
{
    const long result = KERNEL(SYS_execve, program, argv, environment);
    if (result != -ENOEXEC)
        return (int)-result;
    const size_t count = g_strv_length((GStrv)argv);
    const char *words[count + 2];
    words[0] = "/bin/sh";
    words[1] = program;
    memcpy(words + 2, argv + 1, count * sizeof *argv);
    return (int)-KERNEL(SYS_execve, words[0], words, environment);
}

int enclosure_execute(const struct enclosure *enclosure, enum role role, const char *program,
                      char *const *argv, char *const *environment)
{
    const struct launch *launch = enclosure->launch;
    struct shared *shared = launch->shared;
    const uint32_t guards = guards_for(enclosure, role);
    const int error = enter_folder(shared, launch->target->directory);
    if (error)
        return error;
    /* A recorder has a filter and files of its own, and repeats a run that has been inside. */
    const bool is_recorder = role == ROLE_TARGET && launch->host && !launch->host->is_attended;
    if (is_recorder) {
        shared->isolation.supervised = !has_copies(guards);
        execvpe(program, argv, environment);
        return errno;
    }
    char actual[PATH_MAX];
    program = judge_actual_path(shared, program, actual);
    shared->isolation.supervised = guards && fence_enter(&enclosure->fence, guards);
    if (guards && !shared->isolation.supervised) {
        if (role != ROLE_TARGET || shared->plan.uncontrolled) {
            judge_stop(shared, NEED_UNSEEN_CALLS,
                       role == ROLE_SETUP   ? "--setup"
                       : role == ROLE_CHECK ? "--check"
                                            : program,
                       0);
            return 0;
        }
        if (!has_view(guards))
            complete_working_folder(shared);
    }
    return execute(program, argv, environment);
}

void enclosure_adopt(struct enclosure *enclosure, enum role role)
{
    close(enclosure->listeners[role]);
    enclosure->listeners[role] = fence_take_listener(&enclosure->fence);
}

bool enclosure_serve(struct enclosure *enclosure, int other)
{
    struct pollfd waits[ROLES + 1] = {[ROLES] = {other, POLLIN, 0}};
    for (size_t role = 0; role < ROLES; role++)
        waits[role] = (struct pollfd){enclosure->listeners[role], POLLIN, 0};
    poll(waits, ROLES + 1, -1);
    for (enum role role = 0; role < ROLES; role++) {
        if (waits[role].revents & POLLIN) {
            supervise(waits[role].fd, enclosure->launch->shared, guards_for(enclosure, role));
        } else if (waits[role].revents) { /* its processes have all gone */
            close(waits[role].fd);
            enclosure->listeners[role] = -1;
        }
    }
    return waits[ROLES].revents;
}
