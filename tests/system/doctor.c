#include "debug_support.h"

Test(doctor, finds_what_the_tests_themselves_need)
{
    const char *out = succeeded(JOSTLE("doctor"))->out;
    for (const char *const *name = WORDS("control", "ASan", "ptrace", "gdb", "bundles"); *name;
         name++)
        assert_contains(out, formatted("%-10s ok", *name));
    assert_lacks(SHELL("ls tmp")->out, "jostle");
}

Test(doctor, gives_a_remedy_for_each_missing_tool)
{
    const char *out = succeeded(INVOKE(.argv = WORDS(built_path("bin/jostle"), "doctor"),
                                       .env = WORDS("PATH=/nonexistent", "CC")))
                          ->out;
    assert_contains(out, "gdb        no   gdb is not on PATH; install gdb");
    assert_contains(out, "rr         no   rr is not on PATH; install rr");
    assert_contains(after(out, "TSan       no "), "install gcc");
}

Test(doctor, fails_when_nothing_can_be_tested)
{
    succeeded(RUN("cp", "-r", built_path("bin"), "."));
    const struct outcome *doctor =
        INVOKE(.argv = WORDS("bin/jostle", "doctor"), .env = WORDS("PATH=/nonexistent"));
    assert_status(doctor, 125);
    assert_contains(doctor->out, "control    no");
    assert_contains(doctor->out, "bundles    no");
    assert_refused(JOSTLE("doctor", "now"), "no arguments");
}
