/* What differs in Ruby 4: a timer thread, and another thread scheduler. */
#include "support/scripts.h"

TestSuite(ruby4, .init = use_ruby4);

Test(ruby4, threads_switch_between_check_and_act)
{
    const char *seats = source_path("repros/ruby/seats.rb");
    assert_contains(assert_script_fails("exit", "ruby", seats),
                    line_with(seats, "return false if"));
}

Test(ruby4, a_correct_program_passes)
{
    assert_passes("--runs", "150", "--", "ruby", source_path("tests/targets/scripts/correct.rb"));
}

Test(ruby4, libraries_are_loaded_once)
{
    assert_loads_once("ruby", "async");
}

Test(ruby4, any_first_step_works)
{
    assert_any_first_step_works("ruby");
}
