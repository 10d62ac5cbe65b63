/* Searches every test of a suite, each alone, within one budget.
 *
 *     list the tests --> screen them in batches --> search those with threads, in turns --> report
 *     (framework.h)      (screen.h)                 (agenda.h, turn.h)                     (show/)
 */
#ifndef JOSTLE_SUITE_H
#define JOSTLE_SUITE_H

#include "model.h"

/* NULL if the tests could not be listed. After an interrupt it returns what it has. */
struct suite *suite_search(const struct suite_settings *settings, GError **error);

/* False if an option asked for something, such as an injector, that no test gave a chance. */
bool suite_check_tested(const struct suite *suite, GError **error);

#endif
