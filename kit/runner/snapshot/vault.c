#include "vault.h"

#include "open_files.h"
#include "protocol/batch.h"
#include "segment_image.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A template answers at once, unless something has stopped it. */
enum { ANSWER_SECONDS = 10 };

#define LOST "one of its stopped processes has gone"

struct vault {
    struct shared *shared;
    struct rlimit descriptors; /* the limit that the target is to inherit */
    int listener;
    struct open_files *files;
    struct trees *trees;
    struct segment_image *image; /* NULL until it has been filled */
    size_t count;
    struct frozen_process processes[MAX_FROZEN_PROCESSES];
    int channels[MAX_FROZEN_PROCESSES];
};

static bool check(struct vault *vault, const char *obstacle)
{
    struct snapshot_state *snapshot = &vault->shared->snapshot;
    if (obstacle && !snapshot->obstacle[0])
        g_strlcpy(snapshot->obstacle, obstacle, sizeof snapshot->obstacle);
    return !obstacle;
}

struct vault *vault_new(struct shared *shared)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    struct vault *vault = g_new0(struct vault, 1);
    vault->shared = shared;
    vault->files = open_files_new(snapshot);
    vault->trees = trees_new();
    getrlimit(RLIMIT_NOFILE, &vault->descriptors);
    segment_image_prepare(shared);
    snapshot->id_count = snapshot->file_count = 0;
    /* With no name given, the kernel chooses an abstract one. */
    vault->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    snapshot->keeper = (struct sockaddr_un){AF_UNIX, ""};
    snapshot->keeper_size = sizeof snapshot->keeper;
    if (bind(vault->listener, (struct sockaddr *)&snapshot->keeper, sizeof(sa_family_t)) == 0 &&
        listen(vault->listener, MAX_FROZEN_PROCESSES) == 0)
        getsockname(vault->listener, (struct sockaddr *)&snapshot->keeper, &snapshot->keeper_size);
    return vault;
}

void vault_free(struct vault *vault)
{
    for (size_t i = 0; i < vault->count; i++)
        close(vault->channels[i]);
    close(vault->listener);
    open_files_free(vault->files);
    trees_free(vault->trees);
    g_clear_pointer(&vault->image, segment_image_free);
    setrlimit(RLIMIT_NOFILE, &vault->descriptors);
    g_free(vault);
}

/* The connection that this process has made, or -1. Anyone else who has made one is turned away. */
static int accept_from(const struct vault *vault, pid_t pid)
{
    const struct timeval patience = {ANSWER_SECONDS, 0};
    for (int channel; (channel = accept4(vault->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct ucred caller = {0};
        getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller});
        if (caller.pid != pid) {
            close(channel);
            continue;
        }
        setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        return channel;
    }
    return -1;
}

/* They have connected in the order of the list. */
static const char *accept_template(struct vault *vault, const struct frozen_process *process)
{
    const int channel = accept_from(vault, process->pid);
    if (channel < 0)
        return LOST;
    vault->channels[vault->count] = channel;
    vault->processes[vault->count] = *process;
    return open_files_receive(vault->files, &vault->processes[vault->count++], channel);
}

static bool has_own_copy(const struct vault *vault, size_t index)
{
    return vault->processes[index].parent != vault->shared->control.keeper;
}

static const char *give_order(const struct vault *vault, enum frozen_order order)
{
    struct frozen_batch answer;
    int files[BATCH_DESCRIPTORS];
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < vault->count; i++)
            if ((order == ORDER_CLOSE || has_own_copy(vault, i)) &&
                !(pass == 0 ? batch_send_order(vault->channels[i], order)
                            : batch_receive(vault->channels[i], &answer, files)))
                return LOST;
    return NULL;
}

/* A segment lasts while a template has it attached, and its contents are put back with the rest of
 * the shared memory. */
static const char *check_ipc(const struct ipc_objects *ipc)
{
    for (uint32_t i = 0; i < MIN(ipc->count, MAX_IPC_OBJECTS); i++)
        if (ipc->objects[i].call != SYS_shmget)
            return "it has made a set of semaphores or a message queue";
    return NULL;
}

bool vault_fill(struct vault *vault, const char *(*add_trees)(struct trees *trees, void *data),
                void *data)
{
    struct shared *shared = vault->shared;
    const struct snapshot_state *snapshot = &shared->snapshot;
    const rlim_t most = vault->descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    for (uint32_t i = 0; i < MIN(snapshot->process_count, MAX_FROZEN_PROCESSES); i++)
        if (!check(vault, accept_template(vault, &snapshot->processes[i])))
            return false;
    if (!check(vault, check_ipc(&shared->ipc)) || !check(vault, open_files_save(vault->files)) ||
        !check(vault, give_order(vault, ORDER_CLOSE)) ||
        !check(vault, add_trees(vault->trees, data)))
        return false;
    open_files_let_go(vault->files);
    vault->image = segment_image_new(shared);
    return check(vault, vault->image ? NULL : "it has overwritten jostle's shared memory");
}

static int by_new_inode(const void *one, const void *other)
{
    const uint64_t left = ((const struct renewed_file *)one)->now.inode;
    const uint64_t right = ((const struct renewed_file *)other)->now.inode;
    return (left > right) - (left < right);
}

static bool order_run(struct vault *vault, size_t index, int channel)
{
    return open_files_send(vault->files, &vault->processes[index], channel) &&
           batch_send_order(channel, ORDER_RUN);
}

/* A copy that is to run again in place takes the order that its template would. */
static bool order_runs(struct vault *vault)
{
    const struct control *control = &vault->shared->control;
    if (control->rested == REST_OVER) {
        const int channel = accept_from(vault, control->root);
        const bool is_sent = order_run(vault, 0, channel);
        close(channel);
        return is_sent;
    }
    for (size_t i = 0; i < vault->count; i++)
        if (!order_run(vault, i, vault->channels[i]))
            return false;
    return true;
}

bool vault_resume(struct vault *vault)
{
    struct snapshot_state *snapshot = &vault->shared->snapshot;
    snapshot->answers = snapshot->id_count = snapshot->file_count = 0;
    memcpy(snapshot->processes, vault->processes, vault->count * sizeof vault->processes[0]);
    if (!check(vault, trees_put_back(vault->trees, snapshot)) ||
        !check(vault, open_files_renew(vault->files)))
        return false;
    qsort(snapshot->files, snapshot->file_count, sizeof snapshot->files[0], by_new_inode);
    segment_image_put_back(vault->image, vault->shared);
    if (!order_runs(vault))
        return check(vault, LOST);
    open_files_let_go(vault->files);
    __atomic_add_fetch(&snapshot->answers, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &snapshot->answers, FUTEX_WAKE, INT_MAX);
    return true;
}

bool vault_end_run(struct vault *vault)
{
    return check(vault, give_order(vault, ORDER_END));
}

bool vault_holds(const struct vault *vault, pid_t pid)
{
    for (size_t i = 0; vault && vault->image && i < vault->count; i++)
        if (vault->processes[i].pid == pid)
            return true;
    return false;
}
