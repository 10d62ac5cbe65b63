/* A correct program cannot tell that its files are not the real ones. */
#include "machines.h"

static const char make_files[] = "rm -rf ./*; mkdir -p folder/inner empty; ln -s file link\n"
                                 "echo old | tee file twin >folder/inner/leaf; ln twin folder\n"
                                 "chmod 755 . folder; chmod 777 folder/inner\n";

static void assert_habits_hold(struct machine machine)
{
    g_auto(GStrv) lines = g_strsplit(on_machine(machine, "habits")->out, "\n", -1);
    cr_assert_gt(g_strv_length(lines), 10);
    assert_status(on_machine(machine, make_files), 0);
    assert_status(SHELL("chmod 755 . .. tmp"), 0);
    const char *before = state_of_work(machine);
    for (char **line = lines; **line; line++) {
        const char *search = formatted("search -- habits %s", strchr(*line, ' '));
        /* Which would say that a forked run had found what an earlier one left. */
        assert_lacks(require_pass(on_machine(machine, search))->err, "afresh");
    }
    cr_assert_str_eq(state_of_work(machine), before);
}

Test(invisible, the_habits_hold_on_real_files)
{
    assert_status(on_machine((struct machine){"namespaces", false},
                             formatted("for name in $(habits | cut -d' ' -f2); do\n"
                                       "%s habits $name; done",
                                       make_files)),
                  0);
}

Test(invisible, with_namespaces)
{
    assert_habits_hold((struct machine){"", false});
}

Test(invisible, with_namespaces_unprivileged)
{
    assert_habits_hold((struct machine){"", true});
}

Test(invisible, without_namespaces)
{
    assert_habits_hold((struct machine){"namespaces", false});
}

Test(invisible, without_namespaces_unprivileged)
{
    assert_habits_hold((struct machine){"namespaces", true});
}

Test(invisible, parallel_runs_have_their_own_tmp_without_namespaces)
{
    const char *name = formatted("/tmp/jostle-test-%u", g_random_int());
    const struct outcome *outcome =
        require_pass(on_machine((struct machine){"namespaces", false},
                                formatted("search --jobs 2 --runs 20 -- mkdir %s made", name)));
    assert_lacks(outcome->err, "one job");
    cr_assert(!file_exists(name) && !file_exists("work/made"));
}

Test(invisible, setup_and_check_share_the_copies)
{
    require_pass(
        on_machine((struct machine){"namespaces", false},
                   "mkdir old; search --setup 'mkdir old/new; echo a >$HERE/old/new/in' "
                   "--check 'cmp old/new/in $HERE/out && rm -r old' -- cp old/new/in out"));
    cr_assert_str_eq(SHELL("find work")->out, "work\nwork/old\n");
}

Test(invisible, setup_and_check_enter_and_run_what_only_their_run_has)
{
    require_pass(
        on_machine((struct machine){"namespaces", false},
                   "search --setup 'mkdir new; cd $HERE/new; cp /bin/touch .' "
                   "--check 'cd $HERE/new && $HERE/new/touch b && rm a b' -- touch new/a"));
    cr_assert_str_eq(SHELL("find work")->out, "work\n");
}

Test(invisible, also_to_a_program_that_is_not_controlled)
{
    const struct machine machine = {"", true};
    assert_status(on_machine(machine, make_files), 0);
    for (const char *const *habit = WORDS("renames_a_folder", "writes_through_a_hard_link"); *habit;
         habit++)
        require_pass(on_machine(machine, formatted("search --setup 'habits %s' -- true", *habit)));
}

Test(invisible, a_fifo_leads_outside)
{
    for (const char *const *lacks = WORDS("namespaces", ""); *lacks; lacks++)
        require_pass(on_machine((struct machine){*lacks, false},
                                "rm -f pipe; mkfifo pipe; exec 3<>pipe\n"
                                "search -- sh -ec 'echo >log; echo said >pipe' 3<&-\n"
                                "echo end >&3; read line <&3; test $line = said"));
}
