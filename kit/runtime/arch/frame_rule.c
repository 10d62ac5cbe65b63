#include "frame_rule.h"

#include <stddef.h>

enum {
    REGISTER_BP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    TABLE_OF_INT32_PAIRS = 0x3b,
    SAVED_STATES = 4
};

enum instruction {
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2,
    CFA_ADVANCE_4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER,
    CFA_RESTORE_STATE,
    CFA_DEFINE,
    CFA_DEFINE_REGISTER,
    CFA_DEFINE_OFFSET,
    CFA_DEFINE_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_SIGNED,
    CFA_DEFINE_SIGNED,
    CFA_DEFINE_OFFSET_SIGNED,
    CFA_VALUE_OFFSET,
    CFA_VALUE_OFFSET_SIGNED,
    CFA_VALUE_EXPRESSION,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0
};

struct reader {
    const unsigned char *at;
    const unsigned char *end;
};

struct machine {
    struct frame_rule rule;
    struct frame_rule saved[SAVED_STATES];
    unsigned depth;
    uintptr_t location;
    uint64_t code_factor;
    int64_t data_factor;
};

static uint64_t read_fixed(struct reader *reader, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)*reader->at++ << 8 * i;
    return value;
}

static int64_t read_variable(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 57; shift += 7) {
        const unsigned char byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return (int64_t)(is_signed && (byte & 0x40) ? value | UINT64_MAX << (shift + 7)
                                                        : value);
    }
    return 0;
}

static unsigned encoded_size(unsigned encoding)
{
    return (encoding & 7) == 2 ? 2 : (encoding & 7) == 3 ? 4 : 8;
}

static struct reader open_entry(const unsigned char *entry)
{
    struct reader reader = {entry, NULL};
    const uint64_t length = read_fixed(&reader, 4);
    reader.end = reader.at + length;
    return reader;
}

static void set_saved(struct frame_rule *rule, int64_t number, int64_t offset)
{
    if (number == REGISTER_BP)
        rule->bp_offset = (int16_t)offset;
    else if (number == REGISTER_RETURN)
        rule->return_offset = (int16_t)offset;
}

static void set_base(struct frame_rule *rule, int64_t number)
{
    rule->base = number == REGISTER_SP   ? FRAME_FROM_SP
                 : number == REGISTER_BP ? FRAME_FROM_BP
                                         : FRAME_UNKNOWN;
}

static void define_by_expression(struct frame_rule *rule, struct reader *reader)
{
    enum { FROM_BP = 0x76, DEREFERENCE = 0x06 };
    const int64_t length = read_variable(reader, false);
    struct reader expression = *reader;
    reader->at += length;
    rule->base = FRAME_UNKNOWN;
    if (*expression.at++ != FROM_BP)
        return;
    rule->offset = (int32_t)read_variable(&expression, true);
    if (*expression.at == DEREFERENCE && expression.at + 1 == reader->at)
        rule->base = FRAME_BEHIND_BP;
}

static void change_register(struct machine *machine, struct reader *reader, unsigned code)
{
    const int64_t number = read_variable(reader, false);
    int64_t offset = 0;
    if (code == CFA_OFFSET_EXTENDED || code == CFA_OFFSET_SIGNED) {
        offset = read_variable(reader, code == CFA_OFFSET_SIGNED) * machine->data_factor;
    } else if (code == CFA_EXPRESSION || code == CFA_VALUE_EXPRESSION) {
        const int64_t length = read_variable(reader, false);
        reader->at += length;
    } else if (code == CFA_REGISTER || code == CFA_VALUE_OFFSET ||
               code == CFA_VALUE_OFFSET_SIGNED) {
        read_variable(reader, false);
    } else if (code == CFA_RESTORE_EXTENDED && number == REGISTER_RETURN) {
        offset = -8;
    }
    set_saved(&machine->rule, number, offset);
}

static void execute(struct machine *machine, struct reader *reader)
{
    struct frame_rule *rule = &machine->rule;
    const unsigned byte = *reader->at++, operand = byte & 0x3f;
    const unsigned code = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (code) {
    case 0:
        break;
    case CFA_ADVANCE:
        machine->location += operand * machine->code_factor;
        break;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->location +=
            read_fixed(reader, 1U << (code - CFA_ADVANCE_1)) * machine->code_factor;
        break;
    case CFA_OFFSET:
        set_saved(rule, operand, read_variable(reader, false) * machine->data_factor);
        break;
    case CFA_RESTORE:
        set_saved(rule, operand, operand == REGISTER_RETURN ? -8 : 0);
        break;
    case CFA_REMEMBER:
        machine->saved[machine->depth++ % SAVED_STATES] = *rule;
        break;
    case CFA_RESTORE_STATE:
        *rule = machine->saved[--machine->depth % SAVED_STATES];
        break;
    case CFA_DEFINE:
    case CFA_DEFINE_SIGNED:
        set_base(rule, read_variable(reader, false));
        __attribute__((fallthrough));
    case CFA_DEFINE_OFFSET:
    case CFA_DEFINE_OFFSET_SIGNED:
        rule->offset =
            (int32_t)(code >= CFA_DEFINE_SIGNED ? read_variable(reader, true) * machine->data_factor
                                                : read_variable(reader, false));
        break;
    case CFA_DEFINE_REGISTER:
        set_base(rule, read_variable(reader, false));
        break;
    case CFA_DEFINE_EXPRESSION:
        define_by_expression(rule, reader);
        break;
    case CFA_ARGUMENTS_SIZE:
        read_variable(reader, false);
        break;
    default:
        change_register(machine, reader, code);
    }
}

/* Runs a common entry's instructions. Returns the size of its functions' addresses, and whether
 * they have augmentation data. */
static unsigned start_from_common(struct machine *machine, const unsigned char *entry,
                                  bool *augmented)
{
    struct reader reader = open_entry(entry);
    reader.at += 5; /* id and version */
    const unsigned char *letters = reader.at;
    while (*reader.at++)
        continue;
    machine->code_factor = (uint64_t)read_variable(&reader, false);
    machine->data_factor = read_variable(&reader, true);
    reader.at++; /* the return address's column */
    unsigned size = 8;
    *augmented = *letters == 'z';
    if (*augmented) {
        const int64_t length = read_variable(&reader, false);
        const unsigned char *data = reader.at;
        reader.at += length;
        for (letters++; *letters; letters++) {
            if (*letters == 'R')
                size = encoded_size(*data);
            machine->rule.interrupts |= *letters == 'S';
            data += *letters == 'P' ? 1 + encoded_size(*data) : *letters != 'S';
        }
    }
    while (reader.at < reader.end)
        execute(machine, &reader);
    return size;
}

static const int32_t *search_table(const unsigned char *index, uintptr_t pc)
{
    if (!index || index[3] != TABLE_OF_INT32_PAIRS)
        return NULL;
    struct reader reader = {index + 4 + encoded_size(index[1]), NULL};
    size_t low = 0, high = read_fixed(&reader, encoded_size(index[2]));
    const int32_t *table = (const int32_t *)reader.at;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + table[2 * middle]) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table[2 * (low - 1)] : NULL;
}

struct frame_rule frame_rule_find(const unsigned char *index, uintptr_t pc)
{
    /* glibc's clone functions end their entry just before the system call, which changes no rule.
     */
    enum { CLONE_SLACK = 2 };
    const struct frame_rule unknown = {.base = FRAME_UNKNOWN};
    const int32_t *row = search_table(index, pc);
    if (!row)
        return unknown;
    struct machine machine = {.location = (uintptr_t)(index + row[0])};
    struct reader reader = open_entry(index + row[1]);
    const unsigned char *pointer = reader.at;
    bool augmented = false;
    const unsigned size = start_from_common(&machine, pointer - read_fixed(&reader, 4), &augmented);
    reader.at += size;
    if (pc - machine.location >= read_fixed(&reader, size) + CLONE_SLACK)
        return unknown;
    if (augmented) {
        const int64_t length = read_variable(&reader, false);
        reader.at += length;
    }
    while (reader.at < reader.end && machine.location <= pc)
        execute(&machine, &reader);
    return machine.rule.return_offset ? machine.rule : unknown;
}
