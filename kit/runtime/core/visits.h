/* The run's table of visits: how often each thread has reached each site.
 *
 * A run may start any number of threads. When the tables of threads or visits are full, the entries
 * of threads that ended long ago are used again: so long ago that no event in the log is theirs. A
 * thread at which an intervention fired is never forgotten. For the thread that has the turn. */
#ifndef JOSTLE_VISITS_H
#define JOSTLE_VISITS_H

#include "state.h"

/* Counts an arrival at a site; the visit's `count` is then the occurrence. The pointer is good for
 * as long as the thread lives. */
struct visit *visit_count(struct thread *self, site_key site, uint32_t operation);

/* The same without counting. */
struct visit *visit_find(struct thread *self, site_key site, uint32_t operation);

/* An intervention has fired at this visit. */
void visit_keep(const struct visit *visit);

/* Empties the table. */
void visits_start_again(void);

/* Before thread_new. */
void visits_make_room_for_thread(void);

#endif
