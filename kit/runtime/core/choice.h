/* Choices and the record of a run. Every decision goes through `choose`. For the turn's holder. */
#ifndef JOSTLE_CHOICE_H
#define JOSTLE_CHOICE_H

#include "visits.h"

/* Whether the plan has an intervention at this site, for any thread. */
bool choice_is_planned_at(site_key site);

/* What the plan or the picker wants at the visit's latest occurrence; false for the default. */
bool choose(const struct visit *visit, struct fired *choice);

/* Adds a choice that took effect to the schedule, and returns its index there. */
uint32_t choice_record(const struct fired *choice);

/* A value below `alternatives`; 0 by default. */
uint32_t choose_value(struct thread *self, site_key site, uint32_t operation,
                      uint32_t alternatives);

void event_log(struct thread *self, const struct visit *visit, uint64_t object, uint64_t extent);

bool place_matches(const struct place *place, const struct visit *visit);

/* Empties the record of a run that has made no choice so far, and starts making them. */
void choice_start_again(void);

/* Whether the calling thread's choices are being made: false before a "start searching here" mark,
 * and in a thread that is spared. */
bool choice_is_searching(void);
void choice_set_searching(bool searching);

#endif
