/* The seccomp filter of a run. It picks out the calls that the judge (kit/guard) must see and that
 * the runtime has not made: those of a child that runs freely, of --setup, of a second copy of
 * libc. */
#ifndef JOSTLE_CALL_FILTER_H
#define JOSTLE_CALL_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* A jump in a filter reaches no further. */
enum { MAX_FILTER_LENGTH = 255 };

struct call_filter {
    unsigned short length;
    struct sock_filter code[MAX_FILTER_LENGTH];
};

/* For a run with these guards. If `supervised`, the calls wait for the keeper's answer. If not,
 * those that could change a real file or reach a forbidden server fail. */
void call_filter_make(struct call_filter *filter, uint32_t guards, bool supervised);

#endif
