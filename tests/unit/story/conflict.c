#include "record/conflict.h"
#include "../search_record.h"

static bool conflicts(uint32_t first, uint64_t at, uint64_t size, uint32_t second, uint64_t other,
                      uint64_t other_size)
{
    return footprints_conflict(footprint_of(first, at, size),
                               footprint_of(second, other, other_size));
}

Test(conflict, needs_a_common_byte_and_a_write)
{
    cr_assert(conflicts(OP_STORE, 0x1000, 16, OP_LOAD, 0x100f, 1));
    cr_assert(conflicts(OP_LOAD, 0x1028, 4, OP_FREE, 0x1000, 48));
    cr_assert(conflicts(OP_WRITE, 4, 0, OP_POLL, 0, 0));
    cr_assert_not(conflicts(OP_STORE, 0x1000, 16, OP_STORE, 0x1010, 1));
    cr_assert_not(conflicts(OP_LOAD, 0x1000, 4, OP_LOAD, 0x1000, 4));
    cr_assert_not(conflicts(OP_FILE_CHANGE, 1, 0, OP_FILE_CHANGE, 2, 0));
    cr_assert_not(conflicts(OP_SLEEP, 0, 0, OP_WRITE, 1, 0));
}

Test(conflict, an_access_across_two_words_has_bytes_in_both)
{
    const struct footprint footprint = footprint_of(OP_STORE, 0x1006, 4);
    cr_assert_eq(footprint_words(footprint, MAX_ACCESS_WORDS), 2);
    cr_assert_eq(footprint_bytes(footprint, 0), 0xc0);
    cr_assert_eq(footprint_bytes(footprint, 1), 0x03);
}

Test(conflict, processes_have_in_common_only_the_memory_that_they_share)
{
    const struct thread_record threads[] = {{.process = 0}, {.process = 1}, {.process = 1}};
    const struct process_record process = {.shared_start = 0x2000, .shared_end = 0x3000};
    const struct run_result run = {.totals.processes = 2,
                                   .threads = threads,
                                   .processes = (const struct process_record[]){process, process}};
    cr_assert_neq(address_in_run(&run, 0, 0x1000), address_in_run(&run, 1, 0x1000));
    cr_assert_eq(address_in_run(&run, 1, 0x1000), address_in_run(&run, 2, 0x1000));
    cr_assert_eq(address_in_run(&run, 0, 0x2000), address_in_run(&run, 1, 0x2000));
}

Test(conflict, lineage_orders_only_what_a_start_or_a_join_comes_between)
{
    static struct record record;
    record_start(&record, 40);
    for (uint32_t i = 1; i < 39; i++)
        record_call(&record, 0, 1, OP_THREAD_CREATE, record.threads[i].id);
    const uint64_t all_started = record.result.totals.steps;
    record_call(&record, 0, 2, OP_JOIN, record.threads[1].id);
    record_call(&record, 0, 1, OP_THREAD_CREATE, record.threads[39].id);
    const uint64_t end = record.result.totals.steps;
    struct lineage *lineage = lineage_new();
    lineage_read(lineage, &record.result);
    cr_assert(lineage_orders(lineage, 0, 0, 1, all_started));
    cr_assert(lineage_orders(lineage, 1, all_started, 39, end));
    cr_assert_not(lineage_orders(lineage, 0, 4, 1, all_started));
    for (uint32_t i = 2; i < 39; i++)
        cr_assert_not(lineage_orders(lineage, i, all_started, 39, end), "thread %u", i);
    lineage_free(lineage);
}
