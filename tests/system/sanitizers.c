#include "support/support.h"

static const char *const compilers[] = {"gcc", "clang"};

static const char *built_with(const char *compiler, const char *sanitizer)
{
    return target_path(formatted("memory_bugs-%s-%s", compiler, sanitizer));
}

static void assert_reported(const char *sanitizer, const char *scenario, const char *words)
{
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        const char *program = built_with(compilers[i], sanitizer);
        const struct outcome *found =
            assert_found("sanitizer", "--no-shrink", "--runs", "100", "--", program, scenario);
        assert_contains(found->err, words);
        assert_contains(found->err, "memory_bugs.c:");
        assert_replays(finding_of(found), 3);
        assert_passes("--runs", "40", "--", program, scenario, "fixed");
    }
}

Test(sanitizers, asan_shows_a_use_after_free)
{
    assert_reported("asan", "use-after-free", "heap-use-after-free");
}

Test(sanitizers, tsan_sees_real_races_and_no_others)
{
    assert_reported("tsan", "race", "data race");
}

Test(sanitizers, ubsan_fails_the_run)
{
    assert_reported("asan", "overflow", "signed integer overflow");
}

Test(sanitizers, suppressions_are_kept)
{
    set_variable("TSAN_OPTIONS", formatted("suppressions=%s", write_text("known", "race:add\n")));
    assert_passes("--runs", "3", "--", built_with("gcc", "tsan"), "race");
}

Test(sanitizers, an_emptied_environment_changes_nothing)
{
    assert_found("sanitizer", "--runs", "100", "--", "env", "-i", built_with("gcc", "asan"),
                 "use-after-free");
}

Test(sanitizers, poison_shows_a_use_after_free_without_one)
{
    const char *program = target_path("memory_bugs");
    const struct outcome *found =
        assert_found("exit", "--runs", "200", "--", program, "use-after-free");
    assert_contains(found->err, "poison");
    assert_replays(finding_of(found), 10);
    assert_passes("--runs", "500", "--", program, "use-after-free", "fixed");
}
