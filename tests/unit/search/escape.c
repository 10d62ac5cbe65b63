#include "runner/escape.h"
#include "support/support.h"

static bool is_reported(const char *text)
{
    g_autoptr(GBytes) output = g_bytes_new_static(text, strlen(text));
    return escape_is_reported(output);
}

#define GNU(type, what) \
    "terminate called after throwing an instance of '" type "'\n  what():  " what "\n"
#define LLVM "libc++abi: terminating due to uncaught exception of type "

Test(escape, the_error_of_a_failed_call_counts)
{
    cr_assert(is_reported("log\n" GNU("std::system_error", "Resource temporarily unavailable")));
    cr_assert(is_reported(GNU("std::bad_alloc", "std::bad_alloc")));
    cr_assert(is_reported(GNU("store::Error", "cannot open the log")));
    cr_assert(is_reported(
        LLVM
        "std::__1::system_error: thread constructor failed: Resource temporarily unavailable\n"));
    cr_assert(is_reported("thread 'main' panicked at a.rs:2:3:\nfailed to spawn thread: Os { code: "
                          "11, kind: WouldBlock }\n"));
}

Test(escape, a_mistake_in_the_program_does_not)
{
    cr_assert_not(is_reported(""));
    cr_assert_not(is_reported("terminate called without an active exception\n"));
    cr_assert_not(is_reported(GNU("std::out_of_range", "vector::_M_range_check")));
    cr_assert_not(is_reported(GNU("std::system_error", "Resource deadlock avoided")));
    cr_assert_not(is_reported(LLVM "std::length_error: vector\n"));
    cr_assert_not(is_reported("thread 'main' panicked at a.rs:2:3:\nindex out of bounds\n"));
    cr_assert_not(is_reported("a.out: a.c:3: main: Assertion `fd >= 0' failed.\n"));
}
