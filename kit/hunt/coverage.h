/* What a search has exercised: for its summary, and to refuse a pass that tested nothing. Not
 * safe to share between threads. */
#ifndef JOSTLE_COVERAGE_H
#define JOSTLE_COVERAGE_H

#include "search/search.h"

struct coverage;

struct coverage *coverage_new(const struct target *target);
void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, const struct run_result *result);

/* Takes only the notes, of a run that is not part of the search. */
void coverage_add_notes(struct coverage *coverage, const struct run_result *result);

/* The kinds of generated code, as CODE_OF_ bits, that several threads may have run with no points.
 * A run with `finds_generated_code` shows whether they do. */
uint32_t coverage_code_without_points(const struct coverage *coverage);

/* After one run: whether every symbol that an injector's option names was found. */
bool coverage_check_symbols(const struct coverage *coverage, const struct run_result *result,
                            GError **error);

/* Whether each injector that was asked for had a chance, and each marked goal was reached. */
bool coverage_check(const struct coverage *coverage, GError **error);

/* Whether any run offered a choice: two threads that could go on, or a fault. */
bool coverage_had_choice(const struct coverage *coverage);

/* Whether more runs could only repeat those made: none had a choice or depended on the outside. */
bool coverage_is_complete(const struct coverage *coverage);

/* The first reason why these runs show nothing, or NULL. The text is the coverage's. */
const char *coverage_doubt(const struct coverage *coverage);

void coverage_print(const struct coverage *coverage, const struct search_summary *summary);

/* A bit for each injector that had a chance to fire. */
uint32_t coverage_chances(const struct coverage *coverage);

#endif
