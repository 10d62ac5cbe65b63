/* One job's runners. It keeps a script's loaded process from test to test, and a binary's for as
 * long as it stays with one test. For that job's thread. */
#ifndef JOSTLE_WORKBENCH_H
#define JOSTLE_WORKBENCH_H

#include "model.h"

struct workbench {
    struct suite *suite;
    unsigned job;
    /* Isolated runs cost more, so only tests that need isolation get the second. */
    struct station {
        const void *user; /* the program or test that it serves, or NULL for none again */
        struct target *target;
        struct runner *runner;
    } stations[2];
    struct runner *latest;
};

/* Ends its processes. It can be used again. */
void workbench_clear(struct workbench *bench);

/* Whether the program's tests are chosen by a request to its driver, and share a loaded process. */
bool program_has_driver(const struct program *program);

/* Runs `command`, or else asks the program's driver, for the list of tests. Returns the output. */
char *workbench_list(struct workbench *bench, struct program *program, GStrv command, bool *passed,
                     GError **error);

/* What the driver replied in the latest run. The caller frees it. */
char *workbench_reply(const struct workbench *bench);

/* These return a runner that holds until the next call: one whose runs go through these tests of
 * one program and report on each, or one whose runs are test->target. */
struct runner *workbench_for_screening(struct workbench *bench, const GPtrArray *tests,
                                       GError **error);
struct runner *workbench_for_search(struct workbench *bench, const struct test *test,
                                    GError **error);

/* After some runs: whether they turned out to need isolation. */
bool workbench_note_isolation(struct workbench *bench);

/* What the program has said of its tests in the runner's latest run: its driver's reply, or else
 * its output. The caller owns it. */
GBytes *workbench_report(const struct program *program, const struct runner *runner);

#endif
