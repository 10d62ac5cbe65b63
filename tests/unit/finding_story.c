#include "explain/code/script.h"
#include "explain/code/source.h"
#include "explain/tell/explain.h"
#include "finding_sample.h"

static void assert_story(struct finding *finding, const char *expected)
{
    explain(finding, NULL);
    g_autoptr(GString) told = g_string_new(NULL);
    FINDING_EACH (sentence, sentence, finding->story)
        g_string_append_printf(told, "%s\n", sentence->text);
    cr_assert_str_eq(told->str, expected, "the story is:\n%s", told->str);
}

Test(finding_story, a_cycle_of_locks)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    assert_story(
        finding,
        "T1 locks `a` at bank.c:1, then stops before locking `b` at bank.c:2.\n"
        "Meanwhile T2 locks `b` at bank.c:3, then waits for `a` at bank.c:4, which T1 holds.\n"
        "T1 waits for `b` at bank.c:2, which T2 holds.\n"
        "Deadlock: each waits for the next in the cycle T1 -> T2 -> T1.\n");
}

Test(finding_story, a_wakeup_that_comes_too_early)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_DEADLOCK);
    sample_add_event(finding, 0, OP_LOAD, ASPECT_BEFORE, 0, 1);
    sample_add_hold(finding, 0, OP_COND_WAIT, 2);
    sample_add_event(finding, 1, OP_STORE, ASPECT_BEFORE, 0, 3);
    sample_add_event(finding, 1, OP_COND_SIGNAL, ASPECT_BEFORE, 1, 4);
    sample_add_wait(finding, 0, OP_COND_WAIT, 1, 2);
    FINDING_ITEM(finding->threads, thread, 1)->state = THREAD_ENDED;
    assert_story(
        finding,
        "T1 reads `a` at bank.c:1, then stops before waiting on `b` at bank.c:2.\n"
        "Meanwhile T2 writes `a` at bank.c:3; T1 never reads it again.\n"
        "T2 signals `b` at bank.c:4, too early: T1 is not waiting yet, so it misses the wakeup.\n"
        "T1 waits on `b` at bank.c:2, for ever.\n"
        "Deadlock: no other thread is left to wake it.\n");
}

Test(finding_story, leaves_out_what_does_not_conflict)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_EXIT);
    finding->failure.code = 3;
    g_clear_pointer(&finding->output, g_bytes_unref);
    sample_add_event(finding, 0, OP_LOAD, ASPECT_BEFORE, 0, 1);
    sample_add_hold(finding, 0, OP_STORE, 2);
    sample_add_event(finding, 1, OP_STORE, ASPECT_BEFORE, 1, 3);
    sample_add_event(finding, 1, OP_STORE, ASPECT_BEFORE, 0, 4);
    sample_add_event(finding, 0, OP_STORE, ASPECT_BEFORE, 0, 2);
    assert_story(finding, "T1 reads `a` at bank.c:1, then stops before writing `a` at bank.c:2.\n"
                          "Meanwhile T2 writes `a` at bank.c:4.\n"
                          "T1 goes on, and writes `a` at bank.c:2.\n"
                          "The target exits with status 3.\n");
}

Test(finding_story, a_script_is_told_in_its_own_lines)
{
    g_autoptr(finding_t) finding = sample_empty(FAILURE_DEADLOCK);
    g_free(finding->target->directory);
    finding->target->directory =
        g_path_get_dirname(write_text("app.rb", "Async do\n  upload\nend\n"));
    sample_add_wait(finding, 0, OP_EPOLL, INDEX_NONE, 1);
    FINDING_ITEM(finding->threads, thread, 1)->state = THREAD_ENDED;
    char *const backtraces[] = {
        g_strdup("Ruby backtrace\nloop.rb:9:in 'select'\n[4 in libraries]\napp.rb:1:in '<main>'"),
        g_strdup("Suspended Ruby fiber\nloop.rb:5:in 'transfer'\napp.rb:2:in 'block'\n")};
    g_array_append_vals(FINDING_ITEM(finding->threads, thread, 0)->backtraces, backtraces, 2);
    script_add_locations(finding);
    assert_story(finding, "T1 waits in epoll at app.rb:1, for ever.\n"
                          "A fiber of T1 stays suspended at loop.rb:5, in a call at app.rb:2.\n"
                          "Deadlock: no other thread is left to wake it.\n");
}

static void assert_name(const char *line, uint32_t operation, const char *expected)
{
    g_autofree char *name = source_object_name(line, operation);
    cr_assert_eq(g_strcmp0(name, expected), 0, "%s in %s", name, line);
}

Test(finding_story, takes_a_name_from_a_line_only_when_there_is_no_doubt)
{
    assert_name("pthread_mutex_lock(&pool->shards[i].lock);", OP_MUTEX_LOCK,
                "pool->shards[i].lock");
    assert_name("std::lock_guard<std::mutex> guard(mutex_);", OP_MUTEX_UNLOCK, "mutex_");
    assert_name("pthread_cond_wait(&q->ready, &q->lock);", OP_COND_WAIT, "q->ready");
    assert_name("t = atomic_fetch_add(&ring->tail, 1);", OP_ATOMIC, "ring->tail");
    assert_name("if (state.count.load() > 0)", OP_LOAD, "state.count");
    assert_name("node->next = node->next + 1;", OP_STORE, "node->next");
    assert_name("node->next = list->head;", OP_STORE, "node->next");
    assert_name("node->next = list->head;", OP_LOAD, NULL);
    assert_name("total = list->count;", OP_STORE, "total");
    assert_name("if (unlink(lock_path))", OP_FILE_CHANGE, "lock_path");
    assert_name("write(fd, text, 1);", OP_WRITE, NULL);
    assert_name("lock(&a); lock(&b);", OP_MUTEX_LOCK, NULL);
    assert_name("\xff count++;", OP_STORE, NULL);
}
