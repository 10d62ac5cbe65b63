/* An event is told as what it did, and no name is taken from what is not one. */
#include "../finding_sample.h"
#include "explain/code/script.h"
#include "explain/code/source.h"
#include "explain/contrast/trials.h"
#include "explain/inner_blocks.h"
#include "explain/tell/explain.h"
#include "explain/tell/story.h"

static const char *words_for(struct finding *finding, guint index)
{
    struct story story = {.finding = finding,
                          .evidence = evidence_new(finding, NULL),
                          .texts = g_ptr_array_new_with_free_func(g_free)};
    const char *words =
        formatted("%s", story_operation(&story, FINDING_ITEM(finding->events, event, index)));
    g_ptr_array_unref(story.texts);
    evidence_free(story.evidence);
    return words;
}

Test(wording, the_end_of_a_wait_is_not_its_start)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 0, OP_COND_WAIT, ASPECT_BEFORE, 0, 1);
    sample_add_event(finding, 0, OP_COND_WAIT, ASPECT_WOKEN, 0, 1);
    sample_add_event(finding, 0, OP_COND_WAIT, ASPECT_AFTER, 0, 1);
    cr_assert_str_eq(words_for(finding, 0), "waits on `a` at bank.c:1");
    cr_assert_str_eq(words_for(finding, 1), "wakes from waiting on `a` at bank.c:1");
    cr_assert_str_eq(words_for(finding, 2), "returns from waiting on `a` at bank.c:1");
}

Test(wording, an_atomic_that_changes_nothing_says_so)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 0, OP_ATOMIC, ASPECT_BEFORE, 0, 1);
    struct event_detail *detail = &FINDING_ITEM(finding->events, event, 0)->detail;
    *detail = (struct event_detail){1, 1, .flags = HAS_VALUE_BEFORE | HAS_VALUE_AFTER};
    assert_contains(words_for(finding, 0), "stays the same");
    detail->after = 2;
    assert_lacks(words_for(finding, 0), "stays the same");
}

Test(wording, a_lock_is_not_held_before_its_holder_has_it)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_DEADLOCK);
    sample_add_wait(finding, 0, OP_MUTEX_LOCK, 0, 1);
    sample_add_event(finding, 1, OP_MUTEX_LOCK, ASPECT_BEFORE, 0, 2);
    FINDING_ITEM(finding->threads, thread, 0)->holder = 1;
    FINDING_ITEM(finding->threads, thread, 1)->state = THREAD_ENDED;
    FINDING_ITEM(finding->threads, thread, 1)->operation = OP_THREAD_EXIT;
    explain(finding, NULL);
    cr_assert_str_eq(FINDING_ITEM(finding->story, sentence, 0)->text, "T2 locks `a` at bank.c:2.");
    assert_contains(FINDING_ITEM(finding->story, sentence, 1)->text, "T1 waits for `a`");
}

Test(wording, an_operator_or_a_type_is_no_name)
{
    cr_assert_null(source_object_name("delete[] buffer;", OP_LOAD));
    cr_assert_null(source_object_name("return new char[size];", OP_LOAD));
}

/* Whether a change of `pool` on that line, in that function, is kept out of the story. */
static bool is_dropped(const char *function, const char *line)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    sample_add_event(finding, 0, OP_MAY_WRITE, ASPECT_BEFORE, 0, 1);
    struct finding_frame *frame =
        FINDING_ITEM(FINDING_ITEM(finding->locations, location, 0)->frames, frame, 0);
    g_free(frame->function);
    g_free(frame->file);
    *frame = (struct finding_frame){
        .function = g_strdup(function), .file = g_strdup("/a.rb"), .line = 1};
    struct finding_source *source = FINDING_ADD(finding->sources, source);
    source->file = g_strdup("/a.rb");
    *FINDING_ADD(source->lines, line) = (struct finding_line){1, g_strdup(line)};
    g_autofree struct details *details = g_new0(struct details, 1);
    details->tables.text_bytes = (uint32_t)g_strlcpy(details->texts + 1, "pool", sizeof "pool") + 1;
    FINDING_ITEM(finding->events, event, 0)->detail.name = 1;
    struct callers *callers = callers_new(finding, NULL, details);
    inner_blocks_drop_assignments(finding, callers);
    callers_free(callers);
    return FINDING_ITEM(finding->events, event, 0)->is_internal;
}

Test(wording, a_block_does_not_make_the_assignment_around_it)
{
    cr_assert(is_dropped("block in <main>", "pool = Pool.new { connect }"));
    cr_assert(is_dropped("<lambda>", "pool = Pool(lambda: connect())"));
    cr_assert_not(is_dropped("start", "pool = Pool.new { connect }"));
    cr_assert_not(is_dropped("block in <main>", "pool = Pool.new { pool = nil }"));
    cr_assert_not(is_dropped("block in <main>", "Thread.new { pool = nil }"));
}

Test(wording, a_java_source_is_found_under_its_root_if_only_one_has_it)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    g_free(finding->target->directory);
    finding->target->directory = g_strdup(scratch_path("a [b]"));
    assert_status(SHELL("for root in src/main/java/shop one/src/test/java/cart one/src/main/java/x "
                        "two/src/main/java/x; do mkdir -p \"a [b]/$root\" && "
                        ": > \"a [b]/$root/A.java\"; done"),
                  0);
    const char *const cases[][2] = {{"shop/A.java", "src/main/java/shop/A.java"},
                                    {"cart/A.java", "one/src/test/java/cart/A.java"},
                                    {"x/A.java", "x/A.java"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = script_source_path(finding, cases[i][0]);
        cr_assert_str_eq(path, formatted("%s/%s", finding->target->directory, cases[i][1]));
    }
}

Test(wording, no_trial_starts_after_the_deadline)
{
    struct trials trials = trials_begin(NULL, &(struct run_plan){0}, &(struct failure){0}, 0);
    cr_assert_not(trials_may_go_on(&trials));
    trials.deadline = UINT64_MAX;
    cr_assert(trials_may_go_on(&trials));
}
