/* The runners that take long to build or start. tests/system/suite has the others. */
#include "support/suites.h"

static void assert_loaded_once(const struct outcome *outcome)
{
    assert_lacks(outcome->err, "anew");
    assert_lacks(outcome->err, "afresh");
}

Test(suite_frameworks, catch2)
{
    write_suite(
        "tests.cpp",
        formatted("#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n%s", suite_in_c),
        "TEST_CASE(\"-a, \\\"b\\\" <[NAME]>\", \"[FUNCTION]\") { REQUIRE(FUNCTION() == 2); }",
        "TEST_CASE(\"hidden\", \"[.]\") { FAIL(); }\n"
        "TEST_CASE(\"operator*\", \"[.odd]\") {}\nTEST_CASE(\"operator*=\", \"[.]\") { FAIL(); }\n"
        "TEST_CASE(\"twin\", \"[.odd]\") {}\nTEST_CASE(\"Twin\", \"[.odd]\") {}\n");
    assert_status(SHELL("c++ tests.cpp -o tests -pthread"), 0);
    assert_suite_judged(SUITE("--", "./tests", "-r", "junit"), "-a, \"b\" <[NAME]>");
    cr_assert_str_eq(suite_names(SUITE("--", "./tests", "-s", "[broken],hidden")),
                     "-a, \"b\" <[t21]> hidden");
    const struct outcome *odd = SUITE("--", "./tests", "[odd]");
    assert_status(odd, 0);
    cr_assert_str_eq(suite_names(odd), "operator* Twin | twin");
}

Test(suite_frameworks, criterion)
{
    write_suite("tests.c", formatted("#include <criterion/criterion.h>\n%s", suite_in_c),
                "Test(sums, NAME) { cr_assert(FUNCTION() == 2); }",
                "Test(sums, off, .disabled = true) { cr_assert(0); }\n");
    assert_status(SHELL("cc -g1 tests.c -o tests -lcriterion -pthread"), 0);
    assert_suite_judged(SUITE("--runs", "40", "--", "./tests", "-j4"), "sums::NAME");
    cr_assert_str_eq(suite_names(SUITE("--", "./tests", "--filter", "sums/t0[12]")),
                     "sums::t01 sums::t02");
}

Test(suite_frameworks, ctest)
{
    write_text("tests.c",
               formatted("#include <stdlib.h>\n#include <string.h>\n%s"
                         "#define IS(f) !strcmp(getenv(\"WHICH\"), #f) ? f() :\n"
                         "int main(void) { return access(\"tests.c\", F_OK) ||\n"
                         "    (IS(racy) IS(locked) IS(late) IS(broken) plain()) != 2; }\n",
                         suite_in_c));
    write_suite("CMakeLists.txt",
                "cmake_minimum_required(VERSION 3.20)\nproject(sums C)\nenable_testing()\n"
                "add_executable(tests tests.c)\n",
                "add_test(NAME ${CMAKE_BINARY_DIR}/tests)\n"
                "set_tests_properties(NAME PROPERTIES ENVIRONMENT WHICH=FUNCTION LABELS sums\n"
                "    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
                "add_test(negative false)\nset_tests_properties(negative PROPERTIES WILL_FAIL ON)\n"
                "add_test(noisy echo oops)\n"
                "set_tests_properties(noisy PROPERTIES FAIL_REGULAR_EXPRESSION o+ps)\n");
    assert_status(SHELL("cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build"), 0);
    assert_suite_judged(SUITE("--", "ctest", "--test-dir", "build", "-L", "sums"), "NAME");
    const struct outcome *others =
        SUITE("--runs", "2", "--", "ctest", "--test-dir", "build", "-LE", "sums");
    cr_assert_str_eq(entry_text(suite_entry(others, "negative"), "verdict"), "passed");
    cr_assert_str_eq(entry_text(suite_entry(others, "noisy"), "kind"), "check");
}

Test(suite_frameworks, cargo)
{
    write_text("Cargo.toml", "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"
                             "[profile.test]\nopt-level = 1\n");
    write_suite("src/lib.rs", formatted("%smod sums {\n", suite_in_rust),
                "#[test] fn NAME() { assert_eq!(super::FUNCTION(), 2); }", "}\n");
    write_text("tests/outer.rs",
               "#[test] fn has_cargos_variables() { std::env::var(\"CARGO_PKG_NAME\").unwrap(); }\n"
               "#[test] #[ignore] fn ignored() { panic!() }\n"
               "#[test] #[should_panic] fn panics() { panic!() }\n");
    assert_suite_judged(SUITE("--runs", "400", "--", "cargo", "test", "--offline", "sums"),
                        "sums::NAME");
    const struct outcome *outer = SUITE("--", "cargo", "test", "--offline", "--", "--skip", "sums");
    assert_status(outer, 0);
    cr_assert_str_eq(suite_names(outer), "has_cargos_variables ignored panics");
    assert_contains(outer->err, "1 skipped, 2 passed (2 with nothing to reorder)");
}

/* Loading prints, asks for its pid, and runs a thread and a program, and is still shared. */
Test(suite_frameworks, pytest)
{
    write_text("conftest.py", "import os, subprocess, threading\n"
                              "print(os.getpid()); subprocess.run('true')\n"
                              "thread = threading.Thread(); thread.start(); thread.join()\n");
    write_suite("test_sums.py", suite_in_python, "def test_NAME(tmp_path): assert FUNCTION() == 2",
                "");
    const struct outcome *outcome = SUITE("--", "pytest-3", "-x", "--junitxml=report.xml");
    assert_suite_judged(outcome, "test_sums.py::test_NAME");
    assert_loaded_once(outcome);
    cr_assert_str_eq(SHELL("ls -A | grep -v '^cache$\\|^tmp$' | xargs")->out,
                     "conftest.py jostle-out test_sums.py\n");
    cr_assert_str_eq(suite_names(SUITE("--", "pytest-3", "-k", "t01 or t02")),
                     "test_sums.py::test_t01 test_sums.py::test_t02");
    write_text("test_bad.py", "import no_such_module\n");
    assert_refused(SUITE("--", "pytest-3"), "no_such_module");
}

Test(suite_frameworks, a_thread_that_outlives_the_loading_is_searched_with_each_test)
{
    write_text("test_pool.py",
               "import queue, threading, time, unittest\n"
               "jobs, done = queue.Queue(), []\n"
               "threading.Thread(target=lambda: done.append(jobs.get()), "
               "daemon=True).start()\n"
               "class Pool(unittest.TestCase):\n"
               "    def test_job(self): jobs.put(1); time.sleep(0.01); assert done\n"
               "unittest.main()\n");
    const struct outcome *outcome = SUITE("--no-shrink", "--", "/usr/bin/python3", "test_pool.py");
    assert_status(outcome, 1);
    assert_contains(outcome->err, "leaves a thread or a process running");
}

Test(suite_frameworks, rspec)
{
    write_suite("spec/sums_spec.rb",
                formatted("%sRSpec.describe 'Sums' do\n  before(:context) { @two = 2 }\n"
                          "  context 'of two' do\n",
                          suite_in_ruby),
                "    it('NAME', :FUNCTION) { expect(FUNCTION).to eq @two }", "  end\nend\n");
    const struct outcome *outcome = SUITE("--", "rspec", "--order", "random");
    assert_suite_judged(outcome, "Sums of two NAME");
    assert_contains(outcome->err, "expect(broken).to eq @two");
    assert_loaded_once(outcome);
    cr_assert_str_eq(suite_names(SUITE("--runs", "2", "--", "rspec", "--tag", "locked")),
                     "Sums of two t10 Sums of two t20");
}

/* The first test spoils what a teardown checks, the second does not, and the third has a thread. */
static void assert_only_first_fails(const struct outcome *outcome, const char *prefix)
{
    assert_status(outcome, 1);
    for (const char *name = "abc"; *name; name++)
        cr_assert_str_eq(
            entry_text(suite_entry(outcome, formatted("%s%c", prefix, *name)), "verdict"),
            *name == 'a' ? "failed" : "passed", "%s%c", prefix, *name);
}

Test(suite_frameworks, a_shared_teardown_fails_the_test_that_spoiled_it)
{
    write_text("test_p.py", "import pytest, threading\n"
                            "@pytest.fixture(scope='session')\n"
                            "def left():\n    items = []\n    yield items\n    assert not items\n"
                            "def test_a(left): left.append(1)\n"
                            "def test_b(left): pass\n"
                            "def test_c(): t = threading.Thread(); t.start(); t.join()\n");
    assert_only_first_fails(SUITE("--runs", "2", "--no-shrink", "--", "pytest-3", "test_p.py"),
                            "test_p.py::test_");
    write_text("u.py", "import threading, unittest\nleft = []\n"
                       "def tearDownModule(): assert not left\n"
                       "class T(unittest.TestCase):\n"
                       "    def test_a(self): left.append(1)\n"
                       "    def test_b(self): pass\n"
                       "    def test_c(self): t = threading.Thread(); t.start(); t.join()\n"
                       "unittest.main()\n");
    assert_only_first_fails(SUITE("--runs", "2", "--no-shrink", "--", "/usr/bin/python3", "u.py"),
                            "__main__.T.test_");
    write_text("spec/left_spec.rb",
               "RSpec.configure { |c| c.after(:suite) { raise 'left' if $left } }\n"
               "RSpec.describe 'T' do\n  it('a') { $left = true }\n  it('b') {}\n"
               "  it('c') { Thread.new {}.join }\nend\n");
    assert_only_first_fails(SUITE("--runs", "2", "--no-shrink", "--", "rspec"), "T ");
}

static void assert_minitest_judged(const char *const *command)
{
    write_suite("test/sums_test.rb",
                formatted("require 'minitest/autorun'\n%sclass Sums < Minitest::Test\n"
                          "  parallelize_me!\n",
                          suite_in_ruby),
                "  def test_NAME = assert_equal(2, FUNCTION)", "end\n");
    const struct outcome *outcome = suite_with(command);
    assert_suite_judged(outcome, "Sums#test_NAME");
    assert_loaded_once(outcome);
}

Test(suite_frameworks, minitest_through_rake)
{
    write_text("Rakefile",
               "require 'rake/testtask'\nRake::TestTask.new { _1.pattern = 'test/*' }\n");
    assert_minitest_judged(WORDS("--", "rake", "test"));
    cr_assert_str_eq(
        suite_names(SUITE("--", "ruby", "test/sums_test.rb", "-n", "/t0[123]/", "-e", "test_t02")),
        "Sums#test_t01 Sums#test_t03");
}

Test(suite_frameworks, minitest_in_ruby_4)
{
    use_ruby4();
    assert_minitest_judged(WORDS("--", "env", "-u", "GEM_PATH", "ruby", "test/sums_test.rb"));
}
