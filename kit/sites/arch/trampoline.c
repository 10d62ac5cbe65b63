/* Writes trampolines. kit/runtime/arch/stubs.S holds the other half of each calling convention. */
#include "sites/layer.h"

#include "protocol/operation.h"

#include <string.h>

#define EMIT(layer, ...)                                          \
    buffer_append(&(layer)->code, (const uint8_t[]){__VA_ARGS__}, \
                  sizeof((const uint8_t[]){__VA_ARGS__}))

#define SKIP_RED_ZONE 0x48, 0x8d, 0x64, 0x24, 0x80            /* lea -128(%rsp), %rsp */
#define UNSKIP_RED_ZONE 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0 /* lea 128(%rsp), %rsp */

/* The call of on_access for one countdown. It is written after the window, out of the way. */
struct detour {
    const struct probe *probe;
    uint32_t branch; /* offset just after the distance that leads to it */
    uint32_t resume;
    uint32_t countdown;
    bool after;
};

static uint32_t here(const struct layer *layer)
{
    return (uint32_t)layer->code.size;
}

static void emit_word(struct layer *layer, uint32_t word)
{
    buffer_append(&layer->code, &word, sizeof word);
}

/* Sets the distance that ends at `end` so that it leads to the next byte written. */
static void land(struct layer *layer, uint32_t end)
{
    const uint32_t distance = here(layer) - end;
    memcpy(layer->code.bytes + end - sizeof distance, &distance, sizeof distance);
}

/* `rest` is how many bytes of the instruction follow the distance. */
static void emit_distance(struct layer *layer, uint32_t offset, uint32_t rest)
{
    emit_word(layer, offset - (here(layer) + 4 + rest));
}

static void emit_module_distance(struct layer *layer, uint32_t address, uint32_t rest)
{
    const uint32_t field = here(layer);
    buffer_append(&layer->fixups, &field, sizeof field);
    emit_distance(layer, address, rest);
}

static void emit_mark(struct layer *layer, uint32_t address)
{
    const struct patch_mark mark = {here(layer), address};
    buffer_append(&layer->marks, &mark, sizeof mark);
}

static void emit_jump(struct layer *layer, uint32_t address)
{
    EMIT(layer, 0xe9);
    emit_module_distance(layer, address, 0);
}

static void emit_stub_call(struct layer *layer, enum patch_stub stub)
{
    EMIT(layer, 0xff, 0x15); /* call *stub(%rip) */
    emit_distance(layer, stub * (uint32_t)sizeof(uint64_t), 0);
}

/* Changes no register or flag, but overwrites the word below the new top of the stack. */
static void emit_push_address(struct layer *layer, uint32_t address)
{
    EMIT(layer, 0x50, 0x50, 0x48, 0x8d, 0x05); /* push %rax; push %rax; lea address(%rip), %rax */
    emit_module_distance(layer, address, 0);
    EMIT(layer, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); /* mov %rax, 8(%rsp); pop %rax */
}

static void emit_copy(struct layer *layer, const struct instruction *instruction,
                      const uint8_t *bytes)
{
    if (!instruction->relative) {
        buffer_append(&layer->code, bytes, instruction->length);
        return;
    }
    const uint32_t rest = instruction->length - instruction->relative - 4U;
    buffer_append(&layer->code, bytes, instruction->relative);
    emit_module_distance(layer, instruction->target, rest);
    buffer_append(&layer->code, bytes + instruction->length - rest, rest);
}

/* It reads its operand first, so that a fault there finds the stack as it should be. */
static void emit_indirect_call(struct layer *layer, const struct instruction *instruction,
                               const uint8_t *bytes)
{
    const uint32_t start = here(layer);
    emit_copy(layer, instruction, bytes);
    layer->code.bytes[start + instruction->detail] ^= 0x20; /* call becomes push */
    EMIT(layer, 0xff, 0x34, 0x24, 0x50, 0x48, 0x8d,
         0x05); /* push (%rsp); push %rax; lea next(%rip), %rax */
    emit_module_distance(layer, instruction_end(instruction), 0);
    EMIT(layer, 0x48, 0x89, 0x44, 0x24, 0x10, 0x58); /* mov %rax, 16(%rsp); pop %rax */
    EMIT(layer, 0x48, 0x8d, 0x64, 0x24, 0x08, 0xff, 0x64, 0x24, 0xf8); /* drop a word; jmp to it */
}

/* A moved call returns to the original code, so that stacks look as they would have. */
static void emit_moved(struct layer *layer, const struct instruction *instruction,
                       const uint8_t *bytes)
{
    if (instruction->kind == KIND_CALL)
        emit_push_address(layer, instruction_end(instruction));
    if (instruction->kind == KIND_BRANCH) {
        EMIT(layer, 0x0f, 0x80 | instruction->detail);
        emit_module_distance(layer, instruction->target, 0);
    } else if (instruction->kind == KIND_JUMP || instruction->kind == KIND_CALL) {
        emit_jump(layer, instruction->target);
    } else if (instruction->kind == KIND_INDIRECT_CALL) {
        emit_indirect_call(layer, instruction, bytes);
    } else {
        emit_copy(layer, instruction, bytes);
    }
}

static void emit_syscall_hook(struct layer *layer, uint32_t next, enum patch_stub stub)
{
    EMIT(layer, SKIP_RED_ZONE, 0x48, 0x8d, 0x0d); /* lea next(%rip), %rcx */
    emit_module_distance(layer, next, 0);
    emit_stub_call(layer, stub);
}

static void emit_syscall(struct layer *layer, uint32_t next)
{
    emit_syscall_hook(layer, next, STUB_SYSCALL);
    EMIT(layer, 0xe3, 0); /* jrcxz done */
    const uint32_t branch = here(layer);
    EMIT(layer, 0x0f, 0x05);
    emit_syscall_hook(layer, next, STUB_NATIVE_RETURN);
    layer->code.bytes[branch - 1] = (uint8_t)(here(layer) - branch);
}

static void emit_watch(struct layer *layer, const struct probe *probe, uint32_t address)
{
    EMIT(layer, 0x68); /* push $request */
    emit_word(layer, probe->request);
    emit_push_address(layer, address + 1);
    emit_stub_call(layer, STUB_FUNCTION);
}

static void emit_replace(struct layer *layer, struct probe *probe)
{
    EMIT(layer, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
    EMIT(layer, 0, 0, 0, 0, 0, 0, 0, 0);
    probe->original = here(layer);
}

static bool keeps_flags(const struct detour *detour)
{
    return detour->after ? detour->probe->keeps_flags_after : detour->probe->keeps_flags;
}

static void emit_countdown(struct layer *layer, const struct probe *probe, bool after,
                           struct buffer *detours)
{
    struct detour detour = {
        .probe = probe, .countdown = 0 - ++layer->countdowns * COUNTDOWN_SIZE, .after = after};
    if (keeps_flags(&detour)) {
        EMIT(layer, SKIP_RED_ZONE, 0x51, 0x8b, 0x0d); /* push %rcx; mov countdown(%rip), %ecx */
        emit_distance(layer, detour.countdown, 0);
        EMIT(layer, 0xe3, 2, 0xeb, JUMP_SIZE, 0xe9, 0, 0, 0, 0); /* if %ecx is 0, jmp detour */
        detour.branch = here(layer);
        EMIT(layer, 0x8d, 0x49, 0xff, 0x89, 0x0d); /* lea -1(%rcx), %ecx; mov %ecx, countdown */
        emit_distance(layer, detour.countdown, 0);
        EMIT(layer, 0x59, UNSKIP_RED_ZONE); /* pop %rcx */
    } else {
        EMIT(layer, 0x83, 0x2d); /* subl $1, countdown(%rip); jb detour */
        emit_distance(layer, detour.countdown, 1);
        EMIT(layer, 1, 0x0f, 0x82, 0, 0, 0, 0);
        detour.branch = here(layer);
    }
    detour.resume = here(layer);
    buffer_append(detours, &detour, sizeof detour);
}

/* lea operand, %rdi */
static void emit_address(struct layer *layer, struct memory_operand operand)
{
    uint32_t displacement = (uint32_t)operand.displacement;
    if (operand.base == REGISTER_IP) {
        EMIT(layer, 0x48, 0x8d, 0x3d);
        emit_module_distance(layer, displacement, 0);
        return;
    }
    if (operand.base == REGISTER_SP)
        displacement += RED_ZONE + 8;
    const bool has_base = operand.base != REGISTER_NONE;
    const bool is_short = has_base && displacement + 128 < 256;
    const int base = has_base ? operand.base : REGISTER_BP;
    const int index = operand.index != REGISTER_NONE ? operand.index : REGISTER_SP;
    const int mode = is_short ? 1 : has_base * 2;
    EMIT(layer, (uint8_t)(0x48 | index >> 3 << 1 | base >> 3), 0x8d,
         (uint8_t)(mode << 6 | REGISTER_DI << 3 | 4),
         (uint8_t)(operand.scale << 6 | (index & 7) << 3 | (base & 7)));
    buffer_append(&layer->code, &displacement, is_short ? 1 : 4);
}

static void emit_detour(struct layer *layer, const struct detour *detour, uint32_t address)
{
    const struct effects *effects = &detour->probe->effects;
    land(layer, detour->branch);
    if (keeps_flags(detour))
        EMIT(layer, 0x59); /* pop %rcx */
    else
        EMIT(layer, SKIP_RED_ZONE);
    EMIT(layer, 0x57); /* push %rdi */
    if (detour->after || effects->operation == OP_PAUSE)
        EMIT(layer, 0xbf, 0, 0, 0, 0); /* mov $0, %edi */
    else
        emit_address(layer, effects->operand);
    emit_stub_call(layer, STUB_ACCESS);
    EMIT(layer, 0xe9);
    emit_distance(layer, detour->resume, 0);
    /* struct access_note */
    emit_module_distance(layer, address, 0);
    emit_distance(layer, detour->countdown, 0);
    const int traits = (detour->after ? TRAIT_AFTER : 0) |
                       (detour->probe->may_spin ? TRAIT_MAY_SPIN : 0) |
                       (effects->updates ? TRAIT_UPDATES : 0);
    EMIT(layer, effects->operation, (uint8_t)traits, (uint8_t)MIN(effects->size, UINT8_MAX),
         layer->allowance);
}

static void emit_instruction(struct layer *layer, const struct listing *listing, size_t index,
                             struct probe *probes, size_t count, struct buffer *detours)
{
    const struct instruction *instruction = &listing->instructions[index];
    emit_mark(layer, instruction->address);
    for (size_t i = 0; i < count; i++) {
        if (probes[i].kind == PROBE_WATCH)
            emit_watch(layer, &probes[i], instruction->address);
        else if (probes[i].kind == PROBE_REPLACE)
            emit_replace(layer, &probes[i]);
        else if (probes[i].kind != PROBE_SYSCALL)
            emit_countdown(layer, &probes[i], probes[i].kind == PROBE_RETURN, detours);
    }
    const struct probe *last = count > 0 ? &probes[count - 1] : NULL;
    if (last && last->kind == PROBE_SYSCALL)
        emit_syscall(layer, instruction_end(instruction));
    else if (!last || instruction->kind != KIND_PAUSE) /* the hook does a pause's job */
        emit_moved(layer, instruction, listing_bytes(listing, index));
    if (last && last->kind == PROBE_ACCESS && last->effects.operation == OP_ATOMIC &&
        !is_call(instruction))
        emit_countdown(layer, last, true, detours);
}

uint32_t trampoline_add(struct layer *layer, const struct listing *listing, size_t first,
                        size_t end, struct probe *probes, size_t count)
{
    static const uint64_t stubs[STUB_COUNT];
    if (here(layer) == 0)
        buffer_append(&layer->code, stubs, sizeof stubs);
    const uint32_t start = here(layer);
    struct buffer detours = {0};
    const struct instruction *last = &listing->instructions[first];
    for (size_t index = first, next = 0; index < end; index++) {
        if (listing->instructions[index].flags & IS_DEAD)
            break;
        const size_t own = next;
        while (next < count && probes[next].index == index)
            next++;
        emit_instruction(layer, listing, index, probes + own, next - own, &detours);
        last = &listing->instructions[index];
    }
    if (falls_through(last) && !is_call(last))
        emit_jump(layer, instruction_end(last));
    for (size_t offset = 0; offset < detours.size; offset += sizeof(struct detour)) {
        const struct detour *detour = (const struct detour *)(void *)(detours.bytes + offset);
        const size_t site = detour->probe->index - (detour->probe->kind == PROBE_RETURN);
        emit_detour(layer, detour, listing->instructions[site].address);
    }
    g_free(detours.bytes);
    return start;
}
