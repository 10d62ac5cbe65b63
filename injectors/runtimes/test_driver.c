#include "test_driver.h"

#include <jostle_tests.h>
#include <stddef.h>
#include <string.h>

#define SCRIPT(name, file)                                                      \
    extern const char name[];                                                   \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
            ": .incbin \"injectors/drivers/" file "\"\n.byte 0\n.popsection")

SCRIPT(python_driver, "jostle_driver.py");
SCRIPT(pytest_adapter, "jostle_pytest.py");
SCRIPT(unittest_adapter, "jostle_unittest.py");
SCRIPT(ruby_driver, "jostle_driver.rb");
SCRIPT(rspec_adapter, "jostle_rspec.rb");
SCRIPT(minitest_adapter, "jostle_minitest.rb");

static const struct {
    const char *name;
    const char *source;
} adapters[] = {{"jostle_pytest", pytest_adapter},
                {"jostle_unittest", unittest_adapter},
                {"jostle_rspec", rspec_adapter},
                {"jostle_minitest", minitest_adapter}};

/* How the paths of the runners' own scripts begin. */
static const char *const machinery[] = {
    "<jostle>",           "_pytest/",          "pluggy/",
    "unittest/case.py",   "unittest/suite.py", "unittest/result.py",
    "unittest/runner.py", "rspec-core-",       "minitest-"};

static bool is_driving;

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *source_of(const char *name)
{
    for (size_t i = 0; i < sizeof adapters / sizeof adapters[0]; i++)
        if (strcmp(adapters[i].name, name) == 0)
            return adapters[i].source;
    return "";
}

const char *driver_answer(const char *question)
{
    const char *rest = NULL;
    if (strcmp(question, "loading") == 0)
        return tests_are_loading() ? "yes" : "";
    if ((rest = after(question, "source ")))
        return source_of(rest);
    if (strcmp(question, "fork") == 0)
        return tests_expect_fork() ? "yes" : "";
    if (strcmp(question, "request") == 0)
        return tests_request();
    if (strcmp(question, "process") == 0)
        return tests_describe_program();
    if ((rest = after(question, "reply ")))
        tests_reply(rest);
    if ((rest = after(question, "missing ")))
        tests_lack(rest);
    if (strcmp(question, "screen") == 0 || strcmp(question, "search") == 0) {
        is_driving = true;
        tests_begin();
    }
    return "";
}

bool driver_spares(const char *library)
{
    for (size_t i = 0; is_driving && library && i < sizeof machinery / sizeof machinery[0]; i++)
        if (after(library, machinery[i]))
            return true;
    return false;
}
