/* What a search has exercised: for its summary, and to refuse a pass that tested nothing. Not
 * safe to share between threads. */
#ifndef JOSTLE_COVERAGE_H
#define JOSTLE_COVERAGE_H

#include "search.h"

struct coverage;

struct coverage *coverage_new(const struct target *target);
void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, const struct run_result *result);

/* After one run: whether every symbol that an injector's option names was found. */
bool coverage_check_symbols(const struct coverage *coverage, const struct run_result *result,
                            GError **error);

/* Whether each injector that was asked for had a chance, and each marked goal was reached. */
bool coverage_check(const struct coverage *coverage, GError **error);

void coverage_print(const struct coverage *coverage, const struct search_summary *summary);

#endif
