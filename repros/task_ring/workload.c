#include "workload.h"

#include "../common/system.h"

#include <err.h>
#include <stdlib.h>

uint32_t workload_partner(uint32_t right_row)
{
    return right_row * (LEFT_ROWS / RIGHT_ROWS) + 1000;
}

const char *workload_fault(struct join_result result)
{
    if (result.rows < RIGHT_ROWS)
        return "a row was dropped";
    if (result.rows > RIGHT_ROWS)
        return "a row was duplicated";
    bool seen[RIGHT_ROWS] = {false};
    for (size_t index = 0; index < result.rows; index++) {
        const struct match match = result.matches[index];
        if (match.right_row >= RIGHT_ROWS || match.left_row != workload_partner(match.right_row))
            return "a row pairs keys that differ";
        if (seen[match.right_row])
            return "one row took the place of another";
        seen[match.right_row] = true;
    }
    return NULL;
}

/* Multiplying by an odd number keeps the keys distinct. */
static void load_tables(uint32_t *left, uint32_t *right, size_t join_number)
{
    const uint32_t first = (uint32_t)(join_number * LEFT_ROWS);
    for (uint32_t row = 0; row < LEFT_ROWS; row++)
        left[row] = (first + row) * 0x85ebca6bU;
    for (uint32_t row = 0; row < RIGHT_ROWS; row++)
        right[row] = left[workload_partner(row)];
}

void workload_run(enum variant variant, size_t worker_count, size_t joins)
{
    struct thread_pool *pool = thread_pool_create(worker_count, variant);
    struct radix_join *join = radix_join_create(LEFT_ROWS, RIGHT_ROWS);
    uint32_t *left = allocate(LEFT_ROWS, sizeof *left);
    uint32_t *right = allocate(RIGHT_ROWS, sizeof *right);
    for (size_t number = 1; number <= joins; number++) {
        load_tables(left, right, number);
        const struct join_result result = radix_join_run(
            join, pool, (struct column){left, LEFT_ROWS}, (struct column){right, RIGHT_ROWS});
        const char *fault = workload_fault(result);
        if (fault)
            errx(EXIT_FAILURE, "join %zu returned %zu rows, expected %d: %s", number, result.rows,
                 RIGHT_ROWS, fault);
    }
    thread_pool_destroy(pool);
    radix_join_destroy(join);
    free(right);
    free(left);
}
