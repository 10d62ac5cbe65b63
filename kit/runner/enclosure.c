#include "enclosure.h"

#include "base/scratch.h"
#include "guard/judge.h"
#include "guard/paths.h"
#include "inherited.h"
#include "isolation.h"
#include "supervisor.h"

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

int enclosure_renew(struct enclosure *enclosure)
{
    const struct launch *launch = enclosure->launch;
    const uint32_t guards = enclosure->confinement->guards;
    launch->shared->isolation.generation++;
    const int error = has_view(guards)     ? enter_view(enclosure)
                      : has_copies(guards) ? enter_copies(enclosure)
                                           : 0;
    if (error || !guards)
        return error;
    /* Root's processes may become another user, who would have had /tmp. */
    if (confinement_has_own_files(enclosure->confinement) && geteuid() == 0) {
        chmod(launch->folder, S_IRWXU | S_IXGRP | S_IXOTH);
        chmod(launch->tmpdir, S_ISVTX | ACCESSPERMS);
    }
    inherited_replace(enclosure->confinement->inherited, launch->shared);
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
    if (guards && !has_view(guards) && !shared->isolation.supervised) {
        if (role != ROLE_TARGET) {
            judge_stop(shared, has_copies(guards) ? NEED_UNSEEN_CALLS : NEED_FILES,
                       role == ROLE_SETUP ? "--setup" : "--check", 0);
            return 0;
        }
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
