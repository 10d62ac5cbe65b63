/* Locks and descriptors behave under jostle as they do under the kernel. */
#include "calls_cases.h"

Test(calls, locks_keep_their_meaning)
{
    assert_real_cases_pass("calls_locks");
}

Test(calls, descriptors_keep_their_meaning)
{
    assert_real_cases_pass("calls_descriptors");
}

Test(calls, tcp_carries_more_than_its_buffers_hold)
{
    assert_passes("--runs", "20", "--", target_path("calls_descriptors"), "large_tcp_write");
}

Test(calls, a_retransmission_is_no_deadlock)
{
    assert_passes("--runs", "2", "--", target_path("calls_descriptors"), "tcp_with_small_buffers");
}

Test(calls, a_closed_window_is_a_deadlock)
{
    assert_found("deadlock", "--runs", "1", "--no-shrink", "--", target_path("calls_descriptors"),
                 "both_ends_write");
}

Test(calls, the_machine_is_virtual)
{
    assert_virtual_cases_pass("calls_descriptors");
}

Test(calls, a_waiting_writer_blocks_a_second_read_lock)
{
    assert_case_fails("calls_locks", "reader_reenters_past_writer", "deadlock");
}

Test(calls, a_loopback_connection_can_deadlock)
{
    assert_case_fails("calls_descriptors", "both_ends_read", "deadlock");
}

Test(calls, opening_a_fifo_can_deadlock)
{
    assert_case_fails("calls_descriptors", "fifo_has_no_writer", "deadlock");
}
