/* Decodes functions, and finds their entries: every address that execution may reach other than
 * from the instruction before. A patch must never cover an entry except with its first byte, so
 * in doubt an address counts as one. For one thread at a time. */
#ifndef JOSTLE_FLOW_H
#define JOSTLE_FLOW_H

#include "decode.h"
#include "sites/elf/functions.h"

/* A function's instructions, without gaps, and the padding after them. Starts zeroed. */
struct listing {
    struct function function;
    const uint8_t *bytes; /* of the first instruction */
    struct instruction *instructions;
    size_t count;
    size_t capacity;
    bool has_indirect_jump;
    bool has_unknown_entries; /* it jumps through a table that was not understood */
};

struct flow {
    const struct image *image;
    struct function_index functions;
    struct decoder *decoder;
    uint8_t *entries; /* a bit for each byte of image->code */
    size_t entries_size;
    struct listing other; /* the function that a jump table last led out to */
    bool has_data_entries;
    bool is_complete; /* the entries of all functions are known */
};

/* About how many bytes are decoded to list the function around one address. */
enum { TYPICAL_FUNCTION = 192 };

/* `image` must outlive the flow. `expected` is about how many bytes it will decode. */
struct flow *flow_new(const struct image *image, size_t expected);
void flow_free(struct flow *flow);

/* Finds the entries of all functions. False if the command was interrupted; the flow is then of no
 * use. */
bool flow_complete(struct flow *flow);

/* Lists a function with its flags set. Before flow_complete, its entries are those that it and the
 * functions that it jumps to give. False if it does not decode as code. */
bool flow_list(struct flow *flow, const struct function *function, struct listing *listing);

/* The same, quicker, with no flag but IS_FIXED. */
bool flow_decode(struct flow *flow, const struct function *function, struct listing *listing);

/* Turns what flow_decode gave into what flow_list would have. */
void flow_annotate(struct flow *flow, struct listing *listing);

/* Decodes one instruction of the code, and gives its bytes; NULL if there is none. */
const uint8_t *flow_decode_at(struct flow *flow, uint32_t address, struct instruction *instruction);

void listing_clear(struct listing *listing);

/* The index of the instruction that starts at `address`, or the listing's count. */
size_t listing_find(const struct listing *listing, uint32_t address);

static inline const uint8_t *listing_bytes(const struct listing *listing, size_t index)
{
    return listing->bytes + (listing->instructions[index].address - listing->function.range.start);
}

#endif
