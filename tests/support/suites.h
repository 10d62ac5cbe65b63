/* One small suite, written for any test runner, and what jostle must say of it.
 *
 * Of its 30 tests, t07 has a race, t13 assumes timing, t21 always fails, t10 and t20 have correct
 * threads, and the rest have one thread. Each calls a function of that name and expects 2. */
#ifndef JOSTLE_TEST_SUITES_H
#define JOSTLE_TEST_SUITES_H

#include "support.h"

enum { SUITE_TESTS = 30 };

/* The functions plain, racy, locked, late and broken. In C, -DFIXED mends the race. */
extern const char suite_in_c[], suite_in_python[], suite_in_ruby[], suite_in_rust[];

/* Writes `head`, then `test` for each with its name for NAME and its function for FUNCTION, then
 * `tail`. */
void write_suite(const char *path, const char *head, const char *test, const char *tail);

/* `jostle suite --json --jobs 1 --seed 1 --time 0 --runs 120 ARGUMENTS` */
const struct outcome *suite_with(const char *const *arguments);
#define SUITE(...) suite_with(WORDS(__VA_ARGS__))

/* The result's entry for the test of this name, which it must have; and a text in that, or "". */
json_t *suite_entry(const struct outcome *outcome, const char *name);
const char *entry_text(const json_t *entry, const char *key);

/* The names in the result, with a space between. */
const char *suite_names(const struct outcome *outcome);

/* The three are named and told apart, no other is, and the race replays. `name` is how the runner
 * spells a test, with NAME in it. */
void assert_suite_judged(const struct outcome *outcome, const char *name);

#endif
