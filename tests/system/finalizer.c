/* The finalizer injector on a runtime that it does not know. */
#include "support/support.h"

#define ON(options, scenario)                                                                   \
    "--inject", formatted("finalizer:hook=wait_hook,call=run_finalizers%s", options), "--runs", \
        "300", "--", target_path("finalizer_hooks"), scenario

Test(finalizer, enters_only_at_the_start_by_default)
{
    assert_passes(ON("", "lock"));
}

Test(finalizer, enters_at_any_kind_of_point)
{
    const char *const scenarios[] = {"lock", "write", "memory"};
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        const struct outcome *found = assert_found("signal", ON(",at=any", scenarios[i]));
        assert_contains(found->err, "runs `run_finalizers` inside `wait_hook`");
        assert_replays(finding_of(found), 10);
    }
}

Test(finalizer, never_enters_once_the_hook_has_returned)
{
    assert_passes(ON(",at=any", "after"));
}

Test(finalizer, nests_as_deeply_as_asked)
{
    assert_passes(ON("", "nest"));
    cr_assert_eq(result_integer(assert_found("signal", ON(",depth=3", "nest")), "interventions"),
                 3);
}

Test(finalizer, suggests_near_symbols)
{
    assert_refused(SEARCH("--inject", "finalizer:hook=wait_hok,call=run_finalizers", "--",
                          target_path("finalizer_hooks"), "lock"),
                   "did you mean wait_hook");
}

Test(finalizer, refuses_options_that_need_a_hook)
{
    assert_refused(SEARCH("--inject", "finalizer:at=any", "--", "true"), "need hook=");
}
