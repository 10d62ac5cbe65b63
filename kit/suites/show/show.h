/* A finished suite, rendered. For the main thread. The caller frees each `char *`. */
#ifndef JOSTLE_SUITE_SHOW_H
#define JOSTLE_SUITE_SHOW_H

#include "suites/model.h"

/* The stories of the first failures, the table and the summary, on standard error. */
void suite_print(const struct suite *suite);

/* The result object. The caller owns it. */
json_t *suite_json(const struct suite *suite);

bool suite_write_junit(const struct suite *suite, const char *path, GError **error);

/* Writes the suite's page in the folder for findings, with a page for each finding beside it.
 * Returns its path. */
char *suite_write_page(const struct suite *suite, GError **error);

/* The words that they share. */

/* One word: a diagnosis, or "inconclusive", "passed" or "skipped". */
const char *test_result_word(const struct test *test);

/* The binary that a test is in, if its name does not say and the suite has several; else NULL. */
const char *test_origin(const struct suite *suite, const struct test *test);

/* Such as "3 failed, 297 passed (250 with nothing to reorder), in 5120 runs and 20.0 s". */
char *suite_summary(const struct suite *suite);

/* The test's failure at `index`, or NULL past the last. */
const struct test_failure *test_failure_at(const struct test *test, guint index);

#endif
