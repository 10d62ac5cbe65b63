/* Builds one part of a patch. A probe asks for a hook at an instruction. The instructions around
 * it, its window, move to a trampoline, and a jump takes their place. For one thread at a time. */
#ifndef JOSTLE_PART_H
#define JOSTLE_PART_H

#include "flow.h"
#include "protocol/operation.h"

enum probe_kind {
    PROBE_WATCH,
    PROBE_REPLACE,
    PROBE_GO_HOOK,
    PROBE_RETURN, /* the point after the instruction before, a call that stands for an atomic */
    PROBE_SYSCALL,
    PROBE_READING, /* rdtsc and its kin, which the hook carries out */
    PROBE_ACCESS
};

struct probe {
    uint32_t index; /* of the instruction in its listing */
    uint8_t kind;
    bool is_placed; /* set by part_add */
    /* PROBE_ACCESS and PROBE_RETURN */
    bool keeps_flags;
    bool keeps_flags_after;
    bool may_spin;
    struct effects effects;
    uint8_t go_hook; /* whose operation is in `effects` */
    /* PROBE_WATCH and PROBE_REPLACE */
    uint32_t request;
    uint32_t symbol;   /* index in the patch's symbols */
    uint32_t original; /* set by part_add; see struct patch_symbol */
};

/* Grows at its end. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* Starts zeroed. The buffers hold the tables of struct patch_part. */
struct part {
    struct buffer code;
    struct buffer fixups;
    struct buffer edits;
    struct buffer marks;
    struct buffer steps;
    uint32_t steps_end;    /* the address up to which they tell all */
    struct buffer claimed; /* struct address_range, sorted: what it moves or overwrites */
    uint32_t countdowns;
    uint8_t allowance; /* of its memory sites */
};

/* Whether a site here gets a second copy of its instruction: see emit_single. */
static inline bool can_run_singly(const struct instruction *instruction,
                                  const struct effects *effects)
{
    return instruction->kind == KIND_PLAIN && effects->operation == OP_LOAD &&
           effects->stores == STORES_NOTHING && !(effects->registers_written >> REGISTER_SP & 1);
}

void buffer_grow(struct buffer *buffer, size_t extra);

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size >= buffer->capacity - buffer->size)
        buffer_grow(buffer, size);
    __builtin_memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void part_clear(struct part *part);

/* Places as many of one function's probes as fit. They are sorted by instruction, then by kind,
 * and functions come in order of address. Instructions that are IS_TAKEN are left alone. */
void part_add(struct part *part, struct listing *listing, struct probe *probes, size_t count);

/* Appends the trampoline for the instructions from `first` to before `end`, and gives its offset.
 * `probes` are those within them. */
uint32_t trampoline_add(struct part *part, const struct listing *listing, size_t first, size_t end,
                        struct probe *probes, size_t count);

#endif
