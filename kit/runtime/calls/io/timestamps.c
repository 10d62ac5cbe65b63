#include "timestamps.h"

#include "protocol/arch/kernel.h"
#include "runtime/core/clock.h"

/* More than the largest receive buffers hold. A packet that has waited through more sends than this
 * gets the time of the oldest that is kept. */
enum { KEPT_SENDS = 1 << 18 };

struct send {
    uint64_t real; /* just after it */
    uint64_t shown;
};

struct sends {
    bool wanted;
    uint64_t count;
};

static RUN_TABLE(struct send, ring, KEPT_SENDS);
static RUN_STATE(struct sends, sends);

void timestamps_expect(void)
{
    sends->wanted = true;
}

void timestamps_note_send(void)
{
    if (!sends->wanted)
        return;
    struct timespec real = {0};
    KERNEL(SYS_clock_gettime, CLOCK_REALTIME, &real);
    ring[sends->count++ % KEPT_SENDS] =
        (struct send){from_timespec(&real), clock_read(CLOCK_REALTIME)};
}

/* That of the first send to end after `real`. With none, the kernel stamped it on receipt. */
static uint64_t translate(uint64_t real)
{
    uint64_t low = sends->count - least(sends->count, KEPT_SENDS), high = sends->count;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (ring[middle % KEPT_SENDS].real < real)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sends->count ? ring[low % KEPT_SENDS].shown : clock_read(CLOCK_REALTIME);
}

void timestamps_edit(void *time, bool is_timespec)
{
    const uint64_t real = is_timespec ? from_timespec(time) : from_timeval(time);
    timestamps_expect();
    if (real && is_timespec)
        *(struct timespec *)time = to_timespec(translate(real));
    else if (real)
        *(struct timeval *)time = to_timeval(translate(real));
}
