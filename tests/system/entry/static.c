/* A static program, which the runtime has to load itself. tests/runtimes/entry has other builds. */
#include "entry.h"

#define HABITS target_path("entry/habits")

Test(entry, a_static_program_behaves_as_it_does_alone)
{
    assert_habits_pass(HABITS);
}

Test(entry, the_story_and_the_debugger_show_its_own_line)
{
    assert_story_and_debugger_show_own_line(HABITS);
}

Test(entry, injectors_and_helpers_reach_it)
{
    assert_faults_reach_it(HABITS);
    assert_plug_in_works(HABITS);
}

Test(entry, only_the_unguarded_parts_of_its_libc_have_sites)
{
    assert_found("signal", "--runs", "300", "--no-shrink", "--", HABITS, "shares_strtok");
    assert_lacks(assert_passes("--runs", "5", "--", HABITS, "spins")->err, "no room for a hook");
}

Test(entry, it_is_entered_as_a_child_and_as_a_scripts_interpreter)
{
    const char *script = write_text("script", formatted("#!%s loses_a_wakeup\n", HABITS));
    assert_found("deadlock", "--runs", "500", "--no-shrink", "--", script);
    assert_found("deadlock", "--runs", "500", "--no-shrink", "--", "sh", "-c", "./script; :");
}

Test(entry, it_needs_no_privilege_and_no_namespaces)
{
    assert_status(RUN("cp", HABITS, target_path("isolation/lacking"), "."), 0);
    const struct outcome *outcome =
        INVOKE(.argv = WORDS("./lacking", "namespaces,landlock,listener", "jostle", "run", "--json",
                             "--jobs", "1", "--seed", "1", "--runs", "500", "--no-shrink", "--",
                             "./habits", "loses_a_wakeup"),
               .unprivileged = true);
    require_failure(outcome, "deadlock");
}

Test(entry, one_that_exec_would_refuse_is_still_refused)
{
    assert_status(SHELL(formatted("cp '%s' plain; chmod -x plain", HABITS)), 0);
    assert_controlled(SEARCH("--runs", "1", "--", "sh", "-c", "./plain; test $? = 126"));
    const char *busy =
        "chmod +x plain; exec 3>>plain; ./plain spins && exit 1; exec 3>&-; ./plain spins";
    assert_status(SHELL(busy), 0);
    assert_controlled(SEARCH("--runs", "1", "--", "sh", "-c", busy));
}

Test(entry, a_packed_program_is_no_pass)
{
    assert_refused(SEARCH("--runs", "2", "--", HABITS, "unpacks_itself"), "not packed");
    assert_refused(SEARCH("--runs", "2", "--", "sh", "-c", "\"$0\" unpacks_itself; :", HABITS),
                   "not packed");
}

Test(entry, its_runs_restart_in_place)
{
    assert_contains(assert_passes("--runs", "100", "--", HABITS, "spins")->err, "in place");
}

Test(entry, a_check_for_leaks_is_refused)
{
    assert_refused(SEARCH("--leaks", "--runs", "2", "--", HABITS, "spins"), "static");
}

/* The runtime finds these by their bytes when it enters a program. */
Test(entry, the_runtime_reads_the_thread_pointer_in_one_form)
{
    const char *others = SHELL(formatted("objdump -d '%s' | grep '%%fs' | grep -vE "
                                         "'64 4[8c] .. .[4c] 25 00 00.*%%fs:0x0\\b|%%fs:\\(|"
                                         "%%fs:0x(28|30)$' || :",
                                         built_path("lib/libjostle.so")))
                             ->out;
    cr_assert_str_empty(others, "%s", others);
}
