/* A Go deadlock, recorded. Skipped where no rr works. */
#include "../system/debug_support.h"
#include "go/go.h"

Test(rr_go, deadlock_runs_backwards_without_its_binary, .init = skip_without_rr)
{
    const char *program = build("tests/targets/go/faulty", "");
    const char *finding = finding_of(assert_found("deadlock", "--runs", "100", "--no-shrink", "--",
                                                  program, "-test.run=LockOrder"));
    assert_contains(succeeded(JOSTLE("bundle", finding, "-o", "b.tar.gz"))->err,
                    "with an rr trace");
    succeeded(RUN("rm", "-r", "jostle-out", program));
    const char *line = line_with(FAULTY, "from.lock.Lock()");
    const char *out =
        succeeded(JOSTLE("debug", "b.tar.gz", "--trust", "--", "-batch", "-ex",
                         formatted("break %s", line), "-ex", "reverse-continue", "-ex", "bt"))
            ->out;
    out = after(out, "stopped at the failure");
    assert_lacks(out, "kit/runtime");
    assert_contains(after(after(out, " hit Breakpoint"), line), "faulty.TestLockOrder.func");
}
