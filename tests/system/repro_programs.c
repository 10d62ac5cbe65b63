/* The reproducers on their own, without jostle. */
#include "support/support.h"

static const char *repro(const char *name)
{
    return built_path(formatted("repros/%s", name));
}

Test(repro_programs, the_fiber_pool_passes_unaided_and_removes_its_files)
{
    for (const char *const *variant = WORDS("buggy", "half-fixed", "fixed"); *variant; variant++)
        assert_status(RUN(repro("fiber-pool"), "--variant", *variant, "--workers", "2"), 0);
    cr_assert_str_empty(SHELL("ls -A \"$TMPDIR\"")->out);
}

Test(repro_programs, the_fiber_pool_fails_when_it_cannot_store_an_upload)
{
    const struct outcome *outcome =
        INVOKE(.argv = WORDS(repro("fiber-pool")), .env = WORDS("TMPDIR=missing"));
    assert_status(outcome, 1);
    assert_contains(outcome->err, "cannot write missing/upload-");
}

Test(repro_programs, every_build_of_the_fixed_ring_joins_rightly)
{
    const char *const *builds =
        WORDS("", "-clang", "-stripped", "-gcc-asan", "-gcc-tsan", "-clang-asan", "-clang-tsan");
    for (; *builds; builds++) {
        const struct outcome *outcome = RUN(repro(formatted("task-ring%s", *builds)), "--variant",
                                            "fixed", "--workers", "3", "--joins", "10");
        assert_status(outcome, 0);
        assert_contains(outcome->out, "(joins: 10, workers: 3)");
    }
}

Test(repro_programs, the_gate_runs_real_commands_one_at_a_time)
{
    set_variable("GATE", repro("load-gate"));
    SHELL("for waiter in 1 2 3; do"
          "  \"$GATE\" --variant fixed --speed 100 --name $$ --"
          "    sh -c 'printf + >> log; sleep 0.6; printf - >> log' &"
          "done; wait");
    cr_assert_str_eq(read_text("log"), "+-+-+-");
}

/* Each command ends only once the other has started. */
Test(repro_programs, gates_of_different_names_ignore_each_other)
{
    set_variable("GATE", repro("load-gate"));
    set_variable("MEET", "touch $0; until [ -e $1 ]; do sleep 0.05; done");
    assert_status(SHELL("\"$GATE\" --speed 100 --name a$$ -- timeout 30 sh -c \"$MEET\" a b &"
                        "\"$GATE\" --speed 100 --name b$$ -- timeout 30 sh -c \"$MEET\" b a;"
                        "wait $!"),
                  0);
}

Test(repro_programs, the_gate_returns_its_commands_status)
{
    set_variable("GATE", repro("load-gate"));
    assert_status(SHELL("\"$GATE\" --speed 100 --name $$ -- sh -c 'exit 7'"), 7);
}

Test(repro_programs, bad_usage_is_refused)
{
    assert_refused(RUN(repro("fiber-pool"), "--variant", "best"), "no variant 'best'");
    assert_refused(RUN(repro("fiber-pool"), "--variant"), "--variant needs a value");
    assert_refused(RUN(repro("fiber-pool"), "buggy"), "no option 'buggy'");
    assert_refused(RUN(repro("task-ring"), "--variant", "half-fixed"), "no half-fixed variant");
    assert_refused(RUN(repro("task-ring"), "--joins", "-1"), "--joins cannot be '-1'");
    assert_refused(RUN(repro("load-gate"), "--fast"), "no option '--fast'");
    assert_refused(RUN(repro("load-gate"), "--"), "nothing follows '--'");
    assert_refused(RUN(repro("load-gate"), "--name", "much-too-long", "--", "true"), "too long");
}
