/* The runners that are quick to build and start. tests/runtimes/suite has the others. */
#include "support/suites.h"

Test(suite_frameworks, googletest)
{
    write_suite("tests.cpp", formatted("#include <gtest/gtest.h>\n%s", suite_in_c),
                "TEST(Sums, NAME) { EXPECT_TRUE(FUNCTION() == 2); }",
                "TEST(Sums, DISABLED_off) { FAIL(); }\n");
    assert_status(SHELL("c++ -g1 tests.cpp -o tests -lgtest -lgtest_main -pthread"), 0);
    assert_suite_judged(SUITE("--", "./tests", "--gtest_output=xml:report.xml"), "Sums.NAME");
    cr_assert_not(file_exists("report.xml"));
    cr_assert_str_eq(suite_names(SUITE("--", "env", "A=b", "./tests",
                                       "--gtest_filter=*.t0*-*[:*1:*7:*3", "--gtest_brief=1")),
                     "Sums.t00 Sums.t02 Sums.t04 Sums.t05 Sums.t06 Sums.t08 Sums.t09");
}

Test(suite_frameworks, unittest)
{
    write_suite("test_sums.py", formatted("%sclass Sums(unittest.TestCase):\n", suite_in_python),
                "    def test_NAME(self): self.assertEqual(FUNCTION(), 2)", "");
    assert_suite_judged(SUITE("--runs", "120", "--", "/usr/bin/python3", "-m", "unittest"),
                        "test_sums.Sums.test_NAME");
    cr_assert_str_eq(suite_names(SUITE("--", "/usr/bin/python3", "-m", "unittest", "-k", "t01")),
                     "test_sums.Sums.test_t01");
    cr_assert_not(file_exists("__pycache__"));
}
