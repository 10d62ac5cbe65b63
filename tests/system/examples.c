/* Each example finds its bug, names the failing test, and passes once the bug is mended. */
#include "support/support.h"

static void copy_example(const char *name)
{
    assert_status(RUN("cp", "-RT", source_path(formatted("examples/%s", name)), "."), 0);
}

static void assert_runner_fails(const char *script, const char *test)
{
    const struct outcome *outcome = SHELL(formatted("exec 2>&1; %s", script));
    cr_assert_neq(outcome->status, 0, "%s", outcome->description);
    assert_contains(outcome->out, test);
    assert_contains(outcome->out, "jostle replay");
}

Test(examples, criterion)
{
    copy_example("c");
    assert_status(SHELL("cc -g -pthread account.c criterion_test.c -lcriterion -o tests\n"
                        "cc -g -pthread -DFIXED account.c criterion_test.c -lcriterion -o fixed"),
                  0);
    assert_contains(
        assert_found("exit", "--no-shrink", "--runs", "500", "--sites", "tests", "--", "./tests")
            ->err,
        "is_never_overdrawn");
    assert_passes("--runs", "30", "--sites", "fixed", "--", "./fixed");
}

Test(examples, ctest)
{
    copy_example("c");
    assert_runner_fails("cmake -B build && cmake --build build && "
                        "ctest --test-dir build --output-on-failure",
                        "never_overdrawn (Failed)");
    assert_status(SHELL("cmake -B build -DCMAKE_C_FLAGS=-DFIXED; cmake --build build\n"
                        "ctest --test-dir build --output-on-failure"),
                  0);
}

Test(examples, meson)
{
    copy_example("c");
    assert_runner_fails("meson setup build && meson test -C build --setup jostle --print-errorlogs",
                        "never_overdrawn FAIL");
    assert_status(SHELL("meson configure build -Dc_args=-DFIXED\n"
                        "meson test -C build --setup jostle --print-errorlogs"),
                  0);
}

Test(examples, cargo)
{
    copy_example("cargo");
    assert_status(SHELL("printf 'seed = 1\\njobs = 1\\nshrink-time = 1s\\n' >> jostle.conf"), 0);
    assert_runner_fails("cargo test --offline", "is_never_overdrawn");
    assert_status(SHELL("sed -i s/5000/50/ jostle.conf"), 0);
    assert_status(SHELL("cargo test --offline --features fixed"), 0);
}

static void assert_script_example(const char *words, const char *test)
{
    const char *search = "jostle suite --json --jobs 1 --seed 1";
    const struct outcome *found =
        SHELL(formatted("%s --no-shrink --runs 200 -- %s", search, words));
    assert_status(found, 1);
    assert_contains(found->err, test);
    assert_status(SHELL(formatted("FIXED=1 %s --runs 10 -- %s", search, words)), 0);
}

Test(examples, pytest)
{
    copy_example("pytest");
    assert_script_example("pytest-3", "test_mail_is_sent");
}

Test(examples, rspec)
{
    copy_example("rspec");
    assert_script_example("rspec mailer_spec.rb", "sends the mail");
}

/* Commit 3 does not build, and commit 5 brings the race in. */
Test(examples, git_bisect)
{
    copy_example("c");
    const struct outcome *outcome = RUN(
        "sh", "-ec",
        "export GIT_CONFIG_GLOBAL=/dev/null; git init -q; mv account.c original\n"
        "git config user.name test; git config user.email test@example.invalid\n"
        "for n in 1 2 3 4 5 6; do\n"
        "    case $n in 3) echo broken;; [124]) echo '#define FIXED';; esac > account.c\n"
        "    cat original >> account.c; git add account.c; git commit -qm \"$n\" --allow-empty\n"
        "done\n"
        "git bisect start HEAD HEAD~5 >&2; git bisect run \"$0\" >&2\n"
        "git log -1 --format=%s bisect/bad",
        source_path("examples/recipes/bisect.sh"));
    cr_assert_str_eq(outcome->out, "5\n", "%s", outcome->description);
}

Test(examples, gnu_parallel)
{
    set_variable("PARALLEL_HOME", scratch_path("."));
    const char *recipe = source_path("examples/recipes/parallel.sh");
    assert_status(RUN(recipe, "3", "--runs", "100", "--",
                      built_path("repros/catalog/three_lock_cycle-fixed")),
                  0);
    const struct outcome *found =
        RUN(recipe, "3", "--runs", "5000", "--", built_path("repros/catalog/three_lock_cycle"));
    assert_status(found, 1);
    assert_contains(found->out, "three_lock_cycle.c:");
    assert_status(RUN(recipe, "2", "--", "./missing"), 125);
    assert_status(RUN(recipe, "2", "suite", "--list", "seq 2", "--each", "test $1 = 1"), 1);
}

/* With the variables that Slurm gives one task of an array. */
Test(examples, slurm_task)
{
    require_failure(INVOKE(.argv = WORDS(source_path("examples/recipes/slurm.sh"), "--json", "--",
                                         built_path("repros/catalog/three_lock_cycle")),
                           .env = WORDS("SLURM_ARRAY_TASK_ID=16", "SLURM_ARRAY_TASK_COUNT=16")),
                    "deadlock");
}
