/* The JVM's instructions (JVMS chapter 6), and the types in descriptors. */
#ifndef JOSTLE_BYTECODE_H
#define JOSTLE_BYTECODE_H

#include "class_file.h"

/* Loads, stores and returns come in rows: int, long, float, double, reference. Those of arrays go
 * on with byte, char and short. */
enum opcode {
    ACONST_NULL = 1,
    ICONST_0 = 3,
    ICONST_1 = 4,
    SIPUSH = 17,
    LDC = 18,
    LDC_W = 19,
    LDC2_W = 20,
    ILOAD = 21,
    ALOAD = 25,
    ILOAD_0 = 26,
    ALOAD_0 = 42,
    ALOAD_3 = 45,
    IALOAD = 46,
    SALOAD = 53,
    ISTORE = 54,
    ASTORE = 58,
    ISTORE_0 = 59,
    ASTORE_0 = 75,
    ASTORE_3 = 78,
    IASTORE = 79,
    SASTORE = 86,
    DUP = 89,
    DUP_X2 = 91,
    DUP2 = 92,
    IADD = 96,
    ISUB = 100,
    DREM = 115,
    IAND = 126,
    IINC = 132,
    I2L = 133,
    I2S = 147,
    IFEQ = 153,
    IFGE = 156,
    GOTO = 167,
    JSR = 168,
    RET = 169,
    TABLESWITCH = 170,
    LOOKUPSWITCH = 171,
    IRETURN = 172,
    RETURN = 177,
    GETSTATIC = 178,
    PUTSTATIC = 179,
    GETFIELD = 180,
    PUTFIELD = 181,
    INVOKEVIRTUAL = 182,
    INVOKESPECIAL = 183,
    INVOKESTATIC = 184,
    INVOKEINTERFACE = 185,
    INVOKEDYNAMIC = 186,
    NEW = 187,
    ATHROW = 191,
    CHECKCAST = 192,
    MONITORENTER = 194,
    MONITOREXIT = 195,
    WIDE = 196,
    IFNULL = 198,
    IFNONNULL = 199,
    GOTO_W = 200,
    JSR_W = 201
};

/* The size of the instruction at `pc`; 0 if it is invalid, or does not end within `length`. */
uint32_t bytecode_size(const uint8_t *code, uint32_t length, uint32_t pc);

/* How many bytes hold the offset of a branch; 0 for any other instruction, and for a switch. */
size_t bytecode_offset_size(uint8_t opcode);

/* Where the branch at `pc` leads. */
int64_t bytecode_target(const uint8_t *code, uint32_t pc);

/* The two bytes after the opcode, which usually are an index in the pool. */
static inline uint32_t bytecode_index(const uint8_t *instruction)
{
    return (uint32_t)instruction[1] << 8 | instruction[2];
}

/* The padding between a switch's opcode at `pc` and its table. */
static inline uint32_t bytecode_padding(uint32_t pc)
{
    return 3 - pc % 4;
}

enum { MOST_ARGUMENTS = 255 };

/* Puts the first letter of each of a method's arguments in `letters`, and returns how many. */
size_t descriptor_arguments(const char *type, char letters[MOST_ARGUMENTS]);
char descriptor_result(const char *type);

/* Writes a load (ILOAD) or a store (ISTORE) of a local of the type that starts with `letter`. */
void bytecode_write_local(struct writer *code, enum opcode row, char letter, uint32_t slot);

static inline uint32_t type_slots(char letter)
{
    return letter == 'J' || letter == 'D' ? 2 : 1;
}

#endif
