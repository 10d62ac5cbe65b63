/* Stories that take a compiler or a runtime of their own. */
#include "support/support.h"

static const char *report_of(const struct outcome *outcome)
{
    return JOSTLE("report", finding_of(outcome))->out;
}

Test(endings, system_exit_is_the_callers_and_its_source_is_quoted)
{
    assert_status(SHELL("mkdir -p src/main/java/shop"), 0);
    write_text("src/main/java/shop/Quits.java",
               "package shop; class Quits { public static void main(String[] args) throws "
               "Exception {\n"
               "    Thread quitter = new Thread(() -> {\n"
               "        System.exit(3);\n"
               "    }, \"quitter\"); quitter.start(); quitter.join(); } }");
    assert_status(
        RUN("javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", "src/main/java/shop/Quits.java"), 0);
    const char *report =
        report_of(assert_found("exit", "--runs", "1", "--no-shrink", "--", "java", "shop.Quits"));
    assert_contains(report, "(quitter) exits with status 3 at Quits.java:3.");
    assert_contains(report, "3 | System.exit(3);");
    assert_lacks(report, "VM Thread");
}

Test(endings, a_musl_lock_from_before_the_first_thread_has_its_holder)
{
    assert_status(RUN("musl-gcc", "-O2", "-g", source_path("tests/targets/story/early_lock.c")), 0);
    assert_contains(report_of(assert_found("deadlock", "--runs", "1", "--", "./a.out")),
                    "in the cycle T1 -> T2 -> T1");
    assert_contains(report_of(assert_found("deadlock", "--runs", "1", "--", "./a.out", "passed")),
                    "which T2 held when it ended");
}

Test(endings, an_extensions_own_bookkeeping_is_no_part_of_a_scripts_race)
{
    write_text("books.c", "long entries; void enter(void) { entries++; }");
    assert_status(RUN("cc", "-g", "-shared", "-fPIC", "books.c", "-o", "books.so"), 0);
    write_text("race.py", "import ctypes, threading, time\n"
                          "books = ctypes.PyDLL('./books.so')\n"
                          "done = threading.Event()\n"
                          "def work():\n"
                          "    books.enter()\n"
                          "    time.sleep(0.01)\n"
                          "    books.enter()\n"
                          "    done.set()\n"
                          "threading.Thread(target=work).start()\n"
                          "in_time = done.wait(0.03)\n"
                          "books.enter()\n"
                          "assert in_time\n");
    const char *report =
        report_of(assert_found("exit", "--runs", "200", "--", "/usr/bin/python3", "race.py"));
    assert_contains(report, "has waited 30 ms");
    assert_lacks(report, "`entries`");
    assert_lacks(report, "at _ctypes");
}

Test(endings, the_change_that_a_script_trips_over_is_told_in_its_place)
{
    write_text("once.py", "import threading\n"
                          "lock = threading.Lock(); cache = {}; made = []\n"
                          "def get():\n"
                          "    with lock:\n"
                          "        miss = 'k' not in cache\n"
                          "    if miss:\n"
                          "        with lock:\n"
                          "            cache['k'] = 1; made.append(1)\n"
                          "threads = [threading.Thread(target=get) for _ in range(2)]\n"
                          "for thread in threads: thread.start()\n"
                          "for thread in threads: thread.join()\n"
                          "assert len(made) == 1\n");
    const char *report =
        report_of(assert_found("exit", "--runs", "100", "--", "/usr/bin/python3", "-S", "once.py"));
    const char *change = strstr(report, "changes `made` at once.py:8");
    cr_assert(change, "%s", report);
    assert_lacks(change, "once.py:5");
    assert_lacks(report, "uses `cache` at once.py:8");
}

Test(endings, a_cell_of_nodes_has_one_name)
{
    write_text("mix.js", "const { Worker, workerData } = require('worker_threads');\n"
                         "if (workerData) {\n"
                         "  Atomics.add(workerData.subarray(1), 1, 1);\n"
                         "  workerData[2]++;\n"
                         "} else {\n"
                         "  const cells = new Int32Array(new SharedArrayBuffer(16));\n"
                         "  new Worker(__filename, { workerData: cells });\n"
                         "  process.exitCode = 1;\n"
                         "}\n");
    const char *finding =
        finding_of(assert_found("exit", "--runs", "1", "--no-shrink", "--", "node", "mix.js"));
    const char *saved = read_text(formatted("%s/finding.json", finding));
    const char *name = strstr(saved, "\"byte ");
    cr_assert(name && g_str_has_prefix(name, "\"byte 8 of shared memory\""), "%s", saved);
    assert_lacks(name + 1, "\"byte ");
}
