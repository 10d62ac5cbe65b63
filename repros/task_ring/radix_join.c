/*
 * The right column goes into a hash table. The left is partitioned by the top bits of each key's
 * hash, in chunks: a histogram sizes every chunk's share of every partition, and a scatter fills
 * the shares. Each partition then probes the table.
 */
#include "radix_join.h"

#include "../common/system.h"

#include <stdlib.h>
#include <string.h>

enum {
    RADIX_BITS = 5,
    PARTITIONS = 1 << RADIX_BITS,
    CHUNK_ROWS = 4096,
    HISTOGRAM_GRAIN = 4 * CHUNK_ROWS, /* counting is cheaper than scattering */
    LEAST_BUCKETS = 256,
};

/* Each phase keeps its context in a frame of its own, as an engine's separate operators do. */
#define PHASE __attribute__((noinline))

struct entry {
    uint32_t key, row;
};

struct radix_join {
    uint32_t *buckets; /* a right row plus one, or 0 when empty */
    size_t bucket_count;
    uint32_t (*offsets)[PARTITIONS]; /* for each chunk: first its counts, then its cursors */
    struct entry *entries;
    uint32_t partition_start[PARTITIONS + 1];
    struct match *matches; /* a partition's matches start where its entries do */
    uint32_t match_count[PARTITIONS];
};

struct phase {
    struct radix_join *join;
    struct column column;
};

static uint32_t hash(uint32_t key)
{
    return key * 2654435761U;
}

static size_t partition_of(uint32_t key)
{
    return hash(key) >> (32 - RADIX_BITS);
}

static size_t chunks_in(size_t rows)
{
    return (rows + CHUNK_ROWS - 1) / CHUNK_ROWS;
}

static size_t chunk_end(size_t chunk, size_t rows)
{
    const size_t end = (chunk + 1) * CHUNK_ROWS;
    return end < rows ? end : rows;
}

/* The bucket that holds KEY, or the empty one where it belongs. */
static uint32_t *find_bucket(uint32_t *buckets, size_t count, const uint32_t *keys, uint32_t key)
{
    size_t index = (hash(key) >> 8) & (count - 1);
    while (buckets[index] != 0 && keys[buckets[index] - 1] != key)
        index = (index + 1) & (count - 1);
    return &buckets[index];
}

static void build_task(void *context, size_t start, size_t end)
{
    const struct phase *phase = context;
    const struct radix_join *join = phase->join;
    const uint32_t *keys = phase->column.keys;
    for (size_t row = start; row < end; row++)
        *find_bucket(join->buckets, join->bucket_count, keys, keys[row]) = (uint32_t)row + 1;
}

static void histogram_task(void *context, size_t start, size_t end)
{
    const struct phase *phase = context;
    const uint32_t *keys = phase->column.keys;
    for (size_t chunk = start / CHUNK_ROWS; chunk < chunks_in(end); chunk++) {
        uint32_t counts[PARTITIONS] = {0};
        for (size_t row = chunk * CHUNK_ROWS; row < chunk_end(chunk, end); row++)
            counts[partition_of(keys[row])]++;
        memcpy(phase->join->offsets[chunk], counts, sizeof counts);
    }
}

/* Advances its cursors in place, so a second run writes over the next chunk's share. */
static void scatter_task(void *context, size_t chunk, size_t next_chunk)
{
    (void)next_chunk;
    const struct phase *phase = context;
    const struct column left = phase->column;
    uint32_t *cursors = phase->join->offsets[chunk];
    struct entry *entries = phase->join->entries;
    for (size_t row = chunk * CHUNK_ROWS; row < chunk_end(chunk, left.rows); row++) {
        const uint32_t key = left.keys[row];
        entries[cursors[partition_of(key)]++] = (struct entry){key, (uint32_t)row};
    }
}

static void probe_task(void *context, size_t partition, size_t next_partition)
{
    const struct phase *phase = context;
    struct radix_join *join = phase->join;
    const uint32_t start = join->partition_start[partition];
    const uint32_t end = join->partition_start[next_partition];
    uint32_t count = 0;
    for (uint32_t index = start; index < end; index++) {
        const struct entry entry = join->entries[index];
        const uint32_t bucket =
            *find_bucket(join->buckets, join->bucket_count, phase->column.keys, entry.key);
        if (bucket != 0)
            join->matches[start + count++] = (struct match){entry.row, bucket - 1};
    }
    join->match_count[partition] = count;
}

/* Insertions would collide, so this is a single task. */
PHASE static void build(struct radix_join *join, struct thread_pool *pool, struct column right)
{
    struct phase phase = {join, right};
    memset(join->buckets, 0, join->bucket_count * sizeof *join->buckets);
    thread_pool_dispatch(pool, build_task, &phase, right.rows, right.rows);
}

PHASE static void histogram(struct radix_join *join, struct thread_pool *pool, struct column left)
{
    struct phase phase = {join, left};
    thread_pool_dispatch(pool, histogram_task, &phase, left.rows, HISTOGRAM_GRAIN);
}

static void turn_counts_into_cursors(struct radix_join *join, size_t chunks)
{
    uint32_t total = 0;
    for (size_t partition = 0; partition < PARTITIONS; partition++) {
        join->partition_start[partition] = total;
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            const uint32_t count = join->offsets[chunk][partition];
            join->offsets[chunk][partition] = total;
            total += count;
        }
    }
    join->partition_start[PARTITIONS] = total;
}

PHASE static void scatter(struct radix_join *join, struct thread_pool *pool, struct column left)
{
    struct phase phase = {join, left};
    turn_counts_into_cursors(join, chunks_in(left.rows));
    thread_pool_dispatch_n(pool, scatter_task, &phase, chunks_in(left.rows));
}

PHASE static void probe(struct radix_join *join, struct thread_pool *pool, struct column right)
{
    struct phase phase = {join, right};
    memset(join->match_count, 0, sizeof join->match_count);
    thread_pool_dispatch_n(pool, probe_task, &phase, PARTITIONS);
}

static struct join_result gather(struct radix_join *join)
{
    size_t rows = 0;
    for (size_t partition = 0; partition < PARTITIONS; partition++) {
        const size_t count = join->match_count[partition];
        memmove(&join->matches[rows], &join->matches[join->partition_start[partition]],
                count * sizeof *join->matches);
        rows += count;
    }
    return (struct join_result){join->matches, rows};
}

struct join_result radix_join_run(struct radix_join *join, struct thread_pool *pool,
                                  struct column left, struct column right)
{
    build(join, pool, right);
    histogram(join, pool, left);
    scatter(join, pool, left);
    probe(join, pool, right);
    return gather(join);
}

/* Buffers come in powers of two, as they do from a database's buddy allocator. */
static size_t capacity_for(size_t count)
{
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    return capacity;
}

struct radix_join *radix_join_create(size_t left_rows, size_t right_rows)
{
    struct radix_join *join = allocate(1, sizeof *join);
    join->bucket_count = capacity_for(2 * right_rows + LEAST_BUCKETS);
    join->buckets = allocate(join->bucket_count, sizeof *join->buckets);
    join->offsets = allocate(capacity_for(chunks_in(left_rows)), sizeof *join->offsets);
    join->entries = allocate(capacity_for(left_rows), sizeof *join->entries);
    join->matches = allocate(capacity_for(left_rows), sizeof *join->matches);
    return join;
}

void radix_join_destroy(struct radix_join *join)
{
    free(join->matches);
    free(join->entries);
    free(join->offsets);
    free(join->buckets);
    free(join);
}
