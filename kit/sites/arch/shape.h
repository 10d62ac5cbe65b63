/* What an instruction's opening, its bytes up to the first displacement or immediate, settles. Nine
 * instructions in ten are of a few plain forms, whose shapes come from a table here, in a tenth of
 * the time that Zydis takes. For decode.c alone. */
#ifndef JOSTLE_SHAPE_H
#define JOSTLE_SHAPE_H

#include "decode.h"

/* The first six are as in struct instruction, but that a branch lacks its condition. */
struct shape {
    _Alignas(16) uint8_t length;
    uint8_t opening;
    uint8_t kind;
    uint8_t relative;
    uint8_t detail;
    uint8_t flags;
    uint8_t field;          /* offset of what gives the target */
    uint8_t spare_bits;     /* of the 32 from there, those that are not the field's */
    uint32_t distance_mask; /* all ones if the field counts from the instruction's end */
    uint8_t condition_mask; /* of the opening's last byte */
};

/* What the field is a distance to, if anything. */
enum reach { REACH_NONE, REACH_CODE, REACH_OPERAND };

/* Completes a shape. `size` is in bytes, and 0 for no field. */
static void shape_set_field(struct shape *shape, unsigned offset, unsigned size, enum reach reach)
{
    shape->field = (uint8_t)offset;
    shape->spare_bits = (uint8_t)(32 - 8 * size);
    shape->distance_mask = reach == REACH_NONE ? 0 : UINT32_MAX;
    shape->relative = reach == REACH_OPERAND ? shape->field : 0;
    shape->condition_mask = shape->kind == KIND_BRANCH ? 0xf : 0;
}

struct form {
    uint8_t groups; /* a bit for each value of ModRM's middle field that it holds for */
    bool has_modrm;
    uint8_t immediate; /* its size */
    uint8_t kind;
    uint32_t row; /* where the shapes for those three start */
};

enum {
    ESCAPED = 0x100,
    ANY_GROUP = 0xff,
    MOST_PREFIXES = 2,
    IMMEDIATE_SIZES = 3,
    ADDRESSINGS = 16,
    ROW_LENGTH = (MOST_PREFIXES + 1) * ADDRESSINGS
};

/* The shapes that have been worked out, by all that they depend on. Starts zeroed. */
struct common_shapes {
    struct shape of[(KIND_RETURN + 1) * 2 * IMMEDIATE_SIZES * ROW_LENGTH];
};

#define FORM(groups, has_modrm, immediate, kind)                                              \
    {                                                                                         \
        groups, has_modrm, immediate, kind,                                                   \
            (((kind)*2 + (has_modrm)) * IMMEDIATE_SIZES + ((immediate) + 1) / 2) * ROW_LENGTH \
    }
#define BARE(immediate, kind) FORM(ANY_GROUP, false, immediate, kind)
#define MODRM(groups, immediate) FORM(groups, true, immediate, KIND_PLAIN)
#define ARITHMETIC(first)                                                             \
    [first...(first) + 3] = MODRM(ANY_GROUP, 0), [(first) + 4] = BARE(1, KIND_PLAIN), \
                       [(first) + 5] = BARE(4, KIND_PLAIN)

/* By opcode, for instructions with no prefix but REX. One that follows 0x0f is at ESCAPED. */
static const struct form forms[2 * ESCAPED] = {
    ARITHMETIC(0x00),
    ARITHMETIC(0x08),
    ARITHMETIC(0x10),
    ARITHMETIC(0x18),
    ARITHMETIC(0x20),
    ARITHMETIC(0x28),
    ARITHMETIC(0x30),
    ARITHMETIC(0x38),
    [0x50 ... 0x5f] = BARE(0, KIND_PLAIN), /* push, pop */
    [0x63] = MODRM(ANY_GROUP, 0),          /* movsxd */
    [0x68] = BARE(4, KIND_PLAIN),          /* push */
    [0x69] = MODRM(ANY_GROUP, 4),          /* imul */
    [0x6a] = BARE(1, KIND_PLAIN),
    [0x6b] = MODRM(ANY_GROUP, 1),
    [0x70 ... 0x7f] = BARE(1, KIND_BRANCH),
    [0x80] = MODRM(ANY_GROUP, 1), /* arithmetic with a constant */
    [0x81] = MODRM(ANY_GROUP, 4),
    [0x83] = MODRM(ANY_GROUP, 1),
    [0x84 ... 0x8b] = MODRM(ANY_GROUP, 0), /* test, xchg, mov */
    [0x8d] = FORM(ANY_GROUP, true, 0, KIND_ADDRESS),
    [0x98 ... 0x99] = BARE(0, KIND_PLAIN), /* sign extension */
    [0xa8] = BARE(1, KIND_PLAIN),          /* test */
    [0xa9] = BARE(4, KIND_PLAIN),
    [0xb0 ... 0xb7] = BARE(1, KIND_PLAIN), /* mov */
    [0xb8 ... 0xbf] = BARE(4, KIND_PLAIN),
    [0xc0 ... 0xc1] = MODRM(ANY_GROUP, 1), /* shifts */
    [0xc3] = BARE(0, KIND_RETURN),
    [0xc6] = MODRM(1, 1), /* mov */
    [0xc7] = MODRM(1, 4),
    [0xc9] = BARE(0, KIND_PLAIN),          /* leave */
    [0xd0 ... 0xd3] = MODRM(ANY_GROUP, 0), /* shifts */
    [0xe8] = BARE(4, KIND_CALL),
    [0xe9] = BARE(4, KIND_JUMP),
    [0xeb] = BARE(1, KIND_JUMP),
    [0xf6 ... 0xf7] = MODRM(0xfc, 0), /* not, neg, mul, div */
    [0xff] = MODRM(0x43, 0),          /* inc, dec, push */
    [ESCAPED + 0x05] = BARE(0, KIND_SYSCALL),
    [ESCAPED + 0x10 ... ESCAPED + 0x11] = MODRM(ANY_GROUP, 0), /* movups */
    [ESCAPED + 0x1f] = FORM(1, true, 0, KIND_PADDING),
    [ESCAPED + 0x28 ... ESCAPED + 0x29] = MODRM(ANY_GROUP, 0), /* movaps */
    [ESCAPED + 0x40 ... ESCAPED + 0x4f] = MODRM(ANY_GROUP, 0), /* cmov */
    [ESCAPED + 0x80 ... ESCAPED + 0x8f] = BARE(4, KIND_BRANCH),
    [ESCAPED + 0x90 ... ESCAPED + 0x9f] = MODRM(ANY_GROUP, 0), /* set */
    [ESCAPED + 0xaf] = MODRM(ANY_GROUP, 0),                    /* imul */
    [ESCAPED + 0xb6 ... ESCAPED + 0xb7] = MODRM(ANY_GROUP, 0), /* movzx */
    [ESCAPED + 0xbe ... ESCAPED + 0xbf] = MODRM(ANY_GROUP, 0), /* movsx */
};

#undef FORM
#undef BARE
#undef MODRM
#undef ARITHMETIC

enum { IN_REGISTER = 3, HAS_SIB = 4, NO_BASE = 5 };

/* `rest` is the bytes after the opcode. Its length is 0 for no instruction. */
static __attribute__((noinline)) struct shape shape_of_form(struct form form, unsigned prefixes,
                                                            uint64_t rest)
{
    const unsigned mode = form.has_modrm ? rest >> 6 & 3 : IN_REGISTER;
    if (form.kind == KIND_ADDRESS && mode == IN_REGISTER)
        return (struct shape){0};
    const bool has_sib = mode != IN_REGISTER && (rest & 7) == HAS_SIB;
    const bool lacks_base = mode == 0 && (rest >> 8 * has_sib & 7) == NO_BASE;
    const uint8_t displacement = lacks_base || mode == 2 ? 4 : mode == 1;
    const uint8_t opening = (uint8_t)(prefixes + 1 + form.has_modrm + has_sib);
    const bool is_jump =
        form.kind == KIND_BRANCH || form.kind == KIND_CALL || form.kind == KIND_JUMP;
    struct shape shape = {.opening = opening,
                          .length = (uint8_t)(opening + displacement + form.immediate),
                          .kind = form.kind,
                          .detail = (uint8_t)(form.has_modrm ? prefixes + 1 : 0)};
    const enum reach reach = is_jump                  ? REACH_CODE
                             : lacks_base && !has_sib ? REACH_OPERAND
                                                      : REACH_NONE;
    if (is_jump || (form.immediate == 4 && reach != REACH_OPERAND))
        shape_set_field(&shape, opening + displacement, form.immediate, reach);
    else
        shape_set_field(&shape, opening, displacement == 4 ? 4 : 0, reach);
    return shape;
}

/* `word` is the instruction's first eight bytes. NULL if it is of no form in the table. What comes
 * next in code cannot be predicted, so this computes where it could branch. */
static inline const struct shape *shape_from_table(struct common_shapes *known, uint64_t word)
{
    enum { REX = 0x40, REX_WIDE = 0x48, MOV_CONSTANT = 0xb8, SIB_WITH_NO_BASE = 3 };
    static const uint8_t base_classes[8] = {[HAS_SIB] = 1, [NO_BASE] = 2};
    const bool has_rex = (word & 0xf0) == REX;
    const uint64_t plain = word >> 8 * has_rex;
    const bool is_escaped = (uint8_t)plain == 0x0f;
    const uint64_t opcode = plain >> 8 * is_escaped, rest = opcode >> 8;
    const struct form *form = &forms[(uint8_t)opcode + is_escaped * ESCAPED];
    if (!(form->groups >> (rest >> 3 & 7) & 1) || (word & 0xf8f8) == (MOV_CONSTANT << 8 | REX_WIDE))
        return NULL;
    const unsigned base = (rest & 0x707) == (NO_BASE << 8 | HAS_SIB) ? SIB_WITH_NO_BASE : 0;
    const size_t addressing = (rest >> 4 & 0xc) | base | base_classes[rest & 7];
    const unsigned prefixes = has_rex + is_escaped;
    struct shape *shape = &known->of[form->row + prefixes * ADDRESSINGS + addressing];
    if (__builtin_expect(!shape->length, false))
        *shape = shape_of_form(*form, prefixes, rest);
    return shape;
}

#endif
