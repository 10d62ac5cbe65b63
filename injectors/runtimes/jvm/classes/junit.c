#include "junit.h"

#include "calls.h"

#include <jostle.h>
#include <jostle_tests.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JUPITER "Lorg/junit/jupiter/"

enum { LONGEST_LINE = 1024, DEEPEST_VALUE = 32 };

static const struct generation {
    const char *tests;
    const char *disabled;
} generations[] = {{"Lorg/junit/Test; ", "Lorg/junit/Ignore;"},
                   {JUPITER "api/Test; " JUPITER "api/RepeatedTest; " JUPITER
                            "api/TestFactory; " JUPITER "api/TestTemplate; " JUPITER
                            "params/ParameterizedTest; ",
                    JUPITER "api/Disabled;"}};

static bool has_started;

/* JVMS 4.7.16: a count, and then values, which in an annotation have names. */
static void skip_values(struct reader *all, bool has_names, unsigned depth)
{
    all->broken |= depth > DEEPEST_VALUE;
    for (uint32_t left = read_number(all, 2); left > 0 && !all->broken; left--) {
        read_part(all, has_names ? 2 : 0);
        const uint32_t tag = read_number(all, 1);
        read_part(all, tag == 'e' ? 4 : tag == '[' ? 0 : 2);
        if (tag == '[' || tag == '@')
            skip_values(all, tag == '@', depth + 1);
    }
}

/* NULL for a method that is no test, or is disabled already. */
static const struct generation *find_generation(struct pool *pool, struct reader all)
{
    const struct generation *found = NULL;
    for (uint32_t left = read_number(&all, 2); left > 0 && !all.broken; left--) {
        const char *type = pool_text(pool, read_number(&all, 2));
        skip_values(&all, true, 0);
        for (size_t i = 0; i < sizeof generations / sizeof *generations; i++) {
            if (strcmp(type, generations[i].disabled) == 0)
                return NULL;
            found = is_any_of(type, generations[i].tests) ? &generations[i] : found;
        }
    }
    return all.broken ? NULL : found;
}

/* Not to standard output, which Maven's forked JVM keeps for its reports. */
static void print_line(const char *start, const char *rest)
{
    char line[LONGEST_LINE];
    if (write(STDERR_FILENO, line, jostle_format(line, sizeof line, "%s%s\n", start, rest)) < 0)
        jostle_give_up("the JVM that loads the tests has no standard error to list them on");
}

static void check_started(void)
{
    if (!has_started)
        print_line(JAVA_TEST_NOT_RUN, "");
}

void junit_test_starts(void)
{
    has_started = true;
}

bool junit_choose(struct pool *pool, const char *class, const char *method,
                  struct reader annotations, struct writer *disabled)
{
    const char *chosen = getenv(JAVA_TEST_VARIABLE);
    const struct generation *generation = chosen ? find_generation(pool, annotations) : NULL;
    if (!generation)
        return false;
    char name[LONGEST_LINE - sizeof JAVA_TEST_LISTED];
    jostle_format(name, sizeof name, "%s#%s", class, method);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    if (strcmp(name, chosen) == 0) {
        static bool is_checked;
        is_checked = is_checked || atexit(check_started) == 0;
        return true;
    }
    if (!*chosen)
        print_line(JAVA_TEST_LISTED, name);
    write_number(disabled, read_number(&annotations, 2) + 1, 2);
    write_bytes(disabled, annotations.at, reader_left(&annotations));
    write_number(disabled, pool_add_text(pool, generation->disabled) << 16, 4);
    return false;
}
