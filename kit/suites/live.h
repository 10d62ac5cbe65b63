/* What a suite shows while it runs: a line of progress on a terminal, and each failure at once. */
#ifndef JOSTLE_LIVE_H
#define JOSTLE_LIVE_H

#include "agenda.h"

struct live;

struct live *live_start(const struct suite *suite, struct agenda *agenda);
void live_stop(struct live *live);

/* Any thread may call it. */
void live_announce(struct live *live, const struct test *test, const struct test_failure *failure);

#endif
