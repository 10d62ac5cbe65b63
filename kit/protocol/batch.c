#include "batch.h"

#include "arch/kernel.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

struct letter {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(BATCH_DESCRIPTORS * sizeof(int))];
    struct iovec text;
    struct msghdr message;
};

static struct cmsghdr *start_letter(struct letter *letter, const struct frozen_batch *batch,
                                    size_t count)
{
    memset(letter, 0, sizeof *letter);
    letter->text = (struct iovec){(void *)batch, offsetof(struct frozen_batch, descriptors) +
                                                     count * sizeof batch->descriptors[0]};
    letter->message.msg_iov = &letter->text;
    letter->message.msg_iovlen = 1;
    letter->message.msg_control = letter->control;
    letter->message.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0;
    return (struct cmsghdr *)(void *)letter->control;
}

bool batch_send(int channel, const struct frozen_batch *batch, const int *files)
{
    struct letter letter;
    struct cmsghdr *header = start_letter(&letter, batch, batch->count);
    *header = (struct cmsghdr){CMSG_LEN(batch->count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    if (batch->count)
        memcpy(CMSG_DATA(header), files, batch->count * sizeof(int));
    return KERNEL(SYS_sendmsg, channel, &letter.message, MSG_NOSIGNAL) > 0;
}

bool batch_send_order(int channel, enum frozen_order order)
{
    const uint32_t header[] = {order, 0};
    return KERNEL(SYS_sendto, channel, header, sizeof header, MSG_NOSIGNAL) > 0;
}

bool batch_receive(int channel, struct frozen_batch *batch, int files[BATCH_DESCRIPTORS])
{
    struct letter letter;
    const struct cmsghdr *header = start_letter(&letter, batch, BATCH_DESCRIPTORS);
    long size = -EINTR;
    while (size == -EINTR)
        size = KERNEL(SYS_recvmsg, channel, &letter.message, MSG_CMSG_CLOEXEC);
    const size_t count = header->cmsg_len ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(files, CMSG_DATA(header), count * sizeof(int));
    if (size > 0 && batch->count == count)
        return true;
    for (size_t i = 0; i < count; i++)
        KERNEL(SYS_close, files[i]);
    return false;
}
