/* What every suite gets, whatever its runner. A program takes the name of its test as an argument.
 */
#include "support/suites.h"

#define EACH "--list", "cat names", "--each", "exec ./tests \"$1\""

static void build(const char *flags)
{
    write_suite("tests.c",
                formatted("#include <string.h>\n%sint main(int argc, char **argv) {\n", suite_in_c),
                "    if (!strcmp(argv[1], \"NAME\")) return FUNCTION() != 2;", "}\n");
    write_suite("names", "", "NAME\r", "");
    assert_status(SHELL(formatted("cc -g %s tests.c -o tests -pthread", flags)), 0);
}

Test(suite_options, reports_each_test)
{
    build("");
    const struct outcome *outcome = SUITE("--junit", "reports/junit.xml", EACH);
    assert_suite_judged(outcome, "NAME");
    assert_contains(outcome->err, "3 failed, 27 passed (25 with nothing to reorder)");
    cr_assert_lt(strstr(outcome->err, "\n  race "), strstr(outcome->err, "\n  passed "));
    cr_assert_str_eq(
        SHELL("xmllint --xpath 'concat(count(//testcase), \" \", count(//failure), \" \", "
              "//testcase[failure]/@name)' reports/junit.xml")
            ->out,
        "30 3 t07\n");
    const char *finding = entry_text(suite_entry(outcome, "t07"), "finding");
    assert_contains(read_text("jostle-out/suite.html"),
                    formatted("href=\"%s.html\"", strchr(finding, '/') + 1));
    assert_contains(read_text(formatted("%s.html", finding)), "total = total + 1");
}

Test(suite_options, chooses_tests_by_name_and_by_shard)
{
    build("");
    cr_assert_str_eq(suite_names(SUITE("--only", "0[0-4]", "--skip", "2$", EACH)),
                     "t00 t01 t03 t04");
    cr_assert_str_eq(suite_names(SUITE("--only", "0[0-4]", "--shard", "1/2", EACH)), "t00 t02 t04");
    assert_status(SHELL("sort -r names -o names"), 0);
    const struct outcome *second = SUITE("--only", "0[0-4]", "--shard", "2/2", EACH);
    assert_status(second, 0);
    cr_assert_str_eq(suite_names(second), "t03 t01");
    assert_refused(SUITE("--only", "nothing", EACH), "leave none of the 30 tests");
    assert_refused(SUITE("--only", "(", EACH), "--only needs a valid regular expression");
    assert_refused(SUITE("--list", "cat names"), "go together");
    assert_refused(SUITE("--junit", ".", EACH), "--junit");
    assert_refused(SUITE("--", "./tests", "t00"), "no test runner that jostle knows");
    assert_refused(SUITE("--only", "t00", "--inject", "signal:signal=USR1", EACH), "signal");
}

Test(suite_options, saved_findings_go_to_their_own_tests)
{
    build("");
    const struct outcome *found = SUITE("--only", "t07", "--out", "saved", EACH);
    assert_status(found, 1);
    const struct outcome *again =
        SUITE("--only", "t07|t10", "--runs", "1", "--regressions", "saved", EACH);
    cr_assert_str_eq(entry_text(suite_entry(again, "t07"), "verdict"), "failed");
    cr_assert_str_eq(entry_text(suite_entry(again, "t10"), "verdict"), "passed");
    /* Both exit with 1 in silence, which is one cause. */
    const struct outcome *past = SUITE("--only", "t07|t21", "--ignore", "saved", EACH);
    cr_assert_str_eq(entry_text(suite_entry(past, "t07"), "verdict"), "passed");
    cr_assert_str_eq(entry_text(suite_entry(past, "t21"), "verdict"), "failed");
    build("-DFIXED");
    assert_status(SUITE("--only", "t07", "--regressions", "saved", EACH), 0);
    assert_status(SHELL("echo t00 > names"), 0);
    assert_contains(SUITE("--regressions", "saved", EACH)->err, "has no test named t07");
}

Test(suite_options, a_test_that_the_time_does_not_reach_is_inconclusive)
{
    const struct outcome *outcome = SUITE("--time", "1ms", "--junit", "junit.xml", "--list",
                                          "sleep 0.01; echo '<a&b>'", "--each", "true");
    assert_status(outcome, 125);
    cr_assert_str_eq(result_string(outcome, "verdict"), "inconclusive");
    assert_contains(entry_text(suite_entry(outcome, "<a&b>"), "message"), "raise --time");
    assert_contains(SHELL("xmllint --xpath 'string(//testcase[skipped]/@name)' junit.xml")->out,
                    "<a&b>");
}

Test(suite_options, a_failed_listing_is_shown_line_by_line)
{
    const struct outcome *outcome = JOSTLE("suite", "--", "sh", "-c", "echo one; echo two; exit 1");
    assert_status(outcome, 125);
    assert_contains(outcome->err, "jostle:   one\njostle:   two\n");
}
