/* The story of each reference bug names the lines of its race. */
#include "support/support.h"

/* Only the numbered sentences and their excerpts. */
static const char *story_of(const struct outcome *outcome)
{
    const char *report = JOSTLE("report", finding_of(outcome))->out;
    const char *start = strstr(report, "\n  1. ");
    cr_assert(start, "%s", report);
    return formatted("%.*s", (int)(strstr(start, "\n\n") - start), start);
}

/* "file.c:N" for the first line of a source file that holds `code`. */
static const char *line_of(const char *file, const char *code)
{
    const char *text = read_text(source_path(file));
    const char *found = strstr(text, code);
    cr_assert(found, "%s has no %s", file, code);
    unsigned line = 1;
    for (; text < found; text++)
        line += *text == '\n';
    return formatted("%s:%u", strrchr(file, '/') + 1, line);
}

Test(report_stories, fiber_pool_reenters_its_wait_and_spends_the_wakeup)
{
    const char *story = story_of(assert_found(
        "deadlock", "--inject", "finalizer:hook=fiber_scheduler_block,call=fiber_run_finalizers",
        "--runs", "200", "--", built_path("repros/fiber-pool")));
    assert_contains(story, "runs `fiber_run_finalizers` inside `fiber_scheduler_block`");
    assert_contains(
        story, formatted("still inside `await_completion` at %s, and now enters it again",
                         line_of("repros/fiber_pool/worker_pool.c", "fiber_protect(block_fiber")));
    assert_contains(story, line_of("repros/fiber_pool/runtime/event_loop.c",
                                   "atomic_fetch_add(&task->wakeups"));
    assert_contains(story, line_of("repros/fiber_pool/runtime/event_loop.c",
                                   "atomic_fetch_sub(&task->wakeups"));
    assert_contains(story, "the inner wait uses up the outer one's wakeup");
    assert_contains(story, "waits in epoll");
}

/* Each of its three windows lies next to the tail's reset or to the draw of a ticket. */
Test(report_stories, task_ring_shows_a_dispatch_meeting_a_late_worker)
{
    const char *story =
        story_of(assert_found(NULL, "--runs", "2000", "--", built_path("repros/task-ring")));
    assert_contains(story, " stops ");
    assert_contains(story, "Meanwhile ");
    assert_contains(story, "atomically updates `");
    cr_assert(strstr(story, "task_tail` at ring.h:") || strstr(story, "task_count` at ring.h:") ||
                  strstr(story, "pending` at ring.h:"),
              "%s", story);
}

Test(report_stories, a_lost_signal_is_named_with_the_flag_that_went_unseen)
{
    const char *file = "repros/catalog/cond_stop_flag_unlocked.c";
    const char *story = story_of(assert_found(
        "deadlock", "--runs", "5000", "--", built_path("repros/catalog/cond_stop_flag_unlocked")));
    assert_contains(story, formatted("reads `stop` at %s", line_of(file, "!atomic_load(&stop)")));
    assert_contains(story, "signals `has_work`");
    assert_contains(story, "too early");
}

Test(report_stories, a_cycle_names_each_lock_and_its_holder)
{
    const char *story = story_of(assert_found("deadlock", "--runs", "2000", "--",
                                              built_path("repros/catalog/three_lock_cycle")));
    assert_contains(story, "waits for `journal.lock`");
    assert_contains(story, "waits for `search_index.lock`");
    assert_contains(story, "waits for `cache.lock`");
    cr_assert(g_regex_match_simple("cycle (T\\d) -> T\\d -> T\\d -> \\1\\.", story, 0, 0), "%s",
              story);
}

Test(report_stories, a_livelock_says_who_spins)
{
    const char *story =
        story_of(assert_found("livelock", "--runs", "200", "--", target_path("report_spin")));
    assert_contains(story, formatted("T1 (main) spins at %s",
                                     line_of("tests/targets/report_spin.c", "_pause()")));
}

Test(report_stories, a_race_is_told_though_the_log_has_long_moved_on)
{
    const struct outcome *outcome =
        assert_found("exit", "--runs", "200", "--", target_path("report_spin"), "long");
    const char *story = story_of(outcome);
    assert_contains(story, formatted("reads `pending` at %s", line_of("tests/targets/report_spin.c",
                                                                      "before = atomic_load")));
    assert_contains(story, "Meanwhile ");
}

static void assert_opens_and_replays(const char *finding)
{
    assert_contains(JOSTLE("report", finding)->out, "waits for `accounts[1].lock` at ");
    assert_contains(JOSTLE("report", finding)->out, "bank.c:25");
    assert_contains(JOSTLE("report", finding, "--format", "perfetto")->out, "blocks in locking");
    const struct outcome *outcome =
        JOSTLE("replay", finding, "--json", "--", target_path("report_bank"));
    assert_status(outcome, 1);
    cr_assert_eq(result_integer(outcome, "matched"), 1);
    cr_assert_eq(result_integer(outcome, "reproduced"), 1);
}

Test(report_stories, findings_of_released_versions_still_open)
{
    assert_opens_and_replays(source_path("tests/data/finding-v1"));
    assert_opens_and_replays(source_path("tests/data/finding-v2"));
    assert_opens_and_replays(source_path("tests/data/finding-v3"));
}

Test(report_stories, load_gate_stalls_before_its_mark_while_the_rival_starts)
{
    const char *story = story_of(assert_found("exit", "--inject", "stall", "--runs", "3000", "--",
                                              built_path("repros/load-gate")));
    assert_contains(story, " stalls for ");
    assert_contains(story, formatted("`await_free_gate` at %s",
                                     line_of("repros/load_gate/gate.c", "if (looks_free(world))")));
    assert_contains(story, "This check comes too early");
    assert_contains(story, "ends in start_command)");
    assert_contains(story, "goes on, and forks ");
    assert_contains(story, "two commands ran at the same time");
}

Test(report_stories, a_sanitizer_report_ends_the_story_with_both_accesses)
{
    write_text("freed.c", "#include <stdlib.h>\nint main(void) {\nvolatile int *p = malloc(4);\n"
                          "free((void *)p);\nreturn *p; }\n");
    assert_status(RUN("gcc", "-g", "-fsanitize=address", "freed.c", "-o", "freed"), 0);
    for (int symbolize = 0; symbolize < 2; symbolize++) {
        set_variable("ASAN_OPTIONS", formatted("symbolize=%d", symbolize));
        const struct outcome *outcome = assert_found("sanitizer", "--", "./freed");
        assert_contains(story_of(outcome), "heap-use-after-free: READ of size 4 at freed.c:5.");
        assert_contains(story_of(outcome), "That memory was freed at freed.c:4.");
        assert_contains(strstr(outcome->err, "previously allocated"), "freed.c:3");
    }
}

Test(report_stories, says_which_check_failed)
{
    const char *script = "echo fine; echo 'an ERROR here'; echo done";
    assert_contains(story_of(assert_found("check", "--check", "true", "--fail-on-output", "ERR",
                                          "--", "sh", "-c", script)),
                    "matches `--fail-on-output`: an ERROR here");
    assert_contains(story_of(assert_found("check", "--check", "false", "--fail-on-output",
                                          "nothing", "--", "sh", "-c", script)),
                    "The `--check` command fails");
}

/* The run that records values must not look at a page that it once could read. */
Test(report_stories, a_use_of_unmapped_memory_is_told_in_full)
{
    const char *story =
        story_of(assert_found("signal", "--runs", "200", "--", target_path("story/unmapped")));
    assert_contains(story, "The run fails when T2 (reader) reads ");
}
