/* Most samples in tests/data/symptoms are what the named program printed. Those of Go, Catch2,
 * Maven and CTest were typed after their documented formats. */
#include "record/symptom.h"
#include "record/symptom_formats.h"
#include "support/support.h"

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

/* Each symptom as "TEST|WHAT|MESSAGE|FILE:LINE", with "; " between them. */
static const char *read_out(const char *text)
{
    g_autoptr(GBytes) output = g_bytes_new(text, strlen(text));
    g_autoptr(GArray) symptoms = symptoms_read(output);
    const char *all = "";
    for (guint i = 0; i < symptoms->len; i++) {
        const struct symptom *one = &g_array_index(symptoms, struct symptom, i);
        all = formatted("%s%s%s|%s|%s|%s:%u", all, i ? "; " : "", or_dash(one->test),
                        or_dash(one->what), or_dash(one->message), or_dash(one->file), one->line);
    }
    return all;
}

static const char *const samples[][2] = {
    {"catch2", "cart adds|assertion|REQUIRE( total == 3 ) with expansion: 2 == 3|cart.cpp:5"},
    {"criterion", "cart::adds|assertion|Assertion Failed|c.c:2"},
    {"ctest", "cart.adds|-|-|-:0"},
    {"glibc", "-|assertion|n == 2|a.c:2"},
    {"go-test", "TestCart/adds|assertion|got 2, want 3|cart_test.go:12"},
    {"go", "-|panic|close of closed channel|/home/me/shop/main.go:9"},
    {"googletest", "Cart.Adds|assertion|Expected equality of these values: 2 3|g.cc:2; "
                   "Cart.Throws|assertion|Unknown C++ exception thrown in the test body.|-:0"},
    {"java", "-|java.lang.IndexOutOfBoundsException|Index 1 out of bounds for length 0|A.java:3"},
    {"libstdc++", "-|std::runtime_error|lost 3 rows|-:0"},
    {"maven", "shop.CartTest.adds|org.opentest4j.AssertionFailedError|expected: <3> but was: "
              "<2>|CartTest.java:9"},
    {"minitest", "Cart#test_take|IndexError|index 1 outside of array bounds: 0...0|m.rb:4; "
                 "Cart#test_total|assertion|Expected: 2 Actual: 3|m.rb:3"},
    {"node-spec", "adds|AssertionError|2 == 3|/home/me/shop/t.js:3"},
    {"node-tap", "adds|assertion|2 == 3|/home/me/shop/t.js:3"},
    {"node", "-|AssertionError|Expected values to be strictly equal:|/home/me/shop/a.js:2"},
    {"pytest-no-tracebacks", "test_plain.py::test_sum[1.5]|-|-|-:0"},
    {"pytest", "test_shop.py::Cart::test_take|_queue.Empty|-|test_shop.py:3; "
               "test_shop.py::Cart::test_total|AssertionError|2 != 3|test_shop.py:6; "
               "test_plain.py::test_sum[1.5]|assertion|assert (1.5 + 1) == 3|test_plain.py:4"},
    {"python", "-|ValueError|lost 3 rows|/home/me/shop/a.py:5"},
    {"rspec", "Cart adds|assertion|it(\"adds\") { expect(2).to eq(3) }|./c_spec.rb:2; Cart "
              "takes|IndexError|index 1 outside of array bounds: 0...0|./c_spec.rb:3"},
    {"ruby", "-|ArgumentError|lost 3 rows|a.rb:1"},
    {"rust-test-uncaptured", "adds|panic|assertion `left == right` failed left: 2 right: 3|a.rs:2"},
    {"rust-test", "adds|panic|assertion `left == right` failed left: 2 right: 3|a.rs:2"},
    {"rust", "-|panic|assertion `left == right` failed left: 2 right: 3|a.rs:2"},
    {"unittest", "test_shop.Cart.test_take|_queue.Empty|-|/home/me/shop/test_shop.py:3; "
                 "test_shop.Cart.test_total|AssertionError|2 != 3|/home/me/shop/test_shop.py:6"},
};

static const char *sample(const char *name)
{
    return read_text(source_path(formatted("tests/data/symptoms/%s.txt", name)));
}

Test(symptom, reads_each_language_and_runner)
{
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++)
        cr_expect_str_eq(read_out(sample(samples[i][0])), samples[i][1]);
}

Test(symptom, colours_and_line_ends_make_no_difference)
{
    g_autoptr(GString) text = g_string_new(sample("googletest"));
    g_string_replace(text, "\n", "\r\n", 0);
    g_string_replace(text, "[  FAILED  ] ", "\033[0;31m[  FAILED  ] \033[m", 0);
    cr_assert_str_eq(read_out(text->str), read_out(sample("googletest")));
}

Test(symptom, an_exception_that_was_only_logged_is_not_the_one)
{
    cr_assert_str_eq(read_out(formatted("%s%s", sample("python"), sample("glibc"))),
                     read_out(sample("glibc")));
}

Test(symptom, ordinary_output_has_none)
{
    cr_assert_str_empty(read_out("[ RUN      ] A.B\n[       OK ] A.B\nok 1 - adds\n"
                                 "not ok 2 - later # TODO\n  1) first\nmain.go:3: started\n"));
}

Test(symptom, every_pattern_compiles)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (struct test_format *format = test_formats; format->heading.regex; format++)
        g_ptr_array_add(all, &format->heading);
    for (struct complaint_format *format = complaint_formats; format->pattern.regex; format++)
        g_ptr_array_add(all, &format->pattern);
    for (guint i = 0; i < all->len; i++) {
        const char *text = ((const struct pattern *)all->pdata[i])->regex;
        g_autoptr(GRegex) regex = g_regex_new(text, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
        cr_expect_not_null(regex, "%s", text);
    }
}

Test(symptom, values_do_not_change_a_wording)
{
    cr_assert_eq(wording_digest("lost 1 row of 'ab' at 0x7f3a in /tmp/x [a, b]"),
                 wording_digest("lost 23 rows of 'cd' at (nil) in /tmp/y [b]"));
    cr_assert_neq(wording_digest("the index is damaged"), wording_digest("the journal is damaged"));
}

Test(symptom, changing_paths_and_quoted_values_do_not_change_a_wording)
{
    static const char *const pairs[][2] = {
        {"FAIL: /tmp/abcdef/left", "FAIL: /tmp/ghijkl/right"},
        {"FAIL: out/run-aBcDeF/log", "FAIL: out/run-x1Y2z3/log"},
        {"FAIL: /home/one/data.db", "FAIL: /builds/two/data.db"},
        {"FAIL: http://h:4001/users/17?id=ab", "FAIL: http://h:5002/users/230?id=cd"},
        {"expected 'full', got 'empty'", "expected 'full', got 'half'"},
        {"'abab' != 'aabb'", "'baba' != 'bbaa'"},
        {"lost key \"apple\" in ['one']", "lost key \"pear\" in ['two']"},
        {"job 'job-17' in 'tmpabcdef'", "job 'job-4' in 'tmpghijkl'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        cr_expect_eq(wording_digest(pairs[i][0]), wording_digest(pairs[i][1]), "%s", pairs[i][0]);
}

Test(symptom, a_wording_tells_checks_apart)
{
    static const char *const pairs[][2] = {
        {"src/t.c:12: check failed", "src/t.c:19: check failed"},
        {"Died at t.pl line 3.", "Died at t.pl line 4."},
        {"test 1 failed", "test 2 failed"},
        {"test_crc16: FAILED", "test_crc32: FAILED"},
        {"Test 'parse' failed", "Test 'render' failed"},
        {"FAIL: /api/users", "FAIL: /api/orders"},
        {"GET http://h:80/v1/users/7/list: 500", "GET http://h:80/v1/orders/7/list: 500"},
        {"cannot read 'data/users.db'", "cannot read 'data/orders.db'"},
        {"FAIL: table \"users\" is damaged", "FAIL: table \"orders\" is damaged"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        cr_expect_neq(wording_digest(pairs[i][0]), wording_digest(pairs[i][1]), "%s", pairs[i][0]);
    cr_assert_eq(wording_digest("/tmp/a1/t.c:12: got 3"), wording_digest("/tmp/b2/t.c:12: got 4"));
    cr_assert_eq(wording_digest("1 test failed"), wording_digest("2 tests failed"));
}

Test(symptom, the_last_complaint_is_not_a_wrappers_or_a_late_log_line)
{
    static const char text[] = "start\nFAIL: wrong total\nworker done\nmake: *** [test] Error 1\n";
    g_autoptr(GBytes) output = g_bytes_new_static(text, sizeof text - 1);
    g_autofree char *line = last_complaint(output);
    cr_assert_str_eq(line, "FAIL: wrong total");
}
