/* A schedule names points by their places and counts, so it only replays in a run that has the same
 * points. A release that changes them starts a new edition. A search uses the latest, and a replay
 * that of its finding. */
#ifndef JOSTLE_EDITION_H
#define JOSTLE_EDITION_H

/* The first edition with each change. That of 0.1.0 is 0. */
enum edition {
    SINCE_SKIPPED_WAITS = 1,  /* waiting takes shortcuts */
    SINCE_VIRTUAL_CYCLES = 1, /* rdtsc reads the virtual clock */

    /* Some blocked transfers are made by stand-ins, and large copies and crowds of new threads take
     * time. */
    SINCE_REAL_TRANSFERS = 2,
    SINCE_ACTIONS = 2, /* adapters report their language's actions, and waits for the clock leap */
    SINCE_ENTERED_CHILDREN = 2, /* static and musl children are controlled */

    /* Spins that recur and a lone thread's locks have fewer points, and a hold outlasts a spin that
     * runs out. */
    SINCE_MORE_THINNING = 3,
    SINCE_GO_LIBRARY = 3,   /* Go's maps and unguarded types have points */
    SINCE_MORE_ACTIONS = 3, /* so have Node's plain accesses and Java's static initializers */

    SINCE_PORTABLE_SPINS = 4, /* what counts as a spin does not depend on how jostle was compiled */
    SINCE_FEWER_LOOKS = 4,    /* a change is not shown at once to waits that it cannot concern */
    SINCE_LESS_TRACING = 4,   /* scripts are followed less where no choice will be made */
    SINCE_TIED_STALLS = 4,    /* a stall or a delay can end together with a deadline */
    SINCE_PATIENT_HOLDS = 4,  /* a hold outlasts the end of another thread's time slice */

    LATEST_EDITION = 4
};

#endif
