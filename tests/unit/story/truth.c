/* Sentences that are easy to get wrong, on small made-up runs. */
#include "../finding_sample.h"
#include "explain/code/source.h"
#include "explain/objects.h"
#include "explain/tell/explain.h"
#include "finding/words.h"

static struct race_side side_at(const struct finding *finding, guint index)
{
    const struct finding_event *event = FINDING_ITEM(finding->events, event, index);
    return (struct race_side){.thread = event->thread, .location = event->location, .event = event};
}

/* The story of a finding whose deciding pair is the events at these indexes. */
static const char *story_of(struct finding *finding, guint earlier, guint later)
{
    struct evidence *evidence = evidence_new(finding, NULL);
    const struct race race = {side_at(finding, earlier), side_at(finding, later), false};
    g_array_append_val(evidence->races, race);
    explain(finding, evidence);
    evidence_free(evidence);
    const char *story = "";
    FINDING_EACH (sentence, sentence, finding->story)
        story = formatted("%s%s\n", story, sentence->text);
    return story;
}

static const char *story_of_lock(bool is_delayed, uint16_t next_aspect)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 0, OP_MUTEX_LOCK, ASPECT_BEFORE, 0, 1);
    if (is_delayed) {
        sample_add_hold(finding, 0, OP_MUTEX_LOCK, 1);
        struct finding_intervention *fault = FINDING_ITEM(finding->schedule, intervention, 0);
        fault->action = ACTION_VALUE;
        fault->at.aspect = ASPECT_INJECTOR;
    }
    sample_add_event(finding, 0, OP_MUTEX_LOCK, ASPECT_BLOCK, 0, 1);
    sample_add_event(finding, 1, OP_MUTEX_LOCK, ASPECT_BEFORE, 0, 2);
    sample_add_event(finding, 0, OP_MUTEX_LOCK, next_aspect, 0, 1);
    return story_of(finding, 0, 2);
}

Test(truth, a_delay_in_a_lock_call_is_no_wait_for_the_lock)
{
    assert_contains(story_of_lock(true, ASPECT_AFTER), "T1 locks `a` at bank.c:1.");
    assert_contains(story_of_lock(true, ASPECT_WOKEN), "T1 has to wait for `a`");
    assert_contains(story_of_lock(false, ASPECT_WOKEN), "T1 has to wait for `a`");
}

static const char *story_of_line(uint32_t changed, uint32_t line)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 1, OP_MAY_WRITE, ASPECT_BEFORE, 0, 3);
    sample_add_event(finding, 0, OP_MAY_READ, ASPECT_BEFORE, 0, 1);
    sample_add_event(finding, 0, OP_MAY_WRITE, ASPECT_BEFORE, changed, line);
    return story_of(finding, 0, 1);
}

Test(truth, a_line_that_changes_a_variable_does_not_just_use_it)
{
    assert_lacks(story_of_line(0, 1), "uses");
    assert_contains(story_of_line(0, 1), "T1 runs a line that changes `a` at bank.c:1.\n");
    assert_contains(story_of_line(1, 1), "T1 runs a line that uses `a` at bank.c:1.");
    assert_contains(story_of_line(0, 2), "T1 runs a line that uses `a` at bank.c:1.");
}

Test(truth, a_go_package_is_no_name)
{
    g_autofree char *read = source_object_name("v := atomic.LoadInt32(&n)", OP_LOAD);
    g_autofree char *added = source_object_name("atomic.AddInt64(&s.hits, 1)", OP_ATOMIC);
    cr_assert_str_eq(read, "n");
    cr_assert_str_eq(added, "s.hits");
    cr_assert_null(source_object_name("atomic.StoreInt32(p, 1)", OP_ATOMIC));
    const char *file = write_text("a.go", "package a\nimport (\"time\"; sig \"os/signal\"\n"
                                          "\"math/rand/v2\")\nfunc f() { print(\"s\") }\n");
    cr_assert(source_names_package(file, "time.Second"));
    cr_assert(source_names_package(file, "sig"));
    cr_assert(source_names_package(file, "rand.N"));
    cr_assert_not(source_names_package(file, "s.hits"));
}

Test(truth, a_scripts_cell_is_one_thing_however_it_is_accessed)
{
    g_autoptr(finding_t) finding = finding_new();
    struct thread_record thread = {0};
    const struct run_result result = {.threads = &thread};
    struct objects *objects = objects_new(finding, &result, NULL);
    const uint64_t cell = OBJECT_IN_SCRIPT | 8000;
    const uint32_t plain = objects_add(objects, 0, OP_LOAD, cell, 0, NULL);
    cr_assert_eq(objects_add(objects, 0, OP_ATOMIC, cell, 0, NULL), plain);
    objects_free(objects);
}

static const char *story_of_updates(bool reads_again)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 0, OP_LOAD, ASPECT_BEFORE, 0, 1);
    sample_add_event(finding, 1, OP_LOAD, ASPECT_BEFORE, 0, 3);
    sample_add_event(finding, 1, OP_STORE, ASPECT_BEFORE, 0, 4);
    if (reads_again)
        sample_add_event(finding, 0, OP_LOAD, ASPECT_BEFORE, 0, 1);
    sample_add_event(finding, 0, OP_STORE, ASPECT_BEFORE, 0, 2);
    return story_of(finding, 1, finding->events->len - 1);
}

Test(truth, a_lost_update_has_the_write_that_is_lost)
{
    assert_contains(story_of_updates(false),
                    "T2 writes `a` at bank.c:4.\nT1 writes `a` at bank.c:2");
    assert_lacks(story_of_updates(true), "bank.c:4");
}
