/* The JVM's adapter: bugs are found and told in Java's terms, and their fixes pass. */
#include "languages.h"

#define JARS "/usr/share/java/"

static const char *source(const char *name)
{
    return source_path(formatted("tests/targets/languages/%s", name));
}

static void compile(const char *name, const char *class_path)
{
    set_variable("PATH", "/usr/bin:/bin");
    assert_status(RUN("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-cp", class_path,
                      "-d", ".", source(name)),
                  0);
}

static const char *check_case(const char *name, const char *kind)
{
    const char *finding =
        finding_of(assert_found(kind, "--runs", "30", "--", "java", "Races", name, "buggy"));
    assert_passes("--runs", "8", "--", "java", "Races", name, "fixed");
    return finding;
}

Test(java, races_are_found_and_told)
{
    compile("Races.java", ".");
    const char *finding = check_case("field", "exit");
    assert_replays(finding, 3);
    assert_contains(report_of(finding), "`Races.count`");
    assert_cites(finding, "Races.java", "field");
    assert_found("exit", "--runs", "30", "--no-shrink", "--", "java", "Races", "methods", "buggy");
    assert_found("exit", "--runs", "30", "--no-shrink", "--", "java", "Races", "list", "buggy");
}

Test(java, a_deadlock_names_the_owners_of_monitors)
{
    compile("Races.java", ".");
    const char *finding = check_case("monitors", "deadlock");
    assert_cites(finding, "Races.java", "monitors");
    assert_contains(report_of(finding), "each waits for the next");
    assert_contains(report_of(finding), "in 'Races.nest'");
    assert_lacks(report_of(finding), "CompilerThre");
    assert_passes("--runs", "2", "--", "java", "Races", "asleep", "fixed");
}

Test(java, uncaught_exceptions_and_a_missing_adapter_do_not_pass)
{
    write_text("Dies.java", "class Dies { public static void main(String[] args) {\n"
                            "    new Thread(() -> args[9].length()).start(); } }");
    assert_status(RUN("javac", "-J-XX:TieredStopAtLevel=1", "Dies.java"), 0);
    assert_found("check", "--runs", "1", "--no-shrink", "--", "java", "Dies");
    assert_passes("--runs", "2", "--inject", "java:uncaught=pass", "--", "java", "Dies");
    assert_refused(SEARCH("--runs", "2", "--no-inject", "java", "--", "java", "Dies"),
                   "run generated code");
}

Test(java, rewriting_does_not_show)
{
    compile("Unchanged.java", ".");
    const struct outcome *plain = RUN("java", "Unchanged");
    const struct outcome *controlled = JOSTLE("once", "--seed", "1", "--", "java", "Unchanged");
    assert_status(controlled, 0);
    assert_contains(plain->out, "synchronized long Unchanged.pick(int)");
    cr_assert_str_eq(controlled->out, plain->out);
}

Test(java, suite_runs_each_junit_test_alone)
{
    compile("junit/Hits4Test.java", JARS "junit4.jar");
    const struct outcome *suite =
        JOSTLE("suite", "--json", "--jobs", "1", "--seed", "1", "--runs", "10", "--time", "5m",
               "--no-shrink", "--", "java", "-cp", ".:" JARS "junit4.jar",
               "org.junit.runner.JUnitCore", "Hits4Test");
    assert_status(suite, 1);
    const json_t *tests = json_object_get(suite->result, "tests");
    cr_assert_eq(json_array_size(tests), 2, "%s", suite->description);
    for (size_t i = 0; i < 2; i++) {
        const json_t *test = json_array_get(tests, i);
        const bool races =
            g_str_equal(json_string_value(json_object_get(test, "name")), "Hits4Test#races");
        cr_assert_str_eq(json_string_value(json_object_get(test, "verdict")),
                         races ? "failed" : "passed", "%s", suite->description);
    }
}

Test(java, code_with_few_points_does_not_hide_a_race)
{
    write_text("Ids.java", "class Ids { static int next;\n"
                           "    static class A { static final int ID = next++; }\n"
                           "    static class B { static final int ID = next++; }\n"
                           "    public static void main(String[] args) throws Exception {\n"
                           "        Thread other = new Thread(() -> String.valueOf(A.ID));\n"
                           "        other.start(); int mine = B.ID; other.join();\n"
                           "        System.exit(mine == A.ID ? 1 : 0); } }");
    const char *body = "n++;";
    for (int i = 0; i < 12; i++)
        body = formatted("%s%s", body, body);
    write_text("Large.java", formatted("class Large { static int n; static void count() { %s }\n"
                                       "    public static void main(String[] args) {\n"
                                       "        new Thread(Large::count).start(); } }",
                                       body));
    assert_status(RUN("javac", "-J-XX:TieredStopAtLevel=1", "Ids.java", "Large.java"), 0);
    assert_found("exit", "--runs", "20", "--no-shrink", "--", "java", "Ids");
    assert_refused(SEARCH("--runs", "2", "--", "java", "Large"), "Large.count is too large");
}
