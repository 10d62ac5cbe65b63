/* The Ruby hang, recorded. Skipped where no rr works. */
#include "../system/debug_support.h"

Test(rr_ruby, hang_runs_backwards_from_a_bundle, .init = skip_without_rr)
{
    use_ruby4();
    set_variable("ASYNC_SCHEDULER_WORKER_POOL", "true");
    const char *finding = finding_of(assert_found("deadlock", "--runs", "100", "--no-shrink", "--",
                                                  "ruby", source_path("repros/ruby/uploads.rb")));
    const char *said = succeeded(JOSTLE("bundle", finding, "--with-source", "-o", "b.tar.gz"))->err;
    assert_contains(after(said, "uploads.rb\n"), "with an rr trace");
    const char *out =
        succeeded(JOSTLE("debug", "b.tar.gz", "--trust", "--", "-batch", "-ex",
                         "break rb_fiber_scheduler_block", "-ex", "reverse-continue", "-ex", "bt"))
            ->out;
    assert_contains(after(after(out, "stopped at the failure"), " hit Breakpoint"), "worker_pool");
}
