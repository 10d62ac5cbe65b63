/* Zydis does the decoding, but for the shapes in shape.h. An instruction's opening settles all else
 * about it, and programs use few openings, so each is decoded once and looked up from then on. No
 * opening is a prefix of another. */
#include "decode.h"

#include "protocol/operation.h"
#include "protocol/patch.h"
#include "shape.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <string.h>

enum {
    MAX_OPENING = 7,
    HINT_BITS = 11,
    /* The table of shapes holds only the rarer ones, and so has an eighth of the slots. */
    FEWER_SHAPE_BITS = 3
};

struct known_shape {
    uint64_t opening; /* its bytes, with its length in the top byte; 0 if too long to keep */
    struct shape shape;
};

struct known_effects {
    uint64_t opening;
    struct effects effects;
    uint8_t displacement;      /* its offset */
    uint8_t displacement_size; /* 0, 1 or 4 */
};

struct decoder {
    ZydisDecoder quick;
    ZydisDecoder full;
    uint8_t hints[1 << HINT_BITS]; /* by first bytes, the length of the last such opening */
    struct common_shapes common;
    struct known_shape *shapes;
    struct known_effects *effects;
    unsigned bits; /* `effects` has 2^bits slots. In both tables, an opening has a pair of them */
};

struct decoder *decoder_new(size_t code_size)
{
    struct decoder *decoder = g_new0(struct decoder, 1);
    decoder->bits = CLAMP(g_bit_storage(code_size / 32), 11, 16);
    decoder->shapes = g_new0(struct known_shape, 1UL << (decoder->bits - FEWER_SHAPE_BITS));
    ZydisDecoderInit(&decoder->full, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    decoder->quick = decoder->full;
    ZydisDecoderEnableMode(&decoder->quick, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    g_free(decoder->shapes);
    g_free(decoder->effects);
    g_free(decoder);
}

/* `count` is from 1 to 8. It reads no further. */
static inline uint64_t first_bytes(const uint8_t *bytes, size_t count)
{
    uint32_t low, high;
    if (count < sizeof low)
        return bytes[0] | (uint64_t)bytes[count / 2] << count / 2 * 8 |
               (uint64_t)bytes[count - 1] << (count - 1) * 8;
    memcpy(&low, bytes, sizeof low);
    memcpy(&high, bytes + count - sizeof high, sizeof high);
    return low | (uint64_t)high << (count - sizeof high) * 8;
}

static inline uint64_t first_word(const uint8_t *bytes, size_t size)
{
    uint64_t word;
    if (size < sizeof word)
        return size ? first_bytes(bytes, size) : 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t opening_of(uint64_t word, unsigned length)
{
    if (length > MAX_OPENING)
        return 0;
    return (word & ((1ULL << length * 8) - 1)) | (uint64_t)length << 56;
}

static size_t slot_of(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15U >> (64 - bits);
}

static int32_t read_signed(const uint8_t *bytes, size_t size)
{
    int32_t value = size == 1 ? (int8_t)*bytes : 0;
    if (size == sizeof value)
        memcpy(&value, bytes, sizeof value);
    return value;
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    const bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return KIND_PADDING;
    case ZYDIS_MNEMONIC_LEA:
        return KIND_ADDRESS;
    case ZYDIS_MNEMONIC_SYSCALL:
        return KIND_SYSCALL;
    case ZYDIS_MNEMONIC_PAUSE:
        return KIND_PAUSE;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? KIND_CALL : KIND_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? KIND_JUMP : KIND_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return KIND_RETURN;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return KIND_TRAP;
    default:
        if (!is_direct)
            return KIND_PLAIN;
        return decoded->opcode >= 0x70 && decoded->opcode <= 0x8f ? KIND_BRANCH : KIND_SHORT_BRANCH;
    }
}

/* A moved call pushes its operand, which must then be eight bytes long. */
static bool is_movable_call(const ZydisDecodedInstruction *decoded)
{
    return decoded->raw.modrm.reg == 2 &&
           (decoded->raw.rex.W || !(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE));
}

static struct shape shape_of(const ZydisDecodedInstruction *decoded)
{
    const struct ZydisDecodedInstructionRaw_ *raw = &decoded->raw;
    const unsigned opening = raw->disp.size     ? raw->disp.offset
                             : raw->imm[0].size ? raw->imm[0].offset
                                                : decoded->length;
    struct shape shape = {
        .opening = (uint8_t)opening, .length = decoded->length, .kind = (uint8_t)kind_of(decoded)};
    const bool is_operand =
        raw->disp.size == 32 && raw->modrm.offset > 0 && raw->modrm.mod == 0 && raw->modrm.rm == 5;
    const enum reach reach = is_operand                ? REACH_OPERAND
                             : raw->imm[0].is_relative ? REACH_CODE
                                                       : REACH_NONE;
    if (!is_operand && (raw->imm[0].is_relative || raw->imm[0].size == 32))
        shape_set_field(&shape, raw->imm[0].offset, raw->imm[0].size / 8, reach);
    else
        shape_set_field(&shape, raw->disp.offset, raw->disp.size == 32 ? 4 : 0, reach);
    shape.detail = raw->modrm.offset;
    if (shape.kind == KIND_SHORT_BRANCH || shape.kind == KIND_TRAP || shape.spare_bits == 16 ||
        decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ||
        (shape.kind == KIND_INDIRECT_CALL && !is_movable_call(decoded)))
        shape.flags = IS_FIXED;
    return shape;
}

static const struct shape *recall(const struct decoder *decoder, uint64_t word, unsigned length)
{
    const uint64_t opening = opening_of(word, length);
    const size_t slot = slot_of(opening, decoder->bits - FEWER_SHAPE_BITS);
    const struct known_shape *known =
        &decoder->shapes[slot ^ (decoder->shapes[slot].opening != opening)];
    return known->opening == opening ? &known->shape : NULL;
}

/* Its length is 0 for no instruction. It holds until the decoder's next use. */
static const struct shape *learn_shape(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                       uint64_t word)
{
    ZydisDecodedInstruction decoded;
    const bool is_valid =
        ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder->quick, NULL, bytes, size, &decoded));
    const struct shape shape = is_valid ? shape_of(&decoded) : (struct shape){0};
    const uint64_t opening = opening_of(word, shape.opening);
    const size_t slot = slot_of(opening, decoder->bits - FEWER_SHAPE_BITS);
    decoder->shapes[slot ^ 1] = decoder->shapes[slot];
    decoder->shapes[slot] = (struct known_shape){opening, shape};
    return &decoder->shapes[slot].shape;
}

static __attribute__((noinline)) const struct shape *
find_rare_shape(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t word)
{
    /* After a REX prefix, it takes a byte more to tell an opening's length. */
    const uint64_t start = word & ((word & 0xf0) == 0x40 ? 0xc7ffff : 0xffff);
    uint8_t *hint = &decoder->hints[slot_of(start, HINT_BITS)];
    const struct shape *known = recall(decoder, word, *hint + 1U);
    for (uint8_t length = 1; !known && length <= MAX_OPENING; length++) {
        known = recall(decoder, word, length);
        if (known)
            *hint = length - 1;
    }
    return known ? known : learn_shape(decoder, bytes, size, word);
}

static inline bool describe(const struct shape *shape, const uint8_t *bytes, size_t size,
                            uint32_t address, struct instruction *instruction)
{
    if (shape->length == 0 || shape->length > size)
        return false;
    /* Shifting there and back keeps the field's bytes, and spreads its sign. */
    const uint32_t field =
        (uint32_t)(first_word(bytes + shape->field, size - shape->field) << shape->spare_bits);
    const uint32_t value = (uint32_t)((int64_t)(int32_t)field >> shape->spare_bits);
    const uint8_t condition = bytes[shape->opening - 1] & shape->condition_mask;
    *instruction =
        (struct instruction){.address = address,
                             .target = value + (shape->distance_mask & (address + shape->length)),
                             .length = shape->length,
                             .opening = shape->opening,
                             .kind = shape->kind,
                             .relative = shape->relative,
                             .detail = shape->detail + condition,
                             .flags = shape->flags};
    return true;
}

size_t decode_instructions(struct decoder *decoder, const uint8_t *bytes, size_t size,
                           uint32_t address, struct instruction *instructions, size_t most)
{
    size_t count = 0;
    for (; count < most && size > 0; count++) {
        const uint64_t word = first_word(bytes, size);
        const struct shape *shape = shape_from_table(&decoder->common, word);
        shape = shape ? shape : find_rare_shape(decoder, bytes, size, word);
        const uint8_t length = shape->length;
        if (!describe(shape, bytes, size, address, &instructions[count]))
            break;
        bytes += length;
        address += length;
        size -= length;
    }
    return count;
}

bool decode_without_table(struct decoder *decoder, const uint8_t *bytes, size_t size,
                          uint32_t address, struct instruction *instruction)
{
    return describe(learn_shape(decoder, bytes, size, first_word(bytes, size)), bytes, size,
                    address, instruction);
}

static uint8_t register_number(ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (name == ZYDIS_REGISTER_RIP)
        return REGISTER_IP;
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return REGISTER_NONE;
    return (uint8_t)(whole - ZYDIS_REGISTER_RAX);
}

static bool is_data_access(const ZydisDecodedInstruction *decoded,
                           const ZydisDecodedOperand *operand)
{
    const ZydisInstructionCategory category = decoded->meta.category;
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->actions &&
           (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN ||
            category == ZYDIS_CATEGORY_STRINGOP) &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS &&
           decoded->address_width == 64 && decoded->raw.disp.size != 64 &&
           category != ZYDIS_CATEGORY_WIDENOP && category != ZYDIS_CATEGORY_NOP &&
           category != ZYDIS_CATEGORY_PREFETCH;
}

static struct memory_operand operand_of(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return (struct memory_operand){0, register_number(operand->reg.value), REGISTER_NONE, 0};
    return (struct memory_operand){
        .displacement = (int32_t)operand->mem.disp.value,
        .base = register_number(operand->mem.base),
        .index = register_number(operand->mem.index),
        .scale = operand->mem.scale ? (uint8_t)__builtin_ctz(operand->mem.scale) : 0};
}

static void describe_access(const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operand, struct effects *effects)
{
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK || decoded->mnemonic == ZYDIS_MNEMONIC_XCHG)
        effects->operation = OP_ATOMIC;
    else if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        effects->operation = OP_STORE;
    else
        effects->operation = OP_LOAD;
    effects->size = operand->size / 8;
    effects->updates =
        effects->operation == OP_STORE && operand->actions & ZYDIS_OPERAND_ACTION_READ;
    effects->operand = operand_of(operand);
}

static bool takes_address(const ZydisDecodedInstruction *decoded,
                          const ZydisDecodedOperand *operands)
{
    return decoded->mnemonic == ZYDIS_MNEMONIC_LEA ||
           (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->raw.modrm.mod == 3 &&
            operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

static enum flags_use flags_use_of(const ZydisDecodedInstruction *decoded)
{
    const ZydisAccessedFlags *flags = decoded->cpu_flags;
    const ZydisAccessedFlagsMask status = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF |
                                          ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    const ZydisInstructionCategory category = decoded->meta.category;
    if (!flags)
        return FLAGS_UNTOUCHED;
    if (flags->tested & status)
        return FLAGS_READ;
    /* With a count of zero, shifts and repeated comparisons leave the flags as they were. */
    const bool always = category == ZYDIS_CATEGORY_BINARY || category == ZYDIS_CATEGORY_LOGICAL ||
                        category == ZYDIS_CATEGORY_SEMAPHORE;
    const ZydisAccessedFlagsMask written =
        flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    return always && (written & status) == status ? FLAGS_OVERWRITTEN : FLAGS_UNTOUCHED;
}

/* Kinds of instruction that are known to be no fence. The first may write their whole operand. */
static bool is_simple_store(ZydisInstructionCategory category)
{
    return category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BINARY ||
           category == ZYDIS_CATEGORY_LOGICAL || category == ZYDIS_CATEGORY_SHIFT ||
           category == ZYDIS_CATEGORY_ROTATE || category == ZYDIS_CATEGORY_SETCC;
}

static bool is_simple(const ZydisDecodedInstruction *decoded)
{
    static const ZydisInstructionCategory others[] = {
        ZYDIS_CATEGORY_COND_BR,   ZYDIS_CATEGORY_UNCOND_BR, ZYDIS_CATEGORY_CALL,
        ZYDIS_CATEGORY_RET,       ZYDIS_CATEGORY_PUSH,      ZYDIS_CATEGORY_POP,
        ZYDIS_CATEGORY_NOP,       ZYDIS_CATEGORY_WIDENOP,   ZYDIS_CATEGORY_CMOV,
        ZYDIS_CATEGORY_CONVERT,   ZYDIS_CATEGORY_BITBYTE,   ZYDIS_CATEGORY_BMI1,
        ZYDIS_CATEGORY_BMI2,      ZYDIS_CATEGORY_LZCNT,     ZYDIS_CATEGORY_SSE,
        ZYDIS_CATEGORY_AVX,       ZYDIS_CATEGORY_AVX2,      ZYDIS_CATEGORY_LOGICAL_FP,
        ZYDIS_CATEGORY_BROADCAST, ZYDIS_CATEGORY_PREFETCH};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (decoded->meta.category == others[i])
            return true;
    return is_simple_store(decoded->meta.category) || decoded->mnemonic == ZYDIS_MNEMONIC_LEA ||
           decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE || decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
}

static enum stores stores_of(const ZydisDecodedInstruction *decoded,
                             const ZydisDecodedOperand *operands, const struct effects *effects)
{
    const ZydisInstructionCategory category = decoded->meta.category;
    if (!is_simple(decoded) || decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
        decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return STORES_UNKNOWN;
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
            category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_CALL)
            continue;
        return effects->operation == OP_STORE && is_simple_store(category) && effects->size > 0 &&
                       effects->size <= MAX_KNOWN_STORE &&
                       operands[i].actions & ZYDIS_OPERAND_ACTION_WRITE
                   ? STORES_OPERAND
                   : STORES_UNKNOWN;
    }
    return STORES_NOTHING;
}

static uint16_t registers_copied(const ZydisDecodedInstruction *decoded,
                                 const ZydisDecodedOperand *operands)
{
    uint32_t copied = 0;
    for (size_t i = 0; i < decoded->operand_count_visible; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            copied |= 1U << register_number(operands[i].reg.value);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 operands[i].mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            copied |= 1U << register_number(operands[i].mem.base) |
                      1U << register_number(operands[i].mem.index);
    }
    return (uint16_t)copied;
}

static struct known_effects learn_effects(const struct decoder *decoder, const uint8_t *bytes,
                                          size_t size, uint64_t opening)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct known_effects known = {.effects.flags_use = FLAGS_READ};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder->full, bytes, size, &decoded, operands)))
        return known;
    known.effects.flags_use = (uint8_t)flags_use_of(&decoded);
    for (size_t i = 0; i < decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (known.effects.operation == OP_NONE && is_data_access(&decoded, operand))
            describe_access(&decoded, operand, &known.effects);
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            known.effects.registers_written |=
                (uint16_t)(1U << register_number(operand->reg.value));
    }
    known.effects.stores = (uint8_t)stores_of(&decoded, operands, &known.effects);
    known.effects.registers_copied = registers_copied(&decoded, operands);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE)
        known.effects.operation = OP_PAUSE;
    if (takes_address(&decoded, operands)) {
        known.effects.takes_address = true;
        known.effects.operand = operand_of(&operands[1]);
    }
    /* EVEX scales a short displacement, so there the bytes alone do not give it. */
    if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        known.opening = opening;
        known.displacement = decoded.raw.disp.offset;
        known.displacement_size = decoded.raw.disp.size / 8;
    }
    return known;
}

void decode_effects_into(struct effects *effects, struct decoder *decoder, const uint8_t *bytes,
                         const struct instruction *instruction)
{
    if (!decoder->effects)
        decoder->effects = g_new0(struct known_effects, 1UL << decoder->bits);
    const uint64_t opening = opening_of(first_bytes(bytes, MIN(instruction->opening, MAX_OPENING)),
                                        instruction->opening);
    const size_t slot = slot_of(opening, decoder->bits);
    struct known_effects *known =
        &decoder->effects[slot ^ (decoder->effects[slot].opening != opening)];
    if (!opening || known->opening != opening) {
        *known = decoder->effects[slot];
        known = &decoder->effects[slot];
        *known = learn_effects(decoder, bytes, instruction->length, opening);
    }
    *effects = known->effects;
    if (known->effects.operand.base == REGISTER_IP)
        effects->operand.displacement = (int32_t)instruction->target;
    else if (known->displacement_size)
        effects->operand.displacement =
            read_signed(bytes + known->displacement, known->displacement_size);
}
