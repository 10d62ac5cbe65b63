/* What Debian's Ruby and Python report of their scripts. */
#include "support/scripts.h"

#define RUBY "/usr/bin/ruby", "--disable-gems"
#define PYTHON "/usr/bin/python3", "-S"

Test(interpreters, a_thread_is_late_while_the_other_sleeps)
{
    const char *script = write_text("late.rb", "handle = { open: true }\n"
                                               "def open?(handle) = handle[:open]\n"
                                               "closer = Thread.new do\n"
                                               "  sleep 0.03\n"
                                               "  handle[:open] = false\n"
                                               "end\n"
                                               "sleep 0.001\n"
                                               "abort if open?(handle) && !handle[:open]\n"
                                               "closer.join\n");
    const char *report = report_of(assert_found("exit", "--runs", "100", "--", RUBY, script));
    assert_contains(report, "(delay)");
    assert_contains(report, "late.rb:5");
}

Test(interpreters, threads_switch_after_a_ractor_is_collected)
{
    const char *script =
        write_text("ractor.rb", "Ractor.new { 1 }.take\n"
                                "sleep 0.01\n"
                                "3.times { GC.start }\n"
                                "def add = $count = [$count].sum { |old| old + 1 }\n"
                                "$count = 0\n"
                                "Array.new(2) { Thread.new { add } }.each(&:join)\n"
                                "exit $count == 2\n");
    assert_found("exit", "--runs", "100", "--no-shrink", "--", RUBY, script);
}

/* A lone thread's computation is not followed, but the threads that it then starts are. */
Test(interpreters, a_race_after_a_long_computation_is_found)
{
    assert_found("exit", "--runs", "100", "--no-shrink", "--", RUBY,
                 write_text("sum.rb",
                            "$count = 0\n"
                            "def more(count) = count + 1\n"
                            "30_000.times { more(1) }\n"
                            "Array.new(2) { Thread.new { $count = more($count) } }.each(&:join)\n"
                            "exit $count == 2\n"));
    assert_found("exit", "--runs", "100", "--no-shrink", "--", PYTHON,
                 write_text("sum.py", "import threading\n"
                                      "count = 0\n"
                                      "def more(count):\n"
                                      "    return count + 1\n"
                                      "def add():\n"
                                      "    global count\n"
                                      "    count = more(count)\n"
                                      "for _ in range(30000):\n"
                                      "    more(1)\n"
                                      "threads = [threading.Thread(target=add) for _ in range(2)]\n"
                                      "for thread in threads: thread.start()\n"
                                      "for thread in threads: thread.join()\n"
                                      "assert count == 2\n"));
}

/* Nothing between the computation and the race makes a thread be followed again. */
Test(interpreters, a_race_after_each_thread_has_computed_is_found)
{
    const char *ruby = write_text("count.rb", "$count = 0\n"
                                              "def more(count) = count + 1\n"
                                              "def add\n"
                                              "  100_000.times { |i| i * i }\n"
                                              "  $count = more($count)\n"
                                              "end\n"
                                              "Array.new(2) { Thread.new { add } }.each(&:join)\n"
                                              "exit $count == 2\n");
    const char *python =
        write_text("count.py", "import threading\n"
                               "count = 0\n"
                               "def more(count):\n"
                               "    return count + 1\n"
                               "def add():\n"
                               "    global count\n"
                               "    for i in range(100000):\n"
                               "        i *= i\n"
                               "    count = more(count)\n"
                               "threads = [threading.Thread(target=add) for _ in range(2)]\n"
                               "for thread in threads: thread.start()\n"
                               "for thread in threads: thread.join()\n"
                               "assert count == 2\n");
    for (const char *const *seed = WORDS("1", "2", "3"); *seed; seed++) {
        assert_found("exit", "--seed", *seed, "--runs", "30", "--no-shrink", "--", RUBY, ruby);
        assert_found("exit", "--seed", *seed, "--runs", "30", "--no-shrink", "--", PYTHON, python);
    }
}

/* Ruby reports no lines in a loop that is all on one, so only its own timer stops that. */
Test(interpreters, a_loop_with_no_lines_does_not_starve_a_thread_into_its_timeout)
{
    assert_passes("--runs", "2", "--", RUBY,
                  write_text("poll.rb",
                             "require 'timeout'\n"
                             "$done = false\n"
                             "pollers = Array.new(2) { Thread.new { nil until $done } }\n"
                             "sum = 0\n"
                             "Timeout.timeout(2) { 100_000.times { |i| sum += i } }\n"
                             "$done = true\n"
                             "pollers.each(&:join)\n"));
}

Test(interpreters, a_deadlock_that_ruby_raises_names_the_last_wait)
{
    const char *script = write_text("stuck.rb", "jobs = Queue.new\n"
                                                "worker = Thread.new { jobs.pop }\n"
                                                "worker.join\n");
    assert_contains(report_of(assert_found("exit", "--runs", "1", "--", RUBY, script)),
                    "waits to pop from `jobs` at stuck.rb:2, and is still waiting");
}

Test(interpreters, threads_that_have_no_hooks_do_not_pass)
{
    const char *alone = write_text("alone.rb", "Ractor.new { 1 }.take\nThread.new {}.join\n");
    assert_passes("--runs", "3", "--", RUBY, alone);
    const char *nested = write_text("nested.rb", "Ractor.new { Thread.new {}.join; 1 }.take\n");
    assert_refused(SEARCH("--runs", "3", "--", RUBY, nested), "other than the main one");
    const char *inner =
        write_text("inner.py", "import threading, _testcapi\n"
                               "_testcapi.run_in_subinterp('pass')\nthreading.Thread().start()\n");
    assert_refused(SEARCH("--runs", "3", "--", PYTHON, inner), "has a subinterpreter");
}
