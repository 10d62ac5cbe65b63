#include "bytecode.h"

#include <string.h>

/* A digit for each opcode; 0 where the size varies. */
static const char sizes[] = "1111111111111111" /* nop */
                            "2323322222111111" /* bipush */
                            "1111111111111111" /* lload_2 */
                            "1111112222211111" /* faload */
                            "1111111111111111" /* lstore_1 */
                            "1111111111111111" /* lastore */
                            "1111111111111111" /* iadd */
                            "1111111111111111" /* irem */
                            "1111311111111111" /* ior */
                            "1111111113333333" /* d2f */
                            "3333333332001111" /* if_icmpne */
                            "1133333335532311" /* areturn */
                            "3311043355";      /* checkcast */

static int64_t switch_size(const uint8_t *code, uint32_t length, uint32_t pc)
{
    struct reader table = {code + pc, code + length, false};
    const uint32_t head = 1 + bytecode_padding(pc) + 4; /* up to the end of the default */
    read_part(&table, head);
    const int64_t first = (int32_t)read_number(&table, 4);
    if (code[pc] == LOOKUPSWITCH)
        return first < 0 ? 0 : head + 4 + 8 * first;
    const int64_t last = (int32_t)read_number(&table, 4);
    return last < first ? 0 : head + 8 + 4 * (last - first + 1);
}

uint32_t bytecode_size(const uint8_t *code, uint32_t length, uint32_t pc)
{
    const uint8_t opcode = code[pc];
    int64_t size = opcode < sizeof sizes - 1 ? sizes[opcode] - '0' : 0;
    if (opcode == TABLESWITCH || opcode == LOOKUPSWITCH)
        size = switch_size(code, length, pc);
    else if (opcode == WIDE)
        size = pc + 1 < length && code[pc + 1] == IINC ? 6 : 4;
    return size <= length - pc ? (uint32_t)size : 0;
}

size_t bytecode_offset_size(uint8_t opcode)
{
    if ((opcode >= IFEQ && opcode <= JSR) || opcode == IFNULL || opcode == IFNONNULL)
        return 2;
    return opcode == GOTO_W || opcode == JSR_W ? 4 : 0;
}

int64_t bytecode_target(const uint8_t *code, uint32_t pc)
{
    const size_t size = bytecode_offset_size(code[pc]);
    const uint32_t offset =
        read_number(&(struct reader){code + pc + 1, code + pc + 1 + size, false}, size);
    return (int64_t)pc + (size == 2 ? (int16_t)offset : (int32_t)offset);
}

size_t descriptor_arguments(const char *type, char letters[MOST_ARGUMENTS])
{
    size_t count = 0;
    for (type += *type == '('; *type && *type != ')' && count < MOST_ARGUMENTS;) {
        letters[count++] = *type;
        type += strspn(type, "[");
        type += *type == 'L' ? strcspn(type, ";") : 0;
        type += *type != '\0';
    }
    return count;
}

char descriptor_result(const char *type)
{
    const char *end = strrchr(type, ')');
    return *(end ? end + 1 : "V");
}

void bytecode_write_local(struct writer *code, enum opcode row, char letter, uint32_t slot)
{
    static const char columns[] = "IJFDL";
    const char *column = strchr(columns, letter == '[' ? 'L' : letter);
    if (slot > UINT8_MAX)
        write_number(code, WIDE, 1);
    write_number(code, row + (column ? (uint32_t)(column - columns) : 0), 1);
    write_number(code, slot, slot > UINT8_MAX ? 2 : 1);
}
