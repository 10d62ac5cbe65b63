/* io-event's worker pool, on Ruby 4. */
#include "support/support.h"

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
    const char *report = JOSTLE("report", finding_of(found))->out;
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
