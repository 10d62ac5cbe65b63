#include "support/suites.h"

Test(suite_page, filters_sorts_and_links_in_a_browser)
{
    write_text("names", "pass_a\npass_b\nfailed<img src=x onerror=alert(1)>\nother\n");
    assert_status(SUITE("--list", "cat names", "--each", "case $1 in fail*) exit 3; esac"), 1);
    const char *log = browse("suite.html", "light");
    assert_contains(log, "foreign elements: 0\nname is text: true\n"
                         "first: failed pass_a pass_b other\n"
                         "filtered: pass_a pass_b, showing 2 of 4\n"
                         "sorted: pass_b pass_a other\n"
                         "linked: Exit status 3");
}
