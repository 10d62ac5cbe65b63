#include "origins.h"

#include <string.h>

static void pop(struct origins *origins, size_t count)
{
    for (size_t i = 0; i < FOLLOWED_VALUES; i++)
        origins->fields[i] = origins_at(origins, i + count);
}

static void replace(struct origins *origins, size_t popped, uint32_t pushed)
{
    pop(origins, popped);
    memmove(origins->fields + 1, origins->fields, sizeof origins->fields - sizeof pushed);
    origins->fields[0] = pushed;
}

static void follow_call(struct origins *origins, struct pool *pool, const uint8_t *instruction)
{
    char letters[MOST_ARGUMENTS];
    const struct member method = pool_member(pool, bytecode_index(instruction));
    const size_t count = descriptor_arguments(method.type, letters) +
                         (*instruction != INVOKESTATIC && *instruction != INVOKEDYNAMIC);
    const bool is_view =
        strcmp(method.name, "readLock") == 0 || strcmp(method.name, "writeLock") == 0;
    if (descriptor_result(method.type) == 'V')
        pop(origins, count);
    else
        replace(origins, count, is_view ? origins->fields[0] : 0);
}

void origins_follow(struct origins *origins, struct pool *pool, const uint8_t *instruction)
{
    const uint8_t opcode = *instruction;
    if ((opcode >= ACONST_NULL && opcode <= ALOAD_3) || opcode == NEW)
        replace(origins, 0, 0);
    else if ((opcode >= IALOAD && opcode <= SALOAD) || (opcode >= IADD && opcode <= DREM))
        replace(origins, 2, 0);
    else if (opcode >= ISTORE && opcode <= ASTORE_3)
        pop(origins, 1);
    else if (opcode == DUP)
        replace(origins, 0, origins->fields[0]);
    else if (opcode == GETSTATIC || opcode == GETFIELD)
        replace(origins, opcode == GETFIELD, bytecode_index(instruction));
    else if (opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC)
        follow_call(origins, pool, instruction);
    else if (opcode != CHECKCAST && opcode != IINC && (opcode < I2L || opcode > I2S))
        *origins = (struct origins){0};
}
