/* Chooses the instructions of one method that become sites, and puts the hooks around them. */
#ifndef JOSTLE_POINTS_H
#define JOSTLE_POINTS_H

#include "method.h"
#include "rewrite.h"

/* The class that is being rewritten. */
struct subject {
    struct pool pool;
    enum rewriting rewriting;
    uint32_t index; /* of the class itself, in the pool */
    const char *name;
    struct reader fields; /* from their count on */
    struct reader bootstraps;
    /* In the pool, once they are needed. */
    uint32_t hook_class;
    uint32_t hooks[3];
    bool has_too_many_sites;
};

struct points_wanted {
    bool accesses;
    bool only_foreign; /* of those, only the ones to other classes' fields and what they hold */
    bool own_monitor;  /* it is synchronized, and is to take the monitor by instructions */
    bool test_start;   /* it is the test that `jostle suite` has chosen */
};

/* Returns whether it has put in any. */
bool points_insert(struct subject *subject, struct method *method, struct points_wanted wanted);

#endif
