#include "blocks.h"

/* glibc may give a larger block back to the kernel, and a stack or a mapping may take its place. */
enum { LARGEST_KEPT_BLOCK = 128 << 10 };

struct blocks {
    GArray *changes;
    GArray *processes; /* of uint32_t, for each thread */
    guint applied;
    bool is_cut_short; /* the run made more changes than it could record */
    GPtrArray *lives;
    GTree *current; /* the latest block at each place, by process and address */
    const struct block_life *freed_twice;
};

/* Blocks that overlap are equal. */
static int compare_blocks(const void *left, const void *right)
{
    const struct block_life *a = left;
    const struct block_life *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->made.address < b->made.address)
        return b->made.address - a->made.address < a->made.size ? 0 : -1;
    return a->made.address - b->made.address < b->made.size ? 0 : 1;
}

struct blocks *blocks_new(const struct run_result *result)
{
    struct blocks *blocks = g_new(struct blocks, 1);
    const uint32_t count = result->details ? result->details->tables.heap_changes : 0;
    *blocks = (struct blocks){.changes = g_array_new(false, false, sizeof(struct heap_change)),
                              .processes = g_array_new(false, false, sizeof(uint32_t)),
                              .is_cut_short = count > MAX_HEAP_CHANGES,
                              .lives = g_ptr_array_new_with_free_func(g_free),
                              .current = g_tree_new(compare_blocks)};
    for (uint32_t i = 0; i < result->totals.threads; i++)
        g_array_append_val(blocks->processes, result->threads[i].process);
    for (uint32_t i = 0; i < MIN(count, MAX_HEAP_CHANGES); i++)
        if (result->details->heap[i].thread < result->totals.threads)
            g_array_append_val(blocks->changes, result->details->heap[i]);
    return blocks;
}

void blocks_free(struct blocks *blocks)
{
    g_tree_unref(blocks->current);
    g_ptr_array_unref(blocks->lives);
    g_array_unref(blocks->processes);
    g_array_unref(blocks->changes);
    g_free(blocks);
}

const GArray *blocks_changes(const struct blocks *blocks)
{
    return blocks->changes;
}

static struct block_life *block_at(const struct blocks *blocks, uint32_t process, uint64_t address)
{
    return g_tree_lookup(
        blocks->current,
        &(struct block_life){.made = {.address = address, .size = 1}, .process = process});
}

static void make_room(struct blocks *blocks, const struct block_life *room)
{
    for (const struct block_life *old; (old = g_tree_lookup(blocks->current, room));)
        g_tree_remove(blocks->current, old);
}

static void apply(struct blocks *blocks, const struct heap_change *change)
{
    const uint32_t process = g_array_index(blocks->processes, uint32_t, change->thread);
    if (change->size) {
        struct block_life *block = g_new(struct block_life, 1);
        *block = (struct block_life){.made = *change, .process = process};
        g_ptr_array_add(blocks->lives, block);
        make_room(blocks, block);
        g_tree_insert(blocks->current, block, block);
        return;
    }
    struct block_life *block = block_at(blocks, process, change->address);
    if (!block || block->made.address != change->address)
        return;
    if (!block->freed.address) {
        block->freed = *change;
    } else if (!blocks->freed_twice) {
        block->freed_again = *change;
        blocks->freed_twice = block;
    }
}

/* False once the record has run out. */
static bool advance(struct blocks *blocks, uint64_t step)
{
    const struct heap_change *changes = (const void *)blocks->changes->data;
    while (blocks->applied < blocks->changes->len && changes[blocks->applied].step <= step)
        apply(blocks, &changes[blocks->applied++]);
    return !blocks->is_cut_short || blocks->applied < blocks->changes->len;
}

const struct block_life *blocks_find(struct blocks *blocks, uint32_t process, uint64_t address,
                                     uint64_t step)
{
    return advance(blocks, step) ? block_at(blocks, process, address) : NULL;
}

void blocks_forget(struct blocks *blocks, uint32_t process, uint64_t step)
{
    advance(blocks, step);
    make_room(blocks, &(struct block_life){.made.size = UINT64_MAX, .process = process});
}

bool block_is_free(const struct block_life *block, uint64_t step)
{
    return block && block->freed.address && block->freed.step <= step &&
           block->made.size < LARGEST_KEPT_BLOCK;
}

const struct block_life *blocks_freed_twice(struct blocks *blocks)
{
    advance(blocks, UINT64_MAX);
    return blocks->freed_twice;
}
