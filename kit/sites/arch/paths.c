#include "paths.h"

#include "callees.h"
#include "protocol/operation.h"

#include <string.h>

static bool is_frame_register(const struct path_function *function, uint8_t number)
{
    return number == REGISTER_SP || (number == REGISTER_BP && function->has_frame_pointer);
}

/* The table slot through which a linker's stub at `address` jumps, or 0 if it is none. */
static uint32_t slot_of_stub(struct flow *flow, uint32_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const uint8_t *start = image_bytes(flow->image, address, sizeof endbr64);
    if (start && memcmp(start, endbr64, sizeof endbr64) == 0)
        address += sizeof endbr64;
    struct instruction jump;
    return flow_decode_at(flow, address, &jump) && jump.kind == KIND_INDIRECT_JUMP && jump.relative
               ? jump.target
               : 0;
}

/* A compiler's cold part of a function shares its frame, and is entered or left by such a jump. */
static bool jumps_to_other_part(const struct path_function *function,
                                const struct instruction *jump)
{
    struct function target;
    return is_direct_jump(jump) && !range_holds(function->listing->function.range, jump->target) &&
           (jump->kind != KIND_JUMP ||
            (functions_find(&function->flow->functions, jump->target, &target) &&
             target.range.start != jump->target && !slot_of_stub(function->flow, jump->target)));
}

/* Whether no other thread can have a pointer into the function's frame. */
static bool keeps_frame_to_itself(const struct path_function *function)
{
    const uint16_t frame =
        (uint16_t)(1U << REGISTER_SP | (unsigned)function->has_frame_pointer << REGISTER_BP);
    for (size_t i = 0; i < function->listing->count; i++) {
        const struct effects *effects = &function->effects[i];
        const bool leaks =
            effects->registers_copied & frame && !(effects->registers_written & frame);
        if (leaks || jumps_to_other_part(function, &function->listing->instructions[i]))
            return false;
    }
    return true;
}

/* A function that does not move the stack pointer has only the red zone of its own. */
static bool makes_frame(const struct path_function *function)
{
    for (size_t i = 0; i < function->listing->count; i++) {
        const struct instruction *instruction = &function->listing->instructions[i];
        if (instruction->kind == KIND_PLAIN &&
            function->effects[i].registers_written >> REGISTER_SP & 1)
            return true;
    }
    return false;
}

static void add_step(struct part *part, uint32_t end, enum step_kind kind, uint32_t target)
{
    const int64_t distance = (int64_t)target - end;
    const bool is_known = kind != STEP_UNKNOWN && ABS(distance) < MAX_STEP_DISTANCE;
    const struct patch_step step = {end, is_known ? (int32_t)distance * STEP_KINDS + (int32_t)kind
                                                  : STEP_UNKNOWN};
    /* All that lies before an unknown step leads to it, so of two in a row the later is enough. */
    struct patch_step *steps = (struct patch_step *)(void *)part->steps.bytes;
    const size_t count = part->steps.size / sizeof step;
    if (count > 0 && !is_known && step_kind(&steps[count - 1]) == STEP_UNKNOWN)
        steps[count - 1] = step;
    else
        buffer_append(&part->steps, &step, sizeof step);
}

static void add_transfer(struct part *part, const struct path_function *function,
                         const struct instruction *instruction)
{
    const uint32_t end = instruction_end(instruction);
    const bool is_direct = instruction->kind == KIND_CALL || instruction->kind == KIND_JUMP;
    const bool leaves = !range_holds(function->listing->function.range, instruction->target);
    const uint32_t slot = is_direct
                              ? (leaves ? slot_of_stub(function->flow, instruction->target) : 0)
                              : (instruction->relative ? instruction->target : 0);
    if (callees_never_return(function->callees, function->flow, instruction))
        add_step(part, end, STEP_DEAD_END, end);
    else if (slot)
        add_step(part, end, is_call(instruction) ? STEP_CALL_SLOT : STEP_JUMP_SLOT, slot);
    else if (is_direct)
        add_step(part, end, is_call(instruction) ? STEP_CALL : STEP_JUMP, instruction->target);
    else
        add_step(part, end, STEP_UNKNOWN, end);
}

static enum step_kind kind_of_site(const struct instruction *instruction,
                                   const struct effects *effects)
{
    if (can_run_singly(instruction, effects))
        return STEP_LOAD_SITE;
    return instruction->kind == KIND_PLAIN && effects->stores == STORES_OPERAND ? STEP_STORE_SITE
                                                                                : STEP_OTHER_SITE;
}

void paths_add(struct part *part, const struct path_function *function)
{
    const struct listing *listing = function->listing;
    const bool is_private = keeps_frame_to_itself(function), has_frame = makes_frame(function);
    if (part->steps_end != listing->function.range.start)
        add_step(part, listing->function.range.start, STEP_UNKNOWN, 0);
    for (size_t i = 0, probe = 0; i < listing->count; i++) {
        const struct instruction *instruction = &listing->instructions[i];
        const struct effects *effects = &function->effects[i];
        const uint32_t end = part->steps_end = instruction_end(instruction);
        bool is_site = false;
        for (; probe < function->probe_count && function->probes[probe].index == i; probe++)
            is_site |=
                function->probes[probe].is_placed && function->probes[probe].kind == PROBE_ACCESS;
        const bool stores_privately = effects->stores == STORES_OPERAND && is_private &&
                                      is_frame_register(function, effects->operand.base) &&
                                      (has_frame || effects->operand.displacement < 0);
        if (is_site)
            add_step(part, end, kind_of_site(instruction, effects), instruction->address);
        else if (instruction->kind == KIND_TRAP)
            add_step(part, end, STEP_DEAD_END, end);
        else if (function->is_taken[i] || instruction->flags & (IS_FIXED | IS_UNSURE) ||
                 (effects->stores != STORES_NOTHING && !stores_privately))
            add_step(part, end, STEP_UNKNOWN, end);
        else if (instruction->kind == KIND_BRANCH)
            add_step(part, end, STEP_BRANCH, instruction->target);
        else if (instruction->kind == KIND_RETURN)
            add_step(part, end, STEP_RETURN, end);
        else if (is_call(instruction) || !falls_through(instruction))
            add_transfer(part, function, instruction);
    }
}
