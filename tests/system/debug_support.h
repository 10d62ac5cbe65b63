/* What the tests of debug, bundle and rr share. */
#ifndef JOSTLE_TEST_DEBUG_SUPPORT_H
#define JOSTLE_TEST_DEBUG_SUPPORT_H

#include "support/support.h"

#define FINALIZER "finalizer:hook=fiber_scheduler_block,call=fiber_run_finalizers"

/* The finding of a copy of the ledger, "./ledger", run with the given arguments. */
#define LEDGER_FINDING(...)                                              \
    (assert_status(RUN("cp", target_path("debug_ledger"), "ledger"), 0), \
     finding_of(assert_found("signal", "--runs", "300", "--", "./ledger", ##__VA_ARGS__)))

/* "debug_ledger.c:LINE", for the line of the ledger that has `code`. */
static inline const char *ledger_line(const char *code)
{
    const char *text = read_text(source_path("tests/targets/debug_ledger.c"));
    const char *found = strstr(text, code);
    cr_assert_not_null(found, "%s", code);
    unsigned line = 1;
    for (; text < found; text++)
        line += *text == '\n';
    return formatted("debug_ledger.c:%u", line);
}

/* What follows `part` in `text`, which must have it. */
static inline const char *after(const char *text, const char *part)
{
    assert_contains(text, part);
    return strstr(text, part) + strlen(part);
}

static inline const struct outcome *succeeded(const struct outcome *outcome)
{
    assert_status(outcome, 0);
    return outcome;
}

static inline void unpack_bundle(const char *bundle, const char *folder)
{
    succeeded(RUN("mkdir", folder));
    succeeded(RUN("tar", "-xzf", bundle, "-C", folder, "--strip-components=1"));
}

static inline void skip_without_rr(void)
{
    const char *line = after(JOSTLE("doctor")->out, "\nrr ");
    if (!g_str_has_prefix(line + strspn(line, " "), "ok"))
        cr_skip_test("skipped: no rr works here");
}

#endif
