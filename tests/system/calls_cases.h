/* Runs the cases of a target that is built on tests/targets/cases.h. */
#ifndef JOSTLE_TEST_CALLS_CASES_H
#define JOSTLE_TEST_CALLS_CASES_H

#include "support/support.h"

#include <string.h>

static inline GStrv cases_of(const char *target, const char *kind)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(RUN(target_path(target))->out, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, kind))
            g_strv_builder_add(names, strchr(*line, ' ') + 1);
    GStrv found = g_strv_builder_end(names);
    cr_assert(found[0], "%s has no %s case", target, kind);
    return found;
}

/* It passes, under control throughout, and one seed gives one search. */
static inline void assert_case_passes(const char *target, const char *name)
{
    const char *summaries[2];
    for (size_t i = 0; i < 2; i++) {
        const struct outcome *outcome =
            assert_passes("--runs", "30", "--", target_path(target), name);
        cr_assert(!strstr(outcome->err, "real time"), "%s", outcome->description);
        /* Whether a snapshot is tried goes by the real clock, and it patches ahead of need.
         * Its copies may restart in place. */
        g_autoptr(GRegex) timed =
            g_regex_new("^jostle:   (snapshot|in machine code|\\d+ instructions? had no room|"
                        "\\d+ runs? restarted).*\n",
                        G_REGEX_MULTILINE, 0, NULL);
        g_autofree char *rest =
            g_regex_replace_literal(timed, strstr(outcome->err, "exercised"), -1, 0, "", 0, NULL);
        summaries[i] = formatted("%s", rest);
    }
    cr_assert_str_eq(summaries[0], summaries[1], "%s: %s%s", name, summaries[0], summaries[1]);
}

static inline void assert_real_cases_pass(const char *target)
{
    g_auto(GStrv) names = cases_of(target, "real");
    for (char **name = names; *name; name++) {
        assert_status(RUN(target_path(target), *name), 0);
        assert_case_passes(target, *name);
    }
}

static inline void assert_virtual_cases_pass(const char *target)
{
    g_auto(GStrv) names = cases_of(target, "virtual");
    for (char **name = names; *name; name++)
        assert_case_passes(target, *name);
}

static inline void assert_case_fails(const char *target, const char *name, const char *kind)
{
    assert_replays(finding_of(assert_found(kind, "--runs", "300", "--", target_path(target), name)),
                   10);
}

#endif
