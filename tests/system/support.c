/* The helpers that every other test relies on. */
#include "support/support.h"

#include <signal.h>

Test(support, keeps_status_and_both_streams)
{
    const struct outcome *outcome = INVOKE(.argv = WORDS("sh", "-c", "cat; echo $NAME >&2; exit 3"),
                                           .input = "{\"runs\": 7}", .env = WORDS("NAME=a=b"));
    assert_status(outcome, 3);
    cr_assert_eq(result_integer(outcome, "runs"), 7);
    cr_assert_str_eq(outcome->err, "a=b\n");
}

Test(support, ends_a_command_that_overstays)
{
    assert_status(INVOKE(.argv = WORDS("sleep", "100"), .seconds = 1), 128 + SIGALRM);
}

Test(support, gives_an_unprivileged_command_the_scratch_folder)
{
    assert_status(INVOKE(.argv = WORDS("sh", "-c", "id -u > who"), .unprivileged = true), 0);
    cr_assert_str_neq(read_text("who"), "0\n");
}
