/* Signals keep their meaning, and arrive at chosen points. */
#include "calls_cases.h"

Test(signals, delivery_keeps_its_meaning)
{
    assert_real_cases_pass("signals_delivery");
}

Test(signals, a_signal_can_come_just_before_the_wait_for_it)
{
    assert_case_fails("signals_delivery", "signal_comes_before_pause", "deadlock");
}
