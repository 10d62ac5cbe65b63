/* A test that starts a thread and then skips itself is skipped, and one that goes on has passed. */
#include "support/suites.h"

#define THREAD_IN_C                                                                              \
    "#include <pthread.h>\n"                                                                     \
    "static void *idle(void *none) { return none; }\n"                                           \
    "static void work(void) { pthread_t t; pthread_create(&t, 0, idle, 0); pthread_join(t, 0); " \
    "}\n"

static void assert_one_is_skipped(const struct outcome *outcome, const char *name)
{
    assert_status(outcome, 0);
    cr_assert(json_is_true(json_object_get(suite_entry(outcome, name), "skipped")), "%s",
              outcome->description);
    assert_contains(outcome->err, "1 skipped, 1 passed, in");
}

Test(suite_skips, googletest)
{
    write_text("tests.cpp", "#include <gtest/gtest.h>\n" THREAD_IN_C
                            "TEST(s, a) { work(); GTEST_SKIP(); }\nTEST(s, ab) { work(); }\n");
    assert_status(SHELL("c++ tests.cpp -o tests -lgtest -lgtest_main -pthread"), 0);
    assert_one_is_skipped(SUITE("--runs", "3", "--", "./tests"), "s.a");
}

/* One name starts the other, which the pattern for a batch must allow for. */
Test(suite_skips, criterion)
{
    write_text("tests.c", "#include <criterion/criterion.h>\n" THREAD_IN_C
                          "Test(s, a) { work(); cr_skip_test(); }\nTest(s, ab) { work(); }\n");
    assert_status(SHELL("cc tests.c -o tests -lcriterion -pthread"), 0);
    assert_one_is_skipped(SUITE("--runs", "3", "--", "./tests"), "s::a");
}

Test(suite_skips, ctest)
{
    write_text("tests.c",
               THREAD_IN_C "int main(int count) { work(); return count > 1 ? 77 : 0; }\n");
    write_text("CTestTestfile.cmake",
               "add_test(a ./tests skip)\nadd_test(ab ./tests)\n"
               "set_tests_properties(a ab PROPERTIES SKIP_RETURN_CODE 77)\n");
    assert_status(SHELL("cc -w tests.c -o tests -pthread"), 0);
    assert_one_is_skipped(SUITE("--runs", "3", "--", "ctest"), "a");
}

Test(suite_skips, unittest)
{
    write_text("test_s.py", "import threading, unittest\n"
                            "class S(unittest.TestCase):\n"
                            "    def setUp(self): t = threading.Thread(); t.start(); t.join()\n"
                            "    def test_a(self): self.skipTest('no')\n"
                            "    def test_ab(self): pass\n");
    assert_one_is_skipped(SUITE("--runs", "3", "--", "/usr/bin/python3", "-m", "unittest"),
                          "test_s.S.test_a");
}

Test(suite_skips, minitest)
{
    write_text("s_test.rb", "require 'minitest/autorun'\n"
                            "class S < Minitest::Test\n"
                            "  def setup = Thread.new {}.join\n"
                            "  def test_a = skip\n"
                            "  def test_ab = pass\n"
                            "end\n");
    assert_one_is_skipped(SUITE("--runs", "3", "--", "/usr/bin/ruby", "s_test.rb"), "S#test_a");
}

/* The run that finds a later test's thread is cut short, before any check for leaks. */
Test(suite_skips, no_check_for_leaks)
{
    write_text("tests.cpp", "#include <gtest/gtest.h>\n" THREAD_IN_C
                            "TEST(s, leaks) { for (int i = 0; i < 9; i++) new int[99]; }\n"
                            "TEST(s, threads) { work(); }\n");
    assert_status(SHELL("c++ tests.cpp -o tests -lgtest -lgtest_main -pthread"), 0);
    const struct outcome *outcome = SUITE("--leaks", "--runs", "2", "--", "./tests");
    cr_assert_str_eq(entry_text(suite_entry(outcome, "s.leaks"), "kind"), "leak");
    cr_assert_str_eq(entry_text(suite_entry(outcome, "s.threads"), "verdict"), "passed");
}

/* The same run does not reach the end of its process, and neither does one whose teardown has the
 * thread. */
Test(suite_skips, no_teardown)
{
    write_text("tests.cpp", "#include <gtest/gtest.h>\n" THREAD_IN_C "struct f : testing::Test {\n"
                            "  static void TearDownTestSuite() { work(); ADD_FAILURE(); } };\n"
                            "TEST(s, exits) { atexit([] { _exit(3); }); }\n"
                            "TEST(s, threads) { work(); }\nTEST(s, fine) {}\nTEST_F(f, a) {}\n");
    assert_status(SHELL("c++ tests.cpp -o tests -lgtest -lgtest_main -pthread"), 0);
    const struct outcome *outcome = SUITE("--runs", "2", "--", "./tests");
    cr_assert_str_eq(entry_text(suite_entry(outcome, "s.exits"), "verdict"), "failed");
    cr_assert_str_eq(entry_text(suite_entry(outcome, "f.a"), "verdict"), "failed");
    cr_assert_str_eq(entry_text(suite_entry(outcome, "s.fine"), "verdict"), "passed");
}
