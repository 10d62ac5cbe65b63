#include "frames.h"

#include <string.h>

enum { WORD = 8, REX_B = 0x41, REX_W = 0x48, PUSH = 0x50, POP = 0x58, LEAVE = 0xc9 };

/* Before an instruction. Each is a distance below the caller's stack pointer, or 0 if unknown. */
struct heights {
    int32_t sp;
    int32_t bp;       /* if that is a frame pointer */
    int32_t saved_bp; /* the place of the caller's */
    bool is_reached;
};

static const struct heights at_entry = {.sp = WORD, .is_reached = true};

static bool is_code(const uint8_t *bytes, size_t length, const char *code)
{
    return length >= strlen(code) && memcmp(bytes, code, strlen(code)) == 0;
}

/* The instruction's last one or four bytes, after `prefix` others. */
static int32_t constant_after(const uint8_t *bytes, size_t length, size_t prefix)
{
    int32_t constant = (int8_t)bytes[length - 1]; /* NOLINT(bugprone-signed-char-misuse) */
    if (length - prefix == sizeof constant)
        memcpy(&constant, bytes + prefix, sizeof constant);
    return constant;
}

static int32_t lowered(int32_t height, int64_t by)
{
    return height && height + by >= WORD && height + by < INT32_MAX ? (int32_t)(height + by) : 0;
}

static int32_t stack_height_after(struct heights before, const uint8_t *bytes, size_t length)
{
    const uint8_t *opcode = bytes + (bytes[0] == REX_B);
    if ((*opcode & 0xf8) == PUSH || *opcode == 0x68 || *opcode == 0x6a || *opcode == 0x9c ||
        (*opcode == 0xff && (opcode[1] & 0x38) == 0x30))
        return lowered(before.sp, WORD);
    if ((*opcode & 0xf8) == POP || *opcode == 0x9d)
        return lowered(before.sp, -WORD);
    if (is_code(bytes, length, "\x48\x83\xec") || is_code(bytes, length, "\x48\x81\xec"))
        return lowered(before.sp, constant_after(bytes, length, 3)); /* sub $n, %rsp */
    if (is_code(bytes, length, "\x48\x83\xc4") || is_code(bytes, length, "\x48\x81\xc4"))
        return lowered(before.sp, -(int64_t)constant_after(bytes, length, 3)); /* add $n, %rsp */
    if (is_code(bytes, length, "\x48\x8d\x65") || is_code(bytes, length, "\x48\x8d\xa5"))
        return lowered(before.bp, -(int64_t)constant_after(bytes, length, 3)); /* lea n(%rbp) */
    if (is_code(bytes, length, "\x48\x89\xec"))                                /* mov %rbp, %rsp */
        return before.bp;
    return bytes[0] == LEAVE ? lowered(before.bp, -WORD) : 0;
}

static struct heights heights_after(struct flow *flow, const struct listing *listing, size_t index,
                                    struct heights before)
{
    const struct instruction *instruction = &listing->instructions[index];
    const uint8_t *bytes = listing_bytes(listing, index);
    if (instruction->kind != KIND_PLAIN && instruction->kind != KIND_ADDRESS)
        return before;
    const uint16_t written = decode_effects(flow->decoder, bytes, instruction).registers_written;
    struct heights after = before;
    if (written >> REGISTER_SP & 1)
        after.sp = stack_height_after(before, bytes, instruction->length);
    if (bytes[0] == PUSH + REGISTER_BP && !before.saved_bp)
        after.saved_bp = after.sp;
    if (!(written >> REGISTER_BP & 1))
        return after;
    /* Overwriting the caller's frame pointer is how a thread's outermost frame is marked. */
    if (!before.saved_bp)
        return (struct heights){.is_reached = true};
    after.bp = is_code(bytes, instruction->length, "\x48\x89\xe5") ? before.sp : 0;
    if (bytes[0] == LEAVE || (bytes[0] == POP + REGISTER_BP && before.sp == before.saved_bp))
        after.saved_bp = 0;
    return after;
}

struct walk {
    struct flow *flow;
    const struct listing *listing;
    struct heights *heights; /* for each instruction */
    GQueue pending;          /* of indexes plus 1 */
    GQueue calls;            /* the same, of those that may never return */
    struct heights at_table; /* of a jump through one */
};

static void reach(struct walk *walk, size_t index, struct heights heights)
{
    if (index >= walk->listing->count || walk->heights[index].is_reached)
        return;
    walk->heights[index] = heights;
    g_queue_push_tail(&walk->pending, GSIZE_TO_POINTER(index + 1));
}

/* What follows a call may belong to another path, so any other way there is believed first. */
static void follow(struct walk *walk)
{
    while (walk->pending.length || walk->calls.length) {
        const bool returns = !walk->pending.length;
        const size_t index =
            GPOINTER_TO_SIZE(g_queue_pop_head(returns ? &walk->calls : &walk->pending)) - 1;
        const struct instruction *instruction = &walk->listing->instructions[index];
        const struct heights after =
            heights_after(walk->flow, walk->listing, index, walk->heights[index]);
        if (is_call(instruction) && !returns)
            g_queue_push_tail(&walk->calls, GSIZE_TO_POINTER(index + 1));
        else if (falls_through(instruction))
            reach(walk, index + 1, after);
        if (is_direct_jump(instruction))
            reach(walk, listing_find(walk->listing, instruction->target), after);
        if (instruction->kind == KIND_INDIRECT_JUMP && after.sp != WORD)
            walk->at_table = after;
    }
}

static void append_frame(struct buffer *frames, uint32_t address, struct heights heights)
{
    const struct patch_frame frame = {address,
                                      (uint32_t)(heights.bp ? heights.bp : heights.sp) & INT32_MAX,
                                      heights.bp != 0, -heights.saved_bp};
    struct patch_frame *last =
        frames->size ? (struct patch_frame *)(void *)(frames->bytes + frames->size) - 1 : NULL;
    if (last && last->address == address)
        *last = frame;
    else if (!last || last->offset != frame.offset || last->is_from_bp != frame.is_from_bp ||
             last->bp_offset != frame.bp_offset)
        buffer_append(frames, &frame, sizeof frame);
}

/* Code that nothing in the function leads to is a case of its switch, or else another function. */
static void derive(struct flow *flow, const struct listing *listing, struct buffer *frames)
{
    g_autofree struct heights *heights = g_new0(struct heights, listing->count);
    struct walk walk = {flow, listing, heights, G_QUEUE_INIT, G_QUEUE_INIT, at_entry};
    bool is_sound = true;
    for (size_t i = 0; i < listing->count; i++) {
        if (i > 0 && !heights[i].is_reached && listing->instructions[i].kind == KIND_PADDING)
            continue;
        reach(&walk, i, walk.at_table);
        follow(&walk);
        is_sound &= listing->instructions[i].kind != KIND_RETURN || heights[i].sp <= WORD;
    }
    /* A wrong rule would make a site out of whatever lies on the stack. */
    for (size_t i = 0; is_sound && i < listing->count; i++)
        if (heights[i].is_reached)
            append_frame(frames, listing->instructions[i].address, heights[i]);
    append_frame(frames, instruction_end(&listing->instructions[listing->count - 1]),
                 (struct heights){0});
}

void frames_derive(struct flow *flow, struct buffer *frames)
{
    const GArray *unframed = flow->functions.unframed;
    struct listing listing = {0};
    struct function function = {0};
    for (guint i = 0; i < unframed->len; i++) {
        const uint32_t start = g_array_index(unframed, struct address_range, i).start;
        if (start >= function.limit && functions_find(&flow->functions, start, &function) &&
            flow_decode(flow, &function, &listing))
            derive(flow, &listing, frames);
    }
    listing_clear(&listing);
}
