/* --leaks: LeakSanitizer's runtime, which the command preloads unless the program has its own,
 * checks each program at its exit. sanitizer.c sees its report. */
#ifndef JOSTLE_LEAKS_H
#define JOSTLE_LEAKS_H

/* Once in each program, before it runs and after the sanitizers' options are set. Ends the run if
 * its leaks could not be seen. */
void leaks_start(void);

#endif
