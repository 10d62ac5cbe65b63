#include "../../common/each_variant.h"
#include "../workload.h"

#include <unistd.h>

enum { MOST_ROWS = 10000 };

static unsigned visits[MOST_ROWS];
static atomic_size_t tasks;

TestSuite(pool, .timeout = 60);
TestSuite(join, .timeout = 60);

/* A buggy pool with workers is right only for its first dispatch, when none can be late. */
static size_t safe_workers(enum variant variant)
{
    return variant == VARIANT_FIXED ? 3 : 0;
}

static void visit(void *context, size_t start, size_t end)
{
    (void)context;
    tasks++;
    for (size_t row = start; row < end; row++)
        visits[row]++;
}

static void assert_visited(size_t rows, size_t expected_tasks)
{
    for (size_t row = 0; row <= rows; row++) {
        if (visits[row] != (row < rows))
            cr_assert_fail("row %zu of %zu had %u visits", row, rows, visits[row]);
        visits[row] = 0;
    }
    cr_assert_eq(atomic_exchange(&tasks, 0), expected_tasks);
}

TEST_BUGGY_AND_FIXED(pool, dispatch_splits_rows_among_workers)
{
    struct thread_pool *pool = thread_pool_create(3, variant);
    thread_pool_dispatch(pool, visit, NULL, 1001, 100);
    assert_visited(1001, 11);
    thread_pool_destroy(pool);
}

TEST_BUGGY_AND_FIXED(pool, dispatch_n_runs_each_task_once_at_any_size)
{
    struct thread_pool *pool = thread_pool_create(safe_workers(variant), variant);
    for (size_t count = 0; count < 3 * RING_SIZE; count++) {
        thread_pool_dispatch_n(pool, visit, NULL, count);
        assert_visited(count, count);
    }
    thread_pool_destroy(pool);
}

Test(pool, has_one_worker_fewer_than_processors)
{
    cr_assert_eq(thread_pool_default_workers() + 1, (size_t)sysconf(_SC_NPROCESSORS_ONLN));
}

static void assert_like_nested_loops(struct join_result result, struct column left,
                                     struct column right)
{
    size_t expected = 0, right_pairs = 0;
    for (size_t row = 0; row < left.rows; row++) {
        visits[row] = 0;
        for (size_t other = 0; other < right.rows; other++)
            expected += left.keys[row] == right.keys[other];
    }
    for (size_t index = 0; index < result.rows; index++) {
        const struct match match = result.matches[index];
        right_pairs += left.keys[match.left_row] == right.keys[match.right_row] &&
                       visits[match.left_row]++ == 0;
    }
    cr_assert_eq(result.rows, expected);
    cr_assert_eq(right_pairs, expected);
}

TEST_BUGGY_AND_FIXED(join, agrees_with_nested_loops)
{
    static const size_t left_sizes[] = {MOST_ROWS, 0, 1, 4095, 4096, 4097};
    static uint32_t left_keys[MOST_ROWS], right_keys[100];
    for (uint32_t row = 0; row < MOST_ROWS; row++)
        left_keys[row] = row * 7919 % 1000;
    for (uint32_t row = 0; row < 100; row++)
        right_keys[row] = row * 13;

    struct thread_pool *pool = thread_pool_create(safe_workers(variant), variant);
    struct radix_join *join = radix_join_create(MOST_ROWS, 100);
    for (size_t size = 0; size < sizeof left_sizes / sizeof *left_sizes; size++) {
        for (size_t right_rows = 0; right_rows <= 100; right_rows += 50) {
            const struct column left = {left_keys, left_sizes[size]};
            const struct column right = {right_keys, right_rows};
            assert_like_nested_loops(radix_join_run(join, pool, left, right), left, right);
        }
    }
    radix_join_destroy(join);
    thread_pool_destroy(pool);
}

Test(join, each_wrong_result_has_its_own_message)
{
    struct match matches[RIGHT_ROWS + 1] = {{0}};
    for (uint32_t row = 0; row < RIGHT_ROWS; row++)
        matches[row] = (struct match){workload_partner(row), row};
    const struct join_result eight = {matches, RIGHT_ROWS};
    cr_assert_null(workload_fault(eight));
    cr_assert_str_eq(workload_fault((struct join_result){matches, 7}), "a row was dropped");
    cr_assert_str_eq(workload_fault((struct join_result){matches, 9}), "a row was duplicated");
    matches[1] = matches[0];
    cr_assert_str_eq(workload_fault(eight), "one row took the place of another");
    matches[1].left_row++;
    cr_assert_str_eq(workload_fault(eight), "a row pairs keys that differ");
}
