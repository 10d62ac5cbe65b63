/* What `jostle suite` costs on tests that have nothing to reorder. */
#include "bench.h"

#include <stdio.h>

enum { SMALL = 1000, LARGE = 10000, TESTS_A_FILE = 100 };

/* Writes the suite's files in a folder named after its size, and returns the command for it. */
static char *write_scripts(const char *command, const char *name, const char *head,
                           const char *test, const char *tail, int count)
{
    for (int file = 0; file < count / TESTS_A_FILE; file++) {
        g_autofree char *number = g_strdup_printf("%d", file);
        g_autoptr(GString) text = g_string_new(head);
        for (int i = 0; i < TESTS_A_FILE; i++) {
            g_autofree char *index = g_strdup_printf("%d", i);
            g_string_replace(g_string_append(text, test), "INDEX", index, 0);
        }
        g_string_replace(g_string_append(text, tail), "FILE", number, 0);
        g_autofree char *folder = g_strdup_printf("tests%d", count);
        g_autoptr(GString) path = g_string_new(NULL);
        g_string_printf(path, "%s/%s", folder, name);
        g_string_replace(path, "FILE", number, 0);
        g_mkdir_with_parents(folder, 0700);
        g_file_set_contents(path->str, text->str, -1, NULL);
    }
    return g_strdup_printf("%s tests%d", command, count);
}

static char *googletest_suite(int count)
{
    return g_strdup_printf("build/bench/gtest %d", count);
}

static char *pytest_suite(int count)
{
    return write_scripts("pytest-3", "test_FILE.py", "",
                         "def test_INDEX():\n    assert sorted([INDEX, -1])[0] == -1\n", "", count);
}

static char *rspec_suite(int count)
{
    return write_scripts("rspec", "FILE_spec.rb", "RSpec.describe 'file FILE' do\n",
                         "  it('sorts INDEX') { expect([INDEX, -1].min).to eq(-1) }\n", "end\n",
                         count);
}

static double search_seconds(const char *command)
{
    g_autofree char *search = g_strconcat("jostle suite --time 10m --jobs 1 -- ", command, NULL);
    return plain_seconds(search);
}

/* The runner's own run comes first, and leaves its caches as a user's would be. */
static void compare(const char *runner, char *(*make_suite)(int count))
{
    g_autofree char *small = make_suite(SMALL), *large = make_suite(LARGE);
    const double plain = plain_seconds(small), few = search_seconds(small);
    const double many = measure("%s", large).status == 0 ? search_seconds(large) : NAN;
    printf("  %s\n", runner);
    show("  1,000 tests, plainly", plain * 1e3, "ms");
    show_at_most("  under jostle suite, against that", few / plain, "times", 3);
    show_at_most("  10,000 tests, against 1,000", many / few, "times", 12);
}

void bench_suite(void)
{
    compare("GoogleTest", googletest_suite);
    compare("pytest", pytest_suite);
    compare("RSpec", rspec_suite);
}
