/* What the site finder needs to know about one instruction. */
#ifndef JOSTLE_DECODE_H
#define JOSTLE_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    KIND_PLAIN,
    KIND_PADDING, /* nop or int3 */
    KIND_ADDRESS, /* lea */
    KIND_SYSCALL,
    KIND_PAUSE,
    KIND_BRANCH,
    KIND_SHORT_BRANCH, /* one with no long form, such as jrcxz */
    KIND_CALL,
    KIND_INDIRECT_CALL,
    /* Execution never reaches the next instruction from these. */
    KIND_JUMP,
    KIND_INDIRECT_JUMP,
    KIND_RETURN,
    KIND_TRAP
};

enum instruction_flag {
    IS_FIXED = 1,  /* cannot be moved */
    IS_ENTRY = 2,  /* may be reached other than from the one before */
    IS_DEAD = 4,   /* padding that never runs */
    IS_UNSURE = 8, /* nothing known leads here, so it may be data */
    IS_TAKEN = 16, /* a patch has claimed its bytes */
    IS_UNSAFE = 32 /* see TRAIT_UNSAFE */
};

struct instruction {
    uint32_t address;
    uint32_t target; /* of a branch or a rip-relative operand; else a 32-bit constant; else 0 */
    uint8_t length;
    uint8_t opening; /* how many of its bytes come before any displacement or immediate */
    uint8_t kind;
    uint8_t relative; /* offset of a rip-relative displacement, or 0 */
    uint8_t detail;   /* a branch's condition; the offset of an indirect call's ModRM byte */
    uint8_t flags;
};

static inline uint32_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->length;
}

static inline bool falls_through(const struct instruction *instruction)
{
    return instruction->kind < KIND_JUMP;
}

static inline bool is_call(const struct instruction *instruction)
{
    return instruction->kind == KIND_CALL || instruction->kind == KIND_INDIRECT_CALL;
}

static inline bool is_direct_jump(const struct instruction *instruction)
{
    return instruction->kind == KIND_BRANCH || instruction->kind == KIND_SHORT_BRANCH ||
           instruction->kind == KIND_JUMP;
}

/* General registers go by their numbers in machine code. */
enum {
    REGISTER_CX = 1,
    REGISTER_SP = 4,
    REGISTER_BP = 5,
    REGISTER_SI = 6,
    REGISTER_DI = 7,
    REGISTER_IP = 16,
    REGISTER_NONE
};

struct memory_operand {
    int32_t displacement; /* with REGISTER_IP, the address itself */
    uint8_t base;
    uint8_t index;
    uint8_t scale; /* as a shift */
};

enum flags_use { FLAGS_UNTOUCHED, FLAGS_READ, FLAGS_OVERWRITTEN };

/* What an instruction does to the order in which other threads see its thread's stores. */
enum stores {
    STORES_UNKNOWN, /* it may be a fence, or write anywhere */
    STORES_NOTHING, /* or only to a word that it pushes */
    STORES_OPERAND  /* exactly `size` bytes at its operand */
};

struct effects {
    struct memory_operand operand;
    uint16_t size;
    uint16_t registers_written; /* a bit for each */
    uint16_t registers_copied;  /* the same, for those whose value it uses but to reach memory */
    uint8_t stores;
    uint8_t operation; /* OP_LOAD, OP_STORE, OP_ATOMIC, OP_PAUSE or OP_NONE */
    uint8_t flags_use;
    bool updates;       /* a store that reads first */
    bool takes_address; /* it puts the operand's address, or a copy of its base, in a register */
};

/* Remembers what it has decoded. For one thread at a time. */
struct decoder;

/* `code_size` is about how many bytes it will be given. */
struct decoder *decoder_new(size_t code_size);
void decoder_free(struct decoder *decoder);

/* Decodes up to `most` in a row, until the bytes end or are no instruction. Returns how many. */
size_t decode_instructions(struct decoder *decoder, const uint8_t *bytes, size_t size,
                           uint32_t address, struct instruction *instructions, size_t most);

/* False if the bytes are no instruction. */
static inline bool decode_instruction(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                      uint32_t address, struct instruction *instruction)
{
    return decode_instructions(decoder, bytes, size, address, instruction, 1);
}

/* The same from Zydis alone, against which the table of shape.h is tested. */
bool decode_without_table(struct decoder *decoder, const uint8_t *bytes, size_t size,
                          uint32_t address, struct instruction *instruction);

/* `bytes` are those that `instruction` was decoded from. Thread-local operands count as none. */
void decode_effects_into(struct effects *effects, struct decoder *decoder, const uint8_t *bytes,
                         const struct instruction *instruction);

static inline struct effects decode_effects(struct decoder *decoder, const uint8_t *bytes,
                                            const struct instruction *instruction)
{
    struct effects effects;
    decode_effects_into(&effects, decoder, bytes, instruction);
    return effects;
}

#endif
