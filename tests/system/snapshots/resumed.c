/* Runs that start from a snapshot. The target fails unless each run gets its state back, and the
 * search would then say that it had given the snapshot up. */
#include "../isolation/machines.h"

#define AFTER_START_UP "began after an undisturbed start-up"
#define AT_FIRST_CHOICE "began at the first choice"
#define GIVEN_UP "snapshot: one was given up, because "

/* A dozen are whole runs. */
#define RUNS "18"

static const char *settled(void)
{
    return target_path("snapshots/settled");
}

static const struct outcome *assert_resumes(const struct outcome *outcome)
{
    assert_contains(require_pass(outcome)->err, AFTER_START_UP);
    assert_lacks(outcome->err, GIVEN_UP);
    return outcome;
}

Test(resumed, threads_keep_their_ids_and_registers)
{
    assert_resumes(SEARCH("--runs", RUNS, "--", settled(), "threads"));
}

Test(resumed, pipes_counters_timers_and_epoll_sets_come_back)
{
    assert_resumes(SEARCH("--runs", RUNS, "--", settled(), "events"));
}

Test(resumed, a_copy_that_runs_again_in_place_gets_everything_back)
{
    assert_contains(assert_resumes(SEARCH("--runs", "40", "--", settled(), "echo"))->err,
                    "restarted in place");
}

Test(resumed, so_does_a_large_one_that_changes_its_files_settings_and_older_memory)
{
    assert_contains(assert_resumes(SEARCH("--runs", "30", "--", settled(), "large"))->err,
                    "restarted in place");
}

Test(resumed, sockets_come_back)
{
    require_namespaces();
    assert_resumes(SEARCH("--runs", RUNS, "--", settled(), "sockets"));
}

Test(resumed, children_and_shared_memory_come_back)
{
    assert_resumes(SEARCH("--runs", RUNS, "--", settled(), "processes"));
}

Test(resumed, a_signal_for_a_parents_death_stands_in_the_way_only_if_it_is_due)
{
    const char *orphan = target_path("snapshots/orphan");
    assert_resumes(SEARCH("--runs", RUNS, "--", orphan));
    assert_contains(assert_passes("--runs", RUNS, "--", orphan, "orphaned")->err,
                    "is signalled when its parent ends");
}

static const struct outcome *search_among_files(struct machine machine)
{
    assert_status(on_machine(machine, "mkdir old; printf real | tee old/changed >old/removed"), 0);
    assert_status(RUN("install", settled(), "bin/settled"), 0);
    const char *before = state_of_work(machine);
    const struct outcome *outcome =
        assert_resumes(on_machine(machine, "search --runs " RUNS " -- settled files"));
    cr_assert_str_eq(state_of_work(machine), before);
    return outcome;
}

Test(resumed, files_come_back_in_a_view)
{
    const struct outcome *outcome = search_among_files((struct machine){"", .unprivileged = true});
    assert_contains(outcome->err, AT_FIRST_CHOICE);
}

Test(resumed, files_come_back_among_copies)
{
    search_among_files((struct machine){"namespaces", .unprivileged = false});
}

Test(resumed, state_that_cannot_be_rebuilt_is_named)
{
    const struct outcome *outcome = assert_passes("--runs", RUNS, "--", settled(), "inotify");
    assert_contains(outcome->err, GIVEN_UP "it has anon_inode:inotify open");
    assert_lacks(outcome->err, AFTER_START_UP);
}

Test(resumed, a_snapshot_that_misleads_is_given_up_and_fails_nothing)
{
    const struct outcome *outcome = assert_passes("--runs", RUNS, "--", settled(), "seals");
    assert_contains(outcome->err, GIVEN_UP "a run from it differed");
}
