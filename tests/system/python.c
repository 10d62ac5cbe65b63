/* Debian's CPython, which is linked statically. */
#include "support/scripts.h"

#define PYTHON "/usr/bin/python3"
#define REPRO(name) source_path("repros/python/" name ".py")

Test(python, threads_switch_between_check_and_act)
{
    const char *report = assert_script_fails("exit", PYTHON, REPRO("session_cache"));
    assert_contains(report, "runs a line that changes");
    assert_contains(report, "in 'get'");
    assert_contains(report, "(fetch_all)");
    assert_passes("--runs", "50", "--", PYTHON, REPRO("session_cache_fixed"));
}

Test(python, a_finalizer_runs_while_a_lock_is_held)
{
    const char *report = assert_script_fails("deadlock", PYTHON, REPRO("leases"));
    assert_contains(report, line_with(REPRO("leases"), "self.pool.put"));
    assert_contains(report, "in '__del__'");
    assert_passes("--runs", "50", "--", PYTHON, REPRO("leases_fixed"));
}

Test(python, a_lost_wakeup_shows_the_waiting_task)
{
    const char *report = assert_script_fails("deadlock", PYTHON, REPRO("thumbnails"));
    assert_contains(report, "Waiting asyncio task");
    assert_contains(report, line_with(REPRO("thumbnails"), "await self.ready.wait()"));
    assert_contains(report, line_with(REPRO("thumbnails"), "self.jobs.get()"));
    assert_passes("--runs", "50", "--", PYTHON, REPRO("thumbnails_fixed"));
}

Test(python, threads_switch_in_the_middle_of_a_line)
{
    assert_script_fails("exit", PYTHON,
                        write_text("count.py", "import threading\n"
                                               "count = [0]\n"
                                               "def add():\n"
                                               "    count[0] = abs(1) + abs(count[0])\n"
                                               "thread = threading.Thread(target=add)\n"
                                               "go = threading.Event()\n"
                                               "thread.run = lambda: go.wait() and add()\n"
                                               "thread.start(); go.set(); add(); thread.join()\n"
                                               "assert count == [2]\n"));
}

#define LOCKED(statement)                      \
    "import threading\n"                       \
    "lock = threading.Lock()\n"                \
    "class Cycle:\n"                           \
    "    def __init__(self): self.me = self\n" \
    "    def __del__(self):\n"                 \
    "        with lock: pass\n"                \
    "def work(n):\n"                           \
    "    Cycle()\n"                            \
    "    with lock:\n"                         \
    "        " statement "\n"                  \
    "work(1)\n"

Test(python, a_line_collects_only_if_it_allocates)
{
    assert_script_fails("deadlock", PYTHON, write_text("sets.py", LOCKED("n = {n}, {n}, {n}")));
    assert_passes("--runs", "100", "--", PYTHON, write_text("sums.py", LOCKED("n += 1")));
}

Test(python, unittest_names_the_test_that_hangs)
{
    write_text("test_wait.py", "import threading, unittest\n"
                               "class Waits(unittest.TestCase):\n"
                               "    def test_a(self): pass\n"
                               "    def test_b(self): threading.Event().wait()\n");
    assert_contains(report_of(assert_found("deadlock", "--", PYTHON, "-m", "unittest")),
                    "in test test_wait.py::test_b");
}

Test(python, a_correct_program_passes)
{
    assert_passes("--runs", "40", "--", PYTHON, source_path("tests/targets/scripts/correct.py"));
}

Test(python, pytest_names_the_test_that_failed)
{
    set_variable("PYTHONPATH", source_path("repros/python"));
    set_variable("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    write_text("test_cache.py", "import pytest, session_cache\n"
                                "def test_skipped(): pytest.skip()\n"
                                "def test_shared(): session_cache.main(session_cache.Cache())\n"
                                "def test_last(): pass\n");
    const struct outcome *found = assert_found("exit", "--runs", "400", "--no-shrink", "--", PYTHON,
                                               "-m", "pytest", "-p", "no:cacheprovider");
    assert_contains(report_of(found), "in test test_cache.py::test_shared");
}

/* The bytes that a forked run has read are counted from the fork, and asyncio is a megabyte. */
Test(python, imports_are_paid_once)
{
    const char *script =
        write_text("late.py", "import asyncio, os\n"
                              "os.getpid()\n"
                              "read = int(open('/proc/thread-self/io').read().split()[1])\n"
                              "assert read < 100000, read\n");
    assert_passes("--runs", "4", "--", PYTHON, script);
}

Test(python, a_script_that_traces_itself_is_told)
{
    assert_contains(
        assert_passes("--runs", "2", "--", PYTHON, "-c", "import sys; sys.settrace(None)")->err,
        "its own trace function");
    const struct outcome *threaded =
        SEARCH("--runs", "1", "--", PYTHON, "-c",
               "import sys, threading; sys.settrace(None); threading.Thread().start()");
    cr_assert_str_eq(result_string(threaded, "verdict"), "inconclusive");
}

static void assert_oversold(const char *condition)
{
    g_autofree char *script = g_strdup_printf("import functools, operator, threading\n"
                                              "sold = 0\n"
                                              "is_free = functools.partial(operator.gt, 1)\n"
                                              "def book():\n"
                                              "    global sold\n"
                                              "    if %s:\n"
                                              "        sold += 1\n"
                                              "other = threading.Thread(target=book)\n"
                                              "other.start()\n"
                                              "book()\n"
                                              "other.join()\n"
                                              "assert sold == 1\n",
                                              condition);
    assert_found("exit", "--runs", "500", "--no-shrink", "--", PYTHON,
                 write_text("seats.py", script));
}

/* No event shows these calls, and their line assigns nothing. */
Test(python, threads_switch_after_a_test_that_calls_a_type)
{
    assert_oversold("float(sold) < 1");
}

Test(python, threads_switch_after_a_test_that_calls_an_object_written_in_c)
{
    assert_oversold("is_free(sold)");
}
