/* For the tests of tests/targets/languages, whose guilty lines end with a comment that names them.
 */
#ifndef JOSTLE_TEST_LANGUAGES_H
#define JOSTLE_TEST_LANGUAGES_H

#include "support/support.h"

static inline const char *report_of(const char *finding)
{
    return JOSTLE("report", finding)->out;
}

static inline void assert_cites(const char *finding, const char *file, const char *mark)
{
    const char *text = read_text(source_path(formatted("tests/targets/languages/%s", file)));
    const char *end = strstr(text, formatted("// %s\n", mark));
    cr_assert_not_null(end);
    unsigned line = 1;
    for (; text < end; text++)
        line += *text == '\n';
    assert_contains(report_of(finding), formatted("at %s:%u", file, line));
}

#endif
