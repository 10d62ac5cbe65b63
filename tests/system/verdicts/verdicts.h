/* What the tests of verdicts share. */
#ifndef JOSTLE_TEST_VERDICTS_H
#define JOSTLE_TEST_VERDICTS_H

#include "support/support.h"

#define ENDING(name) "--", target_path("verdicts/endings"), name
#define LOOP(...) "--", target_path("verdicts/loops"), __VA_ARGS__
#define SCRIPT(text) "--", "sh", "-c", text

static inline const struct outcome *require_doubt(const struct outcome *outcome, const char *part)
{
    assert_status(outcome, 125);
    cr_assert_str_eq(result_string(outcome, "verdict"), "inconclusive", "%s", outcome->description);
    assert_contains(result_string(outcome, "message"), part);
    return outcome;
}

#endif
