#include "support/support.h"

#define RACE(...) "--", target_path("search/lazy_table"), __VA_ARGS__

Test(leaks, one_that_needs_a_schedule_is_found_with_its_allocation)
{
    const char *finding =
        finding_of(assert_found("leak", "--leaks", "--no-shrink", "--runs", "20", RACE("buggy")));
    assert_contains(read_text(formatted("%s/finding.json", finding)), "Direct leak of 4096 byte");
    assert_passes("--leaks", "--runs", "10", RACE("fixed"));
}

Test(leaks, are_no_failure_unless_asked_for)
{
    assert_passes("--runs", "10", RACE("buggy"));
}
