/* Gives many tests their undisturbed run in one process, which ends at the first thread or process
 * that any of them starts. The tests that passed before that have nothing to reorder, and are
 * finished at about the cost of a plain run. */
#ifndef JOSTLE_SCREEN_H
#define JOSTLE_SCREEN_H

#include "workbench.h"

/* Whether a test that passes with one thread needs no more runs under these options. */
bool screening_applies(const struct program *program);

/* `tests` are of one program. Each comes back `finished`; or `screened`, to be searched alone; or
 * neither, to be screened again, perhaps now `isolated` or with more `patience`. */
void screen_tests(struct workbench *bench, const GPtrArray *tests, uint64_t patience);

#endif
