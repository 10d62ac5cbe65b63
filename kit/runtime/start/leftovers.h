/* What loading a test suite leaves in the kernel, which every forked run would share; see
 * loading.h. For the thread that has the turn. */
#ifndef JOSTLE_LEFTOVERS_H
#define JOSTLE_LEFTOVERS_H

/* As a program starts, before it can change its arguments. */
void leftovers_note_program(void);

/* Why runs cannot be forked from this process, as a clause; NULL if they can. */
const char *leftovers_find(void);

/* In a forked run: empties the files and event counters that the run before has written. */
void leftovers_renew(void);

#endif
