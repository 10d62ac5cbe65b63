/* Reversing a conflict whose two operations lie apart in time. A hold ends when all other threads
 * wait, so it cannot outlast a sleep; an injector's delay can. The caller serialises all calls. */
#ifndef JOSTLE_DELAYS_H
#define JOSTLE_DELAYS_H

#include "search/strategy.h"

/* Whether some injector can stop a thread for longer than this. */
bool delay_is_possible(const struct knowledge *knowledge, uint64_t nanoseconds);

/* Whether a hold or a delay at the meeting could change anything. */
bool meeting_can_be_reversed(const struct knowledge *knowledge, const struct meeting *meeting);

/* If the meeting has a lapse, delays the earlier thread until the later has come. The draft must
 * already repeat the run that showed the meeting. */
void draft_delay(struct draft *draft, struct knowledge *knowledge, const struct meeting *meeting);

/* The same, with a delay that is just long enough or as long as can be. */
void draft_delay_as(struct draft *draft, struct knowledge *knowledge, const struct meeting *meeting,
                    bool is_longest);

/* Whether a run had any. */
bool delays_happened(const struct knowledge *knowledge, const struct run_result *result);

#endif
