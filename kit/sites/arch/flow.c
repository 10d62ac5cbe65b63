#include "flow.h"

#include "base/self.h"
#include "discover.h"
#include <string.h>

enum { MAX_TABLE_ENTRIES = 1 << 16, MAX_TABLE_BASES = 16, MAX_PADDING = 64 };

struct flow *flow_new(const struct image *image, size_t expected)
{
    struct flow *flow = g_new0(struct flow, 1);
    flow->image = image;
    functions_open(&flow->functions, image);
    flow->decoder = decoder_new(expected);
    flow->entries_size = (image->code.end - image->code.start) / 8 + 1;
    flow->entries = g_malloc0(flow->entries_size);
    if (image_has_own_libc(image) && discover_functions(flow))
        flow_complete(flow);
    return flow;
}

void flow_free(struct flow *flow)
{
    functions_close(&flow->functions);
    decoder_free(flow->decoder);
    listing_clear(&flow->other);
    g_free(flow->entries);
    g_free(flow);
}

void listing_clear(struct listing *listing)
{
    g_free(listing->instructions);
    *listing = (struct listing){0};
}

size_t listing_find(const struct listing *listing, uint32_t address)
{
    for (size_t low = 0, high = listing->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (listing->instructions[middle].address == address)
            return middle;
        if (listing->instructions[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return listing->count;
}

static void add_entry(struct flow *flow, uint64_t address)
{
    const uint64_t bit = address - flow->image->code.start;
    if (range_holds(flow->image->code, address))
        flow->entries[bit / 8] |= (uint8_t)(1U << bit % 8);
}

/* The entries among the `count` bytes from `address`, a bit for each; `count` is at most 16. */
static uint32_t entries_at(const struct flow *flow, uint32_t address, unsigned count)
{
    const size_t bit = address - flow->image->code.start;
    uint32_t bits = 0;
    if (bit / 8 + sizeof bits <= flow->entries_size)
        memcpy(&bits, flow->entries + bit / 8, sizeof bits);
    else
        memcpy(&bits, flow->entries + bit / 8, flow->entries_size - bit / 8);
    return bits >> bit % 8 & ((1U << count) - 1);
}

const uint8_t *flow_decode_at(struct flow *flow, uint32_t address, struct instruction *instruction)
{
    const struct segment *segment = image_segment(flow->image, address);
    if (!segment || !(segment->flags & PF_X))
        return NULL;
    const uint8_t *bytes = segment->bytes + (address - segment->range.start);
    const size_t size = segment->range.end - address;
    return decode_instruction(flow->decoder, bytes, size, address, instruction) ? bytes : NULL;
}

/* Where the next instruction goes. */
static struct instruction *make_room(struct listing *listing)
{
    if (listing->count == listing->capacity) {
        listing->capacity = MAX(256, listing->capacity * 2);
        listing->instructions =
            g_renew(struct instruction, listing->instructions, listing->capacity);
    }
    return &listing->instructions[listing->count];
}

static uint32_t listing_end(const struct listing *listing)
{
    return listing->count ? instruction_end(&listing->instructions[listing->count - 1])
                          : listing->function.range.start;
}

static bool runs_on(const struct listing *listing)
{
    const struct instruction *last =
        listing->count ? &listing->instructions[listing->count - 1] : NULL;
    return last && falls_through(last) && !is_call(last) && last->kind != KIND_PADDING;
}

/* Adds the padding. Hand-written code may also run on past its unwind entry: glibc's clone does. */
static void decode_beyond(struct flow *flow, struct listing *listing)
{
    const struct function *function = &listing->function;
    for (uint32_t address; (address = listing_end(listing)) < function->limit; listing->count++) {
        struct instruction *next = make_room(listing);
        if (!decode_instruction(flow->decoder, listing->bytes + (address - function->range.start),
                                function->limit - address, address, next) ||
            (!runs_on(listing) &&
             (next->kind != KIND_PADDING || address - function->range.end >= MAX_PADDING)))
            return;
    }
}

bool flow_decode(struct flow *flow, const struct function *function, struct listing *listing)
{
    const struct address_range range = function->range;
    listing->function = *function;
    listing->bytes = image_bytes(flow->image, range.start, function->limit - range.start);
    listing->count = 0;
    listing->has_indirect_jump = false;
    if (!listing->bytes)
        return false;
    for (uint32_t address; (address = listing_end(listing)) < range.end;) {
        struct instruction *next = make_room(listing);
        const size_t count = decode_instructions(
            flow->decoder, listing->bytes + (address - range.start), range.end - address, address,
            next, listing->capacity - listing->count);
        if (count == 0)
            return false;
        listing->count += count;
    }
    decode_beyond(flow, listing);
    for (size_t i = 0; i < listing->count; i++)
        listing->has_indirect_jump |= listing->instructions[i].kind == KIND_INDIRECT_JUMP &&
                                      !listing->instructions[i].relative;
    return listing->count > 0;
}

static void add_pointers_in(struct flow *flow, struct address_range range)
{
    const uint8_t *bytes = image_bytes(flow->image, range.start, range.end - range.start);
    uint64_t word;
    for (uint64_t at = (range.start + 7UL) & ~7UL; bytes && at + sizeof word <= range.end;
         at += sizeof word) {
        memcpy(&word, bytes + (at - range.start), sizeof word);
        add_entry(flow, word);
    }
}

/* Any word of data that points into the code, as in a table of labels. In a module that can move,
 * such a word is in a relocation or in what one changes. */
static void add_data_entries(struct flow *flow)
{
    const struct image *image = flow->image;
    if (flow->has_data_entries)
        return;
    flow->has_data_entries = true;
    const struct address_range relocations = image_section(image, ".rela.dyn");
    add_pointers_in(flow, relocations);
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->is_fixed || relocations.end == 0 || image->segments[i].flags & PF_W)
            add_pointers_in(flow, image->segments[i].range);
}

/* A case may lie in another function: the cold part of this one. */
static bool starts_instruction(struct flow *flow, const struct listing *listing, uint32_t address)
{
    struct function function;
    if (!range_holds(listing->function.range, address)) {
        listing = &flow->other;
        if (!range_holds(listing->function.range, address) &&
            !(functions_find(&flow->functions, address, &function) &&
              flow_decode(flow, &function, &flow->other)))
            return false;
    }
    return listing_find(listing, address) < listing->count;
}

/* Reads distances from `base` until one is implausible. */
static void add_table_entries(struct flow *flow, const struct listing *listing, uint32_t table,
                              uint32_t base)
{
    for (uint32_t i = 0; i < MAX_TABLE_ENTRIES; i++) {
        uint32_t distance;
        const uint8_t *bytes =
            image_bytes(flow->image, table + i * sizeof distance, sizeof distance);
        if (!bytes)
            return;
        memcpy(&distance, bytes, sizeof distance);
        if (!starts_instruction(flow, listing, base + distance))
            return;
        add_entry(flow, base + distance);
    }
}

static bool takes_address(const struct flow *flow, const struct instruction *instruction)
{
    if (instruction->relative)
        return instruction->kind == KIND_ADDRESS;
    return flow->image->is_fixed && instruction->target && !is_direct_jump(instruction) &&
           instruction->kind != KIND_CALL;
}

/* Every address that the function takes is tried as a jump table. A switch's table holds distances
 * from itself, and a computed goto's may hold distances from a label. */
static void add_jump_table_entries(struct flow *flow, const struct listing *listing)
{
    uint32_t labels[MAX_TABLE_BASES];
    size_t label_count = 0;
    for (size_t i = 0; i < listing->count && label_count < MAX_TABLE_BASES; i++) {
        const struct instruction *instruction = &listing->instructions[i];
        if (takes_address(flow, instruction) &&
            range_holds(listing->function.range, instruction->target))
            labels[label_count++] = instruction->target;
    }
    for (size_t i = 0; i < listing->count; i++) {
        const uint32_t table = listing->instructions[i].target;
        if (!takes_address(flow, &listing->instructions[i]))
            continue;
        add_table_entries(flow, listing, table, table);
        for (size_t label = 0; label < label_count; label++)
            add_table_entries(flow, listing, table, labels[label]);
    }
    add_data_entries(flow);
}

static void add_entries(struct flow *flow, const struct listing *listing)
{
    add_entry(flow, listing->function.range.start);
    add_entry(flow, listing->function.recovery);
    for (size_t i = 0; i < listing->count; i++) {
        const struct instruction *instruction = &listing->instructions[i];
        /* With only a few functions wanted, noting a callee's entry would just touch another page.
         */
        if (is_direct_jump(instruction) || takes_address(flow, instruction) ||
            (instruction->kind == KIND_CALL &&
             (flow->is_complete || range_holds(listing->function.range, instruction->target))))
            add_entry(flow, instruction->target);
    }
    /* A function's cold part may jump through a table that the rest has picked. */
    if (listing->has_indirect_jump || flow->is_complete)
        add_jump_table_entries(flow, listing);
    if (listing->function.exception_table) {
        g_autoptr(GArray) pads = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        function_landing_pads(flow->image, &listing->function, pads);
        for (size_t i = 0; i < pads->len; i++)
            add_entry(flow, g_array_index(pads, uint32_t, i));
    }
}

bool flow_complete(struct flow *flow)
{
    bool wanted = true;
    if (flow->is_complete)
        return !self_interrupted();
    flow->is_complete = true;
    struct listing listing = {0};
    for (struct function function = {0};
         (wanted = !self_interrupted()) && functions_next(&flow->functions, &function);)
        if (!function.is_go && flow_decode(flow, &function, &listing))
            add_entries(flow, &listing);
    listing_clear(&listing);
    add_data_entries(flow);
    const struct symbol_table *table = &flow->image->tables[SYMBOLS_DYNAMIC];
    for (size_t i = 0; i < table->count; i++)
        add_entry(flow, table->symbols[i].st_value);
    return wanted;
}

/* A jump straight after a pop has left its frame, and does not come back. */
static bool is_tail_call(const struct listing *listing, size_t index)
{
    if (listing->instructions[index].kind != KIND_JUMP || index == 0)
        return false;
    const uint8_t *before = listing_bytes(listing, index - 1);
    return (before[before[0] == 0x41] & 0xf8) == 0x58;
}

/* A compiler moves a function's cold part elsewhere, from where it jumps back into the middle. */
static void add_neighbours_entries(struct flow *flow, const struct listing *listing)
{
    struct listing other = {0};
    for (size_t i = 0; i < listing->count; i++) {
        const struct instruction *instruction = &listing->instructions[i];
        struct function function;
        if (is_direct_jump(instruction) && !is_tail_call(listing, i) &&
            !range_holds(listing->function.range, instruction->target) &&
            !range_holds(other.function.range, instruction->target) &&
            functions_find(&flow->functions, instruction->target, &function) &&
            flow_decode(flow, &function, &other))
            add_entries(flow, &other);
    }
    listing_clear(&other);
}

/* As when a branch skips a lock prefix. Other entries inside an instruction are wrong guesses. */
static bool is_jumped_into(const struct listing *listing, const struct instruction *instruction)
{
    const struct address_range inside = {instruction->address + 1, instruction_end(instruction)};
    for (size_t i = 0; i < listing->count; i++)
        if (is_direct_jump(&listing->instructions[i]) &&
            range_holds(inside, listing->instructions[i].target))
            return true;
    return false;
}

void flow_annotate(struct flow *flow, struct listing *listing)
{
    /* Go never jumps into the middle of another function, so most of its code need not be read. */
    if (!flow->is_complete || listing->function.is_go) {
        add_entries(flow, listing);
        add_neighbours_entries(flow, listing);
    }
    bool is_reached = true;
    bool is_unsure = false;
    listing->has_unknown_entries = false;
    for (size_t i = 0; i < listing->count; i++) {
        struct instruction *instruction = &listing->instructions[i];
        const uint32_t entries = entries_at(flow, instruction->address, instruction->length);
        if (entries & 1) {
            is_reached = true;
            is_unsure = false;
        }
        if (entries & 1 || (i > 0 && is_call(instruction - 1)))
            instruction->flags |= IS_ENTRY;
        if (entries > 1 && is_jumped_into(listing, instruction)) {
            instruction->flags |= IS_FIXED;
        } else if (!is_reached && instruction->kind == KIND_PADDING) {
            instruction->flags |= IS_DEAD;
            continue;
        }
        if (!is_reached) {
            instruction->flags |= IS_ENTRY;
            is_unsure = true;
            listing->has_unknown_entries |= listing->has_indirect_jump;
        }
        if (is_unsure)
            instruction->flags |= IS_UNSURE;
        is_reached = falls_through(instruction);
    }
}

bool flow_list(struct flow *flow, const struct function *function, struct listing *listing)
{
    if (!flow_decode(flow, function, listing))
        return false;
    flow_annotate(flow, listing);
    return true;
}
