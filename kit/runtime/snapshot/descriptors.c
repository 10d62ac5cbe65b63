/* A template keeps no descriptor of the target's, or a pipe would never close. The keeper makes
 * them all anew for each run, and this puts them at their numbers. */
#include "template.h"

#include "protocol/batch.h"
#include "runtime/base/text.h"
#include "runtime/calls/io/descriptor.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static const char *list_descriptors(void)
{
    const uint32_t size = descriptor_table_size();
    for (uint32_t fd = 0; fd < size; fd++) {
        const long flags = KERNEL(SYS_fcntl, fd, F_GETFD);
        if (flags < 0)
            continue;
        if (TEMPLATE->descriptor_count == MAX_FROZEN_DESCRIPTORS)
            return "it has too many descriptors";
        TEMPLATE->descriptors[TEMPLATE->descriptor_count++] =
            (struct frozen_descriptor){(int32_t)fd, flags & FD_CLOEXEC};
        if (KERNEL(SYS_fcntl, fd, F_GETOWN) == TEMPLATE->process->pid)
            TEMPLATE->owned[TEMPLATE->owned_count++] = (int)fd;
    }
    return NULL;
}

/* It lies above all of the target's descriptors. */
bool descriptors_open_channel(void)
{
    const struct snapshot_state *snapshot = &shared->snapshot;
    const size_t count = TEMPLATE->descriptor_count;
    const long socket = KERNEL(SYS_socket, AF_UNIX, SOCK_SEQPACKET, 0);
    TEMPLATE->channel = (int)KERNEL(SYS_fcntl, socket, F_DUPFD,
                                    count ? TEMPLATE->descriptors[count - 1].fd + 1 : 0);
    KERNEL(SYS_close, socket);
    return KERNEL(SYS_connect, TEMPLATE->channel, &snapshot->keeper, snapshot->keeper_size) == 0;
}

const char *descriptors_hand_over(void)
{
    const char *obstacle = list_descriptors();
    if (obstacle)
        return obstacle;
    struct frozen_batch batch = {.order = ORDER_TAKE};
    int files[BATCH_DESCRIPTORS];
    bool sent = descriptors_open_channel();
    for (size_t i = 0; sent && i < TEMPLATE->descriptor_count; i++) {
        files[batch.count] = TEMPLATE->descriptors[i].fd;
        batch.descriptors[batch.count++] = TEMPLATE->descriptors[i];
        if (batch.count == BATCH_DESCRIPTORS || i + 1 == TEMPLATE->descriptor_count) {
            sent = batch_send(TEMPLATE->channel, &batch, files);
            batch.count = 0;
        }
    }
    return sent && batch_send_order(TEMPLATE->channel, ORDER_CLOSE)
               ? NULL
               : "its descriptors cannot be passed to the keeper";
}

void descriptors_close(void)
{
    for (size_t i = 0; i < TEMPLATE->descriptor_count; i++)
        KERNEL(SYS_close, TEMPLATE->descriptors[i].fd);
    TEMPLATE->descriptor_count = 0;
}

/* With nothing else open, they arrive as 0, 1, 2 and so on. */
void descriptors_receive(const struct frozen_batch *batch, const int *files)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        if ((size_t)files[i] != TEMPLATE->descriptor_count || files[i] == MAX_FROZEN_DESCRIPTORS)
            template_fail("its descriptors cannot be put back");
        TEMPLATE->descriptors[TEMPLATE->descriptor_count++] = batch->descriptors[i];
    }
}

/* Each moves up, if at all, so the last goes first. */
void descriptors_place(void)
{
    for (int at = (int)TEMPLATE->descriptor_count; at-- > 0;) {
        const struct frozen_descriptor *wanted = &TEMPLATE->descriptors[at];
        if (wanted->fd != at) {
            KERNEL(SYS_dup3, at, wanted->fd, wanted->closes_on_exec ? O_CLOEXEC : 0);
            KERNEL(SYS_close, at);
        } else if (!wanted->closes_on_exec) {
            KERNEL(SYS_fcntl, at, F_SETFD, 0);
        }
    }
}

static bool add_watches(bool with_events)
{
    const struct snapshot_state *snapshot = &shared->snapshot;
    for (uint32_t i = 0; i < snapshot->watch_count; i++) {
        const struct frozen_watch *watch = &snapshot->watches[i];
        if (watch->process != this_process || watch->has_event != with_events)
            continue;
        struct epoll_event event = {watch->events, {.u64 = watch->data}};
        if (KERNEL(SYS_epoll_ctl, watch->set, EPOLL_CTL_ADD, watch->fd, &event) != 0)
            return false;
        /* Adding it reports an edge that the target has already been told of. */
        if (!with_events && (watch->events & EPOLLET))
            KERNEL(SYS_epoll_wait, watch->set, &event, 1, 0);
    }
    return true;
}

const char *descriptors_renew(void)
{
    const struct snapshot_state *snapshot = &shared->snapshot;
    for (size_t i = 0; i < TEMPLATE->owned_count; i++)
        KERNEL(SYS_fcntl, TEMPLATE->owned[i], F_SETOWN, TEMPLATE->process->copy);
    for (uint32_t i = 0; i < snapshot->lock_count; i++) {
        const struct frozen_lock *lock = &snapshot->locks[i];
        const struct flock request = {
            .l_type = (short)lock->type, .l_start = lock->start, .l_len = lock->length};
        if (lock->process == this_process && KERNEL(SYS_fcntl, lock->fd, F_SETLK, &request) != 0)
            return "its locks on files cannot be taken again";
    }
    return add_watches(false) && add_watches(true) ? NULL : "its epoll sets cannot be made again";
}
