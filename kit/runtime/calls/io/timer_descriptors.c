#include "timer_descriptors.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/folder.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/timerfd.h>

enum {
    MAX_HOLDINGS = 1 << 18,
    /* The seconds of the real interval: 68 years, and a value that no program would choose. */
    MARK = 0x7f6a6f73
};

struct holding {
    uint32_t process;
    int fd;
    uint32_t timer;
};

struct holdings {
    uint32_t count;
    bool any; /* the run has made a timerfd */
};

static RUN_TABLE(struct holding, all, MAX_HOLDINGS);
static RUN_STATE(struct holdings, holdings);

static void add(uint32_t process, int fd, struct timer *timer)
{
    if (holdings->count == MAX_HOLDINGS)
        run_abandon("the target has more than %d timer descriptors; give it less work",
                    MAX_HOLDINGS);
    all[holdings->count++] = (struct holding){process, fd, timer_index(timer)};
    timer->holders++;
}

static void drop(struct holding *holding)
{
    struct timer *timer = timer_at(holding->timer);
    *holding = all[--holdings->count];
    if (--timer->holders == 0 && !timer->sent)
        timer_discard(timer);
}

static void set_real(const struct timer *timer, int fd, long nanoseconds)
{
    const struct itimerspec setting = {{MARK, timer_index(timer)}, {0, nanoseconds}};
    KERNEL(SYS_timerfd_settime, fd, 0, &setting, NULL);
}

void timer_descriptors_reset(struct timer *timer, int fd)
{
    timer->owed = timer->unread = 0;
    set_real(timer, fd, 0);
}

struct timer *timer_descriptors_create(int fd)
{
    struct timer *timer = timer_new(TIMER_DESCRIPTOR, 0);
    holdings->any = true;
    add(this_process, fd, timer);
    timer_descriptors_reset(timer, fd);
    return timer;
}

struct timer *timer_of_descriptor(int fd)
{
    struct itimerspec setting = {0};
    if (!holdings->any || KERNEL(SYS_timerfd_gettime, fd, &setting) != 0 ||
        setting.it_interval.tv_sec != MARK)
        return NULL;
    struct timer *timer = timer_at((uint32_t)setting.it_interval.tv_nsec);
    return timer && timer->kind == TIMER_DESCRIPTOR ? timer : NULL;
}

void timer_descriptors_pay(void)
{
    for (const struct holding *holding = all; holding < all + holdings->count; holding++) {
        struct timer *timer = timer_at(holding->timer);
        if (!timer->owed || holding->process != this_process ||
            timer_of_descriptor(holding->fd) != timer)
            continue;
        if (!timer->unread) {
            set_real(timer, holding->fd, 1);
            struct pollfd expiry = {.fd = holding->fd, .events = POLLIN};
            while (KERNEL(SYS_poll, &expiry, 1, -1) == -EINTR)
                continue;
        }
        timer->unread += timer->owed;
        timer->owed = 0;
    }
}

void timer_descriptors_read(int fd, const struct iovec *buffers)
{
    struct timer *timer = timer_of_descriptor(fd);
    if (!timer)
        return;
    const uint64_t count = timer->unread + timer->owed;
    timer->unread = timer->owed = 0;
    for (size_t done = 0; done < sizeof count; buffers++) {
        const size_t size = least(buffers->iov_len, sizeof count - done);
        memcpy(buffers->iov_base, (const char *)&count + done, size);
        done += size;
    }
}

void timer_descriptors_arrived(int fd)
{
    struct timer *timer = timer_of_descriptor(fd);
    if (timer)
        add(this_process, fd, timer);
}

void timer_descriptors_sent(int fd)
{
    struct timer *timer = timer_of_descriptor(fd);
    if (timer)
        timer->sent = true;
}

static void drop_range(uint32_t process, unsigned first, unsigned last)
{
    for (uint32_t i = holdings->count; i-- > 0;)
        if (all[i].process == process && (unsigned)all[i].fd >= first &&
            (unsigned)all[i].fd <= last)
            drop(&all[i]);
}

void timer_descriptors_close(unsigned first, unsigned last)
{
    drop_range(this_process, first, last);
}

void timer_descriptors_discard(uint32_t process)
{
    drop_range(process, 0, UINT32_MAX);
}

void timer_descriptors_forked(uint32_t child)
{
    for (uint32_t i = holdings->count; i-- > 0;)
        if (all[i].process == this_process)
            add(child, all[i].fd, timer_at(all[i].timer));
}

static const char *add_open_descriptor(const char *name, long folder)
{
    (void)folder;
    timer_descriptors_arrived((int)text_number(&name, 10));
    return NULL;
}

/* The old entries go last, so that a timer that stays is never without a holder. */
void timer_descriptors_after_exec(void)
{
    if (!holdings->any)
        return;
    const uint32_t old = holdings->count;
    folder_each("/proc/thread-self/fd", add_open_descriptor);
    for (uint32_t i = old; i-- > 0;)
        if (all[i].process == this_process)
            drop(&all[i]);
}
