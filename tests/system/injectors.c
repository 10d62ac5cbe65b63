/* Each injector breaks what it should, and spares what its manual page protects. */
#include "calls_cases.h"

#define CASE(name) "--", target_path("injectors_cases"), name

static void assert_breaks(const char *injector, const char *name, const char *description)
{
    assert_passes("--runs", "50", CASE(name));
    const struct outcome *outcome =
        assert_found("signal", "--runs", "200", "--inject", injector, CASE(name));
    assert_contains(outcome->err, description);
    assert_replays(finding_of(outcome), 5);
}

Test(injectors, correct_cases_survive_all)
{
    g_auto(GStrv) names = cases_of("injectors_cases", "real");
    for (char **name = names; *name; name++)
        assert_passes("--runs", "200", "--inject", "all", CASE(*name));
}

Test(injectors, stall_outlasts_a_lease)
{
    assert_breaks("stall", "trusts_a_lease", "stalls for");
}

Test(injectors, stall_keeps_to_its_options)
{
    assert_passes("--runs", "200", "--inject", "stall:max=2900ms", CASE("trusts_a_lease"));
    assert_passes("--runs", "50", "--inject", "stall:at=main", CASE("trusts_a_lease"));
    assert_breaks("stall:at=use_lease", "trusts_a_lease", "stalls for");
}

Test(injectors, eintr_needs_a_handler)
{
    assert_breaks("eintr", "reads_once_with_a_handler", "EINTR");
}

Test(injectors, signal_brings_a_timer_forward)
{
    assert_breaks("signal", "works_under_a_timer", "timer's signal");
}

Test(injectors, signal_sends_only_what_is_named)
{
    assert_passes("--runs", "100", "--inject", "all", CASE("works_under_a_handler"));
    assert_breaks("signal:name=USR1", "works_under_a_handler", "USR1");
}

Test(injectors, short_io_cuts_streams)
{
    assert_breaks("short-io", "trusts_a_stream", "writes at most");
    assert_breaks("short-io", "trusts_a_large_pipe_write", "writes at most");
    assert_breaks("short-io", "trusts_a_large_pipe_read", "reads at most");
}

Test(injectors, fail_does_only_what_the_call_can)
{
    assert_passes("--runs", "20", "--inject", "fail", CASE("writes_where_there_is_always_room"));
}

Test(injectors, a_one_shot_handler_gets_one_signal)
{
    assert_passes("--runs", "200", "--inject", "signal:name=34", CASE("handles_one_signal"));
}

Test(injectors, fail_selects_by_call)
{
    assert_breaks("fail:call=write", "saves_twice", "ENOSPC");
    assert_breaks("fail:call=malloc", "trusts_malloc", "ENOMEM");
    assert_breaks("fail:call=pthread_create", "trusts_pthread_create", "EAGAIN");
}

Test(injectors, fail_passes_a_clean_exit)
{
    assert_breaks("fail:path=careless,call=write", "saves_twice", "ENOSPC");
    assert_passes("--runs", "20", "--inject", "fail:path=careful", CASE("saves_twice"));
    assert_passes("--runs", "20", "--inject", "fail:function=save_carefully", CASE("saves_twice"));
}

Test(injectors, a_pass_names_those_that_were_off)
{
    const struct outcome *outcome = assert_passes("--runs", "5", CASE("trusts_a_stream"));
    assert_contains(outcome->err, "--inject short-io");
    assert_lacks(outcome->err, "eintr");
}

Test(injectors, stall_opens_the_load_gate)
{
    const char *gate = built_path("repros/load-gate");
    for (const char *const *variant = WORDS("buggy", "half-fixed"); *variant; variant++)
        assert_replays(finding_of(assert_found("exit", "--no-shrink", "--runs", "3000", "--inject",
                                               "stall", "--", gate, "--variant", *variant)),
                       5);
}

Test(injectors, a_later_library_does_not_take_over_a_replaced_function)
{
    assert_passes("--runs", "2", "--inject", "fail:call=malloc", "--",
                  target_path("loads_and_unloads"), target_path("libsecond_malloc.so"));
}
