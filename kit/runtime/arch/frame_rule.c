#include "frame_rule.h"

#include "hooks.h"
#include "protocol/eh_frame.h"
#include "protocol/patch.h"

enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, SAVED_STATES = 4 };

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

struct machine {
    struct frame_rule rule;
    struct frame_rule saved[SAVED_STATES];
    unsigned depth;
    uintptr_t location;
    uint64_t code_factor;
    int64_t data_factor;
};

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

static void define_by_expression(struct frame_rule *rule, struct eh_cursor *program)
{
    enum { FROM_BP = 0x76, DEREFERENCE = 0x06 };
    struct eh_cursor expression = eh_take(program, eh_read_unsigned(program));
    rule->base = FRAME_UNKNOWN;
    if (eh_read_byte(&expression) != FROM_BP)
        return;
    rule->offset = (int32_t)eh_read_signed(&expression);
    if (eh_read_byte(&expression) == DEREFERENCE && expression.left == 0)
        rule->base = FRAME_BEHIND_BP;
}

static int64_t read_operand(struct eh_cursor *program, bool is_signed)
{
    return is_signed ? eh_read_signed(program) : (int64_t)eh_read_unsigned(program);
}

static void change_register(struct machine *machine, struct eh_cursor *program, unsigned code)
{
    const int64_t number = read_operand(program, false);
    int64_t offset = 0;
    if (code == CFA_OFFSET_EXTENDED || code == CFA_OFFSET_SIGNED) {
        offset = read_operand(program, code == CFA_OFFSET_SIGNED) * machine->data_factor;
    } else if (code == CFA_EXPRESSION || code == CFA_VALUE_EXPRESSION) {
        eh_take(program, eh_read_unsigned(program));
    } else if (code == CFA_REGISTER || code == CFA_VALUE_OFFSET ||
               code == CFA_VALUE_OFFSET_SIGNED) {
        read_operand(program, false);
    } else if (code == CFA_RESTORE_EXTENDED && number == REGISTER_RETURN) {
        offset = -8;
    }
    set_saved(&machine->rule, number, offset);
}

static void execute(struct machine *machine, struct eh_cursor *program)
{
    struct frame_rule *rule = &machine->rule;
    const unsigned byte = eh_read_byte(program), operand = byte & 0x3f;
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
            eh_read_fixed(program, 1U << (code - CFA_ADVANCE_1)) * machine->code_factor;
        break;
    case CFA_OFFSET:
        set_saved(rule, operand, read_operand(program, false) * machine->data_factor);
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
        set_base(rule, read_operand(program, false));
        __attribute__((fallthrough));
    case CFA_DEFINE_OFFSET:
    case CFA_DEFINE_OFFSET_SIGNED:
        rule->offset =
            (int32_t)(code >= CFA_DEFINE_SIGNED ? read_operand(program, true) * machine->data_factor
                                                : read_operand(program, false));
        break;
    case CFA_DEFINE_REGISTER:
        set_base(rule, read_operand(program, false));
        break;
    case CFA_DEFINE_EXPRESSION:
        define_by_expression(rule, program);
        break;
    case CFA_ARGUMENTS_SIZE:
        read_operand(program, false);
        break;
    default:
        change_register(machine, program, code);
    }
}

static struct eh_cursor open_memory(const void *module, uint64_t address)
{
    (void)module;
    return (struct eh_cursor){(const uint8_t *)address, UINTPTR_MAX - address, address, false};
}

static struct frame_rule rule_from_patch(const void *patch, uintptr_t address)
{
    size_t size = 0;
    const struct patch_frame *frames = patch_layout(patch, LAYOUT_FRAMES, &size);
    const struct patch_frame *frame = layout_find(frames, size, sizeof *frames, address);
    if (!frame || frame->offset == 0)
        return (struct frame_rule){.base = FRAME_UNKNOWN};
    return (struct frame_rule){.offset = frame->offset,
                               .return_offset = -(int16_t)sizeof(uintptr_t),
                               .bp_offset = (int16_t)frame->bp_offset,
                               .base = frame->is_from_bp ? FRAME_FROM_BP : FRAME_FROM_SP};
}

static struct eh_index open_index(const unsigned char *index, const void *patch, uintptr_t bias)
{
    size_t size = 0;
    const uint8_t *rows = patch_layout(patch, LAYOUT_FRAME_ROWS, &size);
    return rows ? (struct eh_index){open_memory, NULL, bias, rows, size / sizeof(int32_t[2])}
                : eh_index_open(open_memory, NULL, (uintptr_t)index);
}

struct frame_rule frame_rule_find(const unsigned char *index, const void *patch, uintptr_t bias,
                                  uintptr_t pc)
{
    /* glibc's clone functions end their entry just before the system call, which changes no rule.
     */
    enum { CLONE_SLACK = 2 };
    const struct frame_rule unknown = {.base = FRAME_UNKNOWN};
    const struct frame_rule derived = rule_from_patch(patch, pc - bias);
    if (derived.base != FRAME_UNKNOWN)
        return derived;
    const struct eh_index functions = open_index(index, patch, bias);
    const size_t count = eh_index_count_up_to(&functions, pc);
    struct eh_function function;
    if (count == 0 || !eh_function_read(&functions, count - 1, &function) ||
        pc - function.start >= function.size + CLONE_SLACK)
        return unknown;
    struct machine machine = {.rule.interrupts = function.returns_from_signal,
                              .location = function.start,
                              .code_factor = function.code_factor,
                              .data_factor = function.data_factor};
    while (function.common_program.left > 0)
        execute(&machine, &function.common_program);
    while (function.program.left > 0 && machine.location <= pc)
        execute(&machine, &function.program);
    return machine.rule.return_offset ? machine.rule : unknown;
}
