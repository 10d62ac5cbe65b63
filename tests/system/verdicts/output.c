/* Checks see all that the target wrote. */
#include "verdicts.h"

Test(output, opening_the_stream_again_erases_nothing)
{
    assert_found("check", "--fail-on-output", "ERROR",
                 SCRIPT("echo ERROR; echo all is well >/dev/stderr"));
}

Test(output, a_check_reads_the_middle_of_more_than_memory_keeps)
{
    assert_passes(
        "--runs", "1", "--check", "tail -c +1000001 | head -c 4 | grep -q mark",
        SCRIPT(
            "head -c 1000000 /dev/zero; echo mark; dd if=/dev/zero bs=1M count=300 status=none"));
}

Test(output, a_pattern_that_gives_up_is_no_pass)
{
    assert_refused(SEARCH("--fail-on-output", "^(a+)+$",
                          SCRIPT("echo aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab")),
                   "simplify the pattern");
}
