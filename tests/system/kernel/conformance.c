/* What other projects' conformance tests expect of Linux. Each case passes without jostle too. */
#include "system/calls_cases.h"

Test(conformance, accounts)
{
    assert_real_cases_pass("kernel/accounts");
    assert_virtual_cases_pass("kernel/accounts");
}

Test(conformance, bad_pointers)
{
    assert_real_cases_pass("kernel/pointers");
}

Test(conformance, timers)
{
    assert_real_cases_pass("kernel/timers");
}
