/* Small programs see under jostle what they see on Linux; see docs/differential.md. */
#include "support/support.h"

#define TESTER(...) RUN(built_path("tests/differential/tester"), "--jostle", __VA_ARGS__)

Test(differential, programs_that_once_differed_agree)
{
    const struct outcome *outcome =
        SHELL(formatted("'%s' --jostle '%s' '%s'/*.txt", built_path("tests/differential/tester"),
                        built_path("bin/jostle"), source_path("tests/differential/found")));
    assert_status(outcome, 0);
    assert_contains(outcome->out, "\n# 0 differ\n");
}

Test(differential, new_programs_agree)
{
    const struct outcome *outcome = TESTER(built_path("bin/jostle"), "--programs", "500");
    assert_status(outcome, 0);
    assert_contains(outcome->out, "# 500 programs took");
}

/* With no room for queued signals, sigqueue fails. */
Test(differential, a_difference_is_found_and_shrunk)
{
    const char *wrong = write_text("wrong", "#!/bin/bash\nulimit -i 0\nexec jostle \"$@\"\n");
    const char *program = write_text("program", "program A B\n"
                                                "A write pipe.out 1\n"
                                                "A sigqueue A queued\n"
                                                "B sigpending\n");
    const struct outcome *outcome = TESTER(wrong, program);
    assert_status(outcome, 1);
    assert_contains(outcome->out, "program AB\nA sigqueue A queued ");
    assert_contains(outcome->out, "# jostle: A gets EAGAIN\n\n");
}

Test(differential, a_hang_that_is_not_reported_is_a_difference)
{
    const char *wrong = write_text("wrong", "#!/bin/sh\njostle \"$@\" | sed s/deadlock/timeout/\n");
    const struct outcome *outcome =
        TESTER(wrong, "--no-shrink", write_text("program", "program AB\nA read pipe.in 8\nhang\n"));
    assert_status(outcome, 1);
    assert_contains(outcome->out, "jostle does not report the deadlock");
}

Test(differential, a_bad_program_is_refused)
{
    const struct outcome *outcome =
        TESTER(built_path("bin/jostle"), write_text("program", "program AB\nA read pipe.out 8\n"));
    assert_status(outcome, 2);
    assert_contains(outcome->err, "program:2: 'A read pipe.out 8'");
}
