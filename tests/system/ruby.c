/* Debian's CRuby. */
#include "support/scripts.h"

#define RUBY "/usr/bin/ruby"
#define REPRO(name) source_path("repros/ruby/" name ".rb")

Test(ruby, threads_switch_between_check_and_act)
{
    const char *report = assert_script_fails("exit", RUBY, REPRO("seats"));
    assert_contains(report, "runs a line that changes");
    assert_contains(report, line_with(REPRO("seats"), "return false if"));
    assert_passes("--runs", "30", "--", RUBY, REPRO("seats_fixed"));
}

Test(ruby, a_correct_program_passes)
{
    assert_passes("--runs", "30", "--", RUBY, source_path("tests/targets/scripts/correct.rb"));
}

Test(ruby, any_first_step_works)
{
    assert_any_first_step_works(RUBY);
}

Test(ruby, a_hang_shows_every_thread_and_fiber)
{
    const char *script = write_text("hang.rb", "reader, writer = IO.pipe\n"
                                               "Fiber.new { Fiber.yield }.resume\n"
                                               "Thread.new { Queue.new.pop }\n"
                                               "reader.read\n");
    const char *report = assert_script_fails("deadlock", RUBY, script);
    assert_contains(report, "hang.rb:2:in 'yield'");
    assert_contains(report, "hang.rb:3:in 'pop'");
    assert_contains(report, "hang.rb:4:in 'read'");
}

Test(ruby, libraries_are_loaded_once)
{
    assert_loads_once(RUBY, "optparse");
}

Test(ruby, random_numbers_replay)
{
    const char *script = write_text("draw.rb", "exit 1 + (rand(1000) + Random.new_seed) % 100");
    const char *finding = finding_of(assert_found("exit", "--", RUBY, script));
    set_variable("PADDING", "moves the stack by more than its alignment");
    assert_replays(finding, 5);
}

/* minitest orders its tests by such a seed. */
Test(ruby, random_seeds_do_not_depend_on_the_clock)
{
    const char *script = write_text("draw.rb", "sleep ARGV[0].to_f; p Random.new_seed");
    const struct outcome *soon = JOSTLE("once", "--seed", "1", "--", RUBY, script, "0.01");
    const struct outcome *late = JOSTLE("once", "--seed", "1", "--", RUBY, script, "0.02");
    assert_status(soon, 0);
    cr_assert_str_not_empty(soon->out);
    cr_assert_str_eq(soon->out, late->out);
}

Test(ruby, minitest_names_the_test_that_failed)
{
    write_text("venue_test.rb", formatted("require 'minitest/autorun'\n"
                                          "require '%s'\n"
                                          "def abort(message) = raise(message)\n"
                                          "class VenueTest < Minitest::Test\n"
                                          "  def self.test_order = :alpha\n"
                                          "  def test_a_skip = skip\n"
                                          "  def test_b_sale = sell_out(Venue)\n"
                                          "  def test_c_last = pass\n"
                                          "end\n",
                                          REPRO("seats")));
    assert_contains(report_of(assert_found("exit", "--runs", "400", "--no-shrink", "--", RUBY,
                                           "venue_test.rb")),
                    "in test VenueTest#test_b_sale");
}

Test(ruby, rspec_through_bundler_names_the_example_that_failed)
{
    write_text("Gemfile", "gem 'rspec'\n");
    write_text("spec/venue_spec.rb", formatted("require '%s'\n"
                                               "def abort(message) = raise(message)\n"
                                               "RSpec.describe Venue do\n"
                                               "  it('sells each seat once') { sell_out(Venue) }\n"
                                               "  it('exists') { expect(Venue).to be }\n"
                                               "end\n",
                                               REPRO("seats")));
    assert_status(RUN("bundle", "install", "--local"), 0);
    assert_contains(report_of(assert_found("exit", "--runs", "400", "--no-shrink", "--", "bundle",
                                           "exec", "rspec")),
                    "in test Venue sells each seat once");
}
