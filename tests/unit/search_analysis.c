#include "record/analysis.h"
#include "search_record.h"

enum { X = 0x1000, Y = 0x2000, LOCK = 0x3000, OTHER_LOCK = 0x4000, SEMAPHORE = 0x5000 };

static struct record record;
static struct analyser *analyser;

static void set_up(void)
{
    analyser = analyser_new();
    record_start(&record, 3);
}

static void tear_down(void)
{
    analyser_free(analyser);
}

TestSuite(search_analysis, .init = set_up, .fini = tear_down);

static const struct conflict *conflict_between(uint64_t earlier, uint64_t later)
{
    const struct analysis *analysis = analyse(analyser, &record.result);
    for (uint32_t i = 0; i < analysis->conflict_count; i++)
        if (site_address(analysis->conflicts[i].earlier) == earlier &&
            site_address(analysis->conflicts[i].later) == later)
            return &analysis->conflicts[i];
    return NULL;
}

static const struct conflict *required_conflict(uint64_t earlier, uint64_t later)
{
    const struct conflict *conflict = conflict_between(earlier, later);
    if (!conflict)
        g_error("sites %d and %d are not in conflict", (int)earlier, (int)later);
    return conflict;
}

Test(search_analysis, a_store_and_a_load_conflict_at_their_first_and_last_meetings)
{
    for (int i = 0; i < 3; i++) {
        record_access(&record, 1, 10, OP_STORE, X);
        record_access(&record, 2, 20, OP_LOAD, X);
    }
    const struct conflict *conflict = required_conflict(10, 20);
    cr_assert_eq(conflict->grade, GRADE_BARE);
    cr_assert_eq(conflict->first.hold.thread, record.threads[1].id);
    cr_assert_eq(conflict->first.until.thread, record.threads[2].id);
    cr_assert_eq(conflict->first.hold.occurrence, 1);
    cr_assert_eq(conflict->last.hold.occurrence, 3);
    cr_assert_eq(conflict->last.step, 4);
}

Test(search_analysis, loads_neighbours_and_one_thread_alone_do_not_conflict)
{
    record_access(&record, 1, 10, OP_LOAD, X);
    record_access(&record, 2, 20, OP_LOAD, X);
    record_access(&record, 1, 11, OP_STORE, Y);
    record_access(&record, 2, 21, OP_STORE, Y + 4);
    record_access(&record, 2, 22, OP_LOAD, Y + 4);
    cr_assert_eq(analyse(analyser, &record.result)->conflict_count, 0);
}

Test(search_analysis, creating_and_joining_rule_a_conflict_out)
{
    record_access(&record, 0, 1, OP_STORE, X);
    record_call(&record, 0, 2, OP_THREAD_CREATE, record.threads[1].id);
    record_access(&record, 0, 3, OP_STORE, X);
    record_access(&record, 1, 10, OP_STORE, X);
    record_call(&record, 0, 4, OP_JOIN, record.threads[1].id);
    record_access(&record, 0, 5, OP_LOAD, X);
    cr_assert_null(conflict_between(1, 10));
    cr_assert_null(conflict_between(10, 5));
    cr_assert_eq(required_conflict(3, 10)->grade, GRADE_RACE);
}

Test(search_analysis, a_semaphore_only_lowers_the_grade)
{
    record_access(&record, 1, 10, OP_STORE, X);
    record_call(&record, 1, 11, OP_SEM_POST, SEMAPHORE);
    record_call(&record, 2, 20, OP_SEM_WAIT, SEMAPHORE);
    record_access(&record, 2, 21, OP_LOAD, X);
    cr_assert_eq(required_conflict(10, 21)->grade, GRADE_ORDERED);
}

Test(search_analysis, the_hold_lies_outside_the_lock_that_both_take)
{
    record_call(&record, 1, 10, OP_MUTEX_LOCK, OTHER_LOCK);
    record_call(&record, 1, 11, OP_MUTEX_LOCK, LOCK);
    record_access(&record, 1, 12, OP_STORE, X);
    record_call(&record, 1, 13, OP_MUTEX_UNLOCK, LOCK);
    record_call(&record, 2, 20, OP_MUTEX_LOCK, LOCK);
    record_access(&record, 2, 21, OP_LOAD, X);
    cr_assert_eq(required_conflict(12, 21)->first.hold.site, site_at(ASPECT_BEFORE, 11));
    cr_assert_eq(required_conflict(12, 21)->grade, GRADE_DATA);
    cr_assert_eq(required_conflict(11, 20)->grade, GRADE_DATA, "a nested lock may close a cycle");
}

Test(search_analysis, a_hold_under_a_lock_can_last_until_the_other_thread_gives_it_up)
{
    for (uint32_t thread = 1; thread <= 2; thread++) {
        const uint64_t site = UINT64_C(10) * thread;
        record_call(&record, thread, site, OP_MUTEX_LOCK, LOCK);
        record_access(&record, thread, site + 1, OP_STORE, X);
        record_call(&record, thread, site + 2, OP_MUTEX_UNLOCK, LOCK);
    }
    cr_assert_eq(required_conflict(11, 21)->first.until.site, site_at(ASPECT_BEFORE, 21));
    cr_assert_eq(required_conflict(11, 21)->first.after.site, site_at(ASPECT_BEFORE, 22));
}

Test(search_analysis, the_hold_lies_outside_a_lock_that_is_built_from_atomics)
{
    for (uint64_t thread = 1; thread <= 2; thread++) {
        record_access(&record, (uint32_t)thread, 5, OP_ATOMIC, LOCK);
        record_access(&record, (uint32_t)thread, 10 * thread, thread == 1 ? OP_STORE : OP_LOAD, X);
        record_access(&record, (uint32_t)thread, 6, OP_ATOMIC, LOCK);
    }
    cr_assert_eq(required_conflict(10, 20)->grade, GRADE_DATA);
    cr_assert_eq(required_conflict(10, 20)->first.hold.site, site_at(ASPECT_BEFORE, 5));
    cr_assert_eq(required_conflict(10, 20)->first.after.site, site_at(ASPECT_BEFORE, 6));
}

Test(search_analysis, a_conflict_across_a_sleep_has_a_lapse)
{
    enum { SLEEP = 3000000 };
    record_access(&record, 1, 10, OP_STORE, X);
    record_event(&record, 2, site_at(ASPECT_WOKEN, 20), OP_SLEEP, 0, 0);
    record_access(&record, 2, 21, OP_LOAD, X);
    cr_assert_eq(required_conflict(10, 21)->first.lapse, 0);
    record.events[1].time = record.events[2].time = SLEEP;
    cr_assert_eq(required_conflict(10, 21)->grade, GRADE_TIMED);
    cr_assert_eq(required_conflict(10, 21)->first.lapse, SLEEP);
}

Test(search_analysis, freeing_conflicts_with_a_use_inside_the_block_only)
{
    record_access(&record, 1, 10, OP_LOAD, X + 24);
    record_access(&record, 1, 11, OP_LOAD, X + 32);
    record_event(&record, 2, site_at(ASPECT_BEFORE, 20), OP_FREE, X, 32);
    cr_assert_not_null(conflict_between(10, 20));
    cr_assert_null(conflict_between(11, 20));
}

Test(search_analysis, a_wait_conflicts_with_a_signal_sent_without_the_mutex)
{
    record_call(&record, 1, 10, OP_MUTEX_LOCK, LOCK);
    record_event(&record, 1, site_at(ASPECT_BEFORE, 11), OP_COND_WAIT, Y, LOCK);
    record_call(&record, 2, 20, OP_COND_SIGNAL, Y);
    cr_assert_eq(required_conflict(11, 20)->first.hold.site, site_at(ASPECT_BEFORE, 11));
}

Test(search_analysis, a_hundred_like_threads_make_one_conflict_with_a_reader)
{
    record_start(&record, 101);
    for (uint32_t thread = 1; thread < 100; thread++)
        record_access(&record, thread, 10, OP_STORE, X);
    record_access(&record, 100, 20, OP_LOAD, X);
    cr_assert_not_null(conflict_between(10, 20));
    cr_assert_not_null(conflict_between(10, 10));
    cr_assert_eq(analyse(analyser, &record.result)->conflict_count, 2);
}

Test(search_analysis, a_shared_word_outlasts_a_flood_of_private_ones_and_a_wrapped_log)
{
    for (uint64_t i = 0; i < 2 * RECORD_EVENTS; i++) {
        record_access(&record, 1, 30, OP_STORE, 0x100000 + 8 * i);
        if (i % 9000 == 0) {
            record_access(&record, 1, 10, OP_STORE, X);
            record_access(&record, 2, 20, OP_LOAD, X);
        }
    }
    cr_assert_eq(required_conflict(20, 10)->last.hold.occurrence, 7);
}

static uint64_t ordering_of(uint64_t base, bool load_first, bool private_first)
{
    record_start(&record, 3);
    record_access(&record, private_first ? 1 : 2, private_first ? 12 : 22, OP_STORE, base + 64);
    if (load_first)
        record_access(&record, 2, 20, OP_LOAD, base);
    record_access(&record, 1, 10, OP_STORE, base);
    if (!load_first)
        record_access(&record, 2, 20, OP_LOAD, base);
    return analyse(analyser, &record.result)->ordering;
}

Test(search_analysis, an_ordering_ignores_addresses_and_private_work)
{
    cr_assert_eq(ordering_of(X, false, true), ordering_of(Y, false, false));
    cr_assert_neq(ordering_of(X, false, true), ordering_of(X, true, true));
}
