/* Clocks and sleeps. */
#ifndef JOSTLE_CALLS_TIME_H
#define JOSTLE_CALLS_TIME_H

/* Redirects libc's clock_gettime, which would otherwise read the real clock in the vDSO. */
void time_start(void);

#endif
