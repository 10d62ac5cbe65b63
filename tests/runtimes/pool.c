/* io-event's worker pool, on Ruby 4. */
#include "support/scripts.h"

#define WITH_POOL "ASYNC_SCHEDULER_WORKER_POOL=true"

TestSuite(pool, .init = use_ruby4);

static const char *script(const char *name)
{
    return source_path(formatted("repros/ruby/%s.rb", name));
}

Test(pool, hang_is_found_with_no_option_and_replays)
{
    set_variable("ASYNC_SCHEDULER_WORKER_POOL", "true");
    const struct outcome *found =
        assert_found("deadlock", "--runs", "100", "--", "ruby", script("uploads"));
    const char *report = report_of(found);
    assert_contains(report, "Suspended Ruby fiber");
    assert_contains(report, "uploads.rb:1");
    assert_replays(finding_of(found), 10);
}

Test(pool, hang_is_found_through_env_and_bundler)
{
    write_text("Gemfile", read_text(source_path("repros/ruby/Gemfile")));
    assert_status(RUN("ruby", "-S", "bundle", "install", "--local"), 0);
    assert_found("deadlock", "--runs", "100", "--no-shrink", "--", "env", WITH_POOL, "ruby", "-S",
                 "bundle", "exec", "ruby", script("uploads"));
}

Test(pool, passes_without_the_pool)
{
    assert_contains(assert_passes("--runs", "30", "--", "ruby", script("uploads"))->err,
                    " finalizer");
}

Test(pool, fixed_twin_passes)
{
    set_variable("ASYNC_SCHEDULER_WORKER_POOL", "true");
    assert_passes("--runs", "60", "--", "ruby", script("uploads_fixed"));
}

Test(pool, a_skipped_operation_is_a_failure)
{
    set_variable("ASYNC_SCHEDULER_WORKER_POOL", "true");
    const char *report = assert_script_fails("check", "ruby", script("cleanup"));
    assert_contains(report, "never ran it");
    assert_contains(report, line_with(script("cleanup"), "File.unlink(path)"));
    assert_passes("--runs", "60", "--", "ruby", script("cleanup_fixed"));
}

Test(pool, a_stale_unblock_alone_skips_an_operation)
{
    set_variable("ASYNC_SCHEDULER_WORKER_POOL", "true");
    const struct outcome *found = assert_found("check", "--inject", "stale-unblock", "--runs",
                                               "100", "--", "ruby", script("cleanup_fixed"));
    assert_contains(report_of(found), "left over from an earlier wait");
}
