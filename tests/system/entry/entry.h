/* What the tests of entered programs share. `program` is a build of tests/targets/entry/habits.c.
 */
#ifndef JOSTLE_TEST_ENTRY_H
#define JOSTLE_TEST_ENTRY_H

#include "support/scripts.h"
#include "system/calls_cases.h"

#define HABITS_SOURCE source_path("tests/targets/entry/habits.c")

/* Under control throughout, and with no need to give up forking the runs. */
static inline void assert_controlled(const struct outcome *outcome)
{
    require_pass(outcome);
    assert_lacks(outcome->err, "real time");
    assert_lacks(outcome->err, "could not be");
    assert_lacks(outcome->err, "afresh");
}

static inline void assert_habits_pass(const char *program)
{
    g_auto(GStrv) names = cases_of("entry/habits", "real");
    for (char **name = names; *name; name++) {
        assert_status(RUN(program, *name), 0);
        assert_controlled(SEARCH("--runs", "12", "--", program, *name));
    }
    assert_controlled(SEARCH("--runs", "1", "--", program, "sleeps_for_an_hour"));
}

/* Returns the finding. */
static inline const char *assert_wakeup_is_lost(const char *program)
{
    const char *finding =
        finding_of(assert_found("deadlock", "--runs", "500", "--", program, "loses_a_wakeup"));
    assert_replays(finding, 3);
    return finding;
}

static inline void assert_story_and_debugger_show_own_line(const char *program)
{
    const char *finding = assert_wakeup_is_lost(program);
    const char *line = line_with(HABITS_SOURCE, "waits for ever");
    const char *report = JOSTLE("report", finding)->out;
    assert_contains(report, formatted("waits on `changed` at %s", line));
    assert_contains(report, "waits for T2 (await_stop) to end");
    const struct outcome *gdb = JOSTLE("debug", finding, "--", "-batch");
    assert_status(gdb, 0);
    assert_contains(gdb->out, "thread 2 in await_stop");
    assert_contains(gdb->out, line);
}

static inline void assert_faults_reach_it(const char *program)
{
    assert_contains(assert_found("signal", "--runs", "200", "--", program, "trusts_a_wakeup")->err,
                    "spurious");
    assert_found("signal", "--runs", "30", "--no-shrink", "--", program, "takes_a_choice");
    assert_contains(assert_found("signal", "--inject", "fail:call=malloc", "--runs", "30", "--",
                                 program, "reports_errors_in_a_thread")
                        ->err,
                    "emory");
}

/* It uses glibc, its own thread-local variable, and the program's errno. */
static inline void assert_plug_in_works(const char *program)
{
    write_text("broken.c",
               "#include <errno.h>\n#include <jostle.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
               "static const char *start(void);\n"
               "JOSTLE_INJECTOR(broken) = {JOSTLE_ABI, \"broken\", \"\", .start = start};\n"
               "static __thread int calls = 40;\n"
               "static int fetch(void) {\n"
               "  if (!jostle_choose(&broken, 2)) return 0;\n"
               "  char *text = malloc(40); snprintf(text, 40, \"%.1f\", ++calls / 2.0);\n"
               "  jostle_describe(\"fetches %s\", text); free(text);\n"
               "  errno = EPIPE; return -1; }\n"
               "static const char *start(void) { jostle_replace(\"fetch\", fetch); return 0; }\n");
    assert_status(RUN("cc", "-shared", "-fPIC", "-I", source_path("kit/include"), "-o", "broken.so",
                      "broken.c"),
                  0);
    const char *said = assert_found("signal", "--inject", "./broken.so", "--runs", "30", "--",
                                    program, "reports_errors_in_a_thread")
                           ->err;
    assert_contains(said, "fetches 20.5");
    assert_contains(said, "stopped: Broken pipe");
}

#endif
