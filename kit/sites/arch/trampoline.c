/* Writes trampolines. kit/runtime/arch/stubs.S holds the other half of each calling convention. */
#include "part.h"

#include "protocol/operation.h"
#include "reading.h"

#include <string.h>

#define EMIT(part, ...)                                          \
    buffer_append(&(part)->code, (const uint8_t[]){__VA_ARGS__}, \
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

static uint32_t here(const struct part *part)
{
    return (uint32_t)part->code.size;
}

static void emit_word(struct part *part, uint32_t word)
{
    buffer_append(&part->code, &word, sizeof word);
}

/* Sets the distance that ends at `end` so that it leads to the next byte written. */
static void land(struct part *part, uint32_t end)
{
    const uint32_t distance = here(part) - end;
    memcpy(part->code.bytes + end - sizeof distance, &distance, sizeof distance);
}

/* `rest` is how many bytes of the instruction follow the distance. */
static void emit_distance(struct part *part, uint32_t offset, uint32_t rest)
{
    emit_word(part, offset - (here(part) + 4 + rest));
}

static void emit_module_distance(struct part *part, uint32_t address, uint32_t rest)
{
    const uint32_t field = here(part);
    buffer_append(&part->fixups, &field, sizeof field);
    emit_distance(part, address, rest);
}

static void emit_mark(struct part *part, uint32_t address)
{
    const struct patch_mark mark = {here(part), address};
    buffer_append(&part->marks, &mark, sizeof mark);
}

static void emit_jump(struct part *part, uint32_t address)
{
    EMIT(part, 0xe9);
    emit_module_distance(part, address, 0);
}

static void emit_stub_call(struct part *part, enum patch_stub stub)
{
    EMIT(part, 0xff, 0x15); /* call *stub(%rip) */
    emit_distance(part, stub * (uint32_t)sizeof(uint64_t), 0);
}

/* Changes no register or flag, but overwrites the word below the new top of the stack. */
static void emit_push_address(struct part *part, uint32_t address)
{
    EMIT(part, 0x50, 0x50, 0x48, 0x8d, 0x05); /* push %rax; push %rax; lea address(%rip), %rax */
    emit_module_distance(part, address, 0);
    EMIT(part, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); /* mov %rax, 8(%rsp); pop %rax */
}

static void emit_copy(struct part *part, const struct instruction *instruction,
                      const uint8_t *bytes)
{
    if (!instruction->relative) {
        buffer_append(&part->code, bytes, instruction->length);
        return;
    }
    const uint32_t rest = instruction->length - instruction->relative - 4U;
    buffer_append(&part->code, bytes, instruction->relative);
    emit_module_distance(part, instruction->target, rest);
    buffer_append(&part->code, bytes + instruction->length - rest, rest);
}

/* It reads its operand first, so that a fault there finds the stack as it should be. */
static void emit_indirect_call(struct part *part, const struct instruction *instruction,
                               const uint8_t *bytes)
{
    const uint32_t start = here(part);
    emit_copy(part, instruction, bytes);
    part->code.bytes[start + instruction->detail] ^= 0x20; /* call becomes push */
    EMIT(part, 0xff, 0x34, 0x24, 0x50, 0x48, 0x8d,
         0x05); /* push (%rsp); push %rax; lea next(%rip), %rax */
    emit_module_distance(part, instruction_end(instruction), 0);
    EMIT(part, 0x48, 0x89, 0x44, 0x24, 0x10, 0x58); /* mov %rax, 16(%rsp); pop %rax */
    EMIT(part, 0x48, 0x8d, 0x64, 0x24, 0x08, 0xff, 0x64, 0x24, 0xf8); /* drop a word; jmp to it */
}

/* A moved call returns to the original code, so that stacks look as they would have. */
static void emit_moved(struct part *part, const struct instruction *instruction,
                       const uint8_t *bytes)
{
    if (instruction->kind == KIND_CALL)
        emit_push_address(part, instruction_end(instruction));
    if (instruction->kind == KIND_BRANCH) {
        EMIT(part, 0x0f, 0x80 | instruction->detail);
        emit_module_distance(part, instruction->target, 0);
    } else if (instruction->kind == KIND_JUMP || instruction->kind == KIND_CALL) {
        emit_jump(part, instruction->target);
    } else if (instruction->kind == KIND_INDIRECT_CALL) {
        emit_indirect_call(part, instruction, bytes);
    } else {
        emit_copy(part, instruction, bytes);
    }
}

static void emit_syscall_hook(struct part *part, uint32_t next, enum patch_stub stub)
{
    EMIT(part, SKIP_RED_ZONE, 0x48, 0x8d, 0x0d); /* lea next(%rip), %rcx */
    emit_module_distance(part, next, 0);
    emit_stub_call(part, stub);
}

static void emit_syscall(struct part *part, uint32_t next, bool is_go)
{
    emit_syscall_hook(part, next, is_go ? STUB_GO_SYSCALL : STUB_SYSCALL);
    EMIT(part, 0xe3, 0); /* jrcxz done */
    const uint32_t branch = here(part);
    EMIT(part, 0x0f, 0x05);
    emit_syscall_hook(part, next, is_go ? STUB_GO_NATIVE_RETURN : STUB_NATIVE_RETURN);
    part->code.bytes[branch - 1] = (uint8_t)(here(part) - branch);
}

static void emit_reading(struct part *part, const struct instruction *instruction,
                         const uint8_t *bytes)
{
    const struct reading_note note = decode_reading(bytes, instruction->length);
    _Static_assert(sizeof note == sizeof(uint32_t), "it is a push's operand");
    EMIT(part, SKIP_RED_ZONE, 0x68); /* push $note */
    buffer_append(&part->code, &note, sizeof note);
    emit_push_address(part, instruction_end(instruction));
    emit_stub_call(part, STUB_READING);
}

static void emit_watch(struct part *part, const struct probe *probe, uint32_t address)
{
    EMIT(part, 0x68); /* push $request */
    emit_word(part, probe->request);
    emit_push_address(part, address + 1);
    emit_stub_call(part, STUB_FUNCTION);
}

/* As the detour of an access does, but with no countdown and no address. */
static void emit_go_hook(struct part *part, const struct probe *probe, uint32_t address)
{
    EMIT(part, SKIP_RED_ZONE, 0x57); /* push %rdi */
    emit_stub_call(part, STUB_GO_HOOK);
    EMIT(part, 0xe9, sizeof(struct go_note), 0, 0, 0);
    emit_module_distance(part, address, 0);
    EMIT(part, 0, 0, 0, 0, probe->effects.operation, 0, 0, 0, 0, probe->go_hook);
}

static void emit_replace(struct part *part, struct probe *probe)
{
    EMIT(part, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
    EMIT(part, 0, 0, 0, 0, 0, 0, 0, 0);
    probe->original = here(part);
}

static bool keeps_flags(const struct detour *detour)
{
    return detour->after ? detour->probe->keeps_flags_after : detour->probe->keeps_flags;
}

static void emit_countdown(struct part *part, const struct probe *probe, bool after,
                           struct buffer *detours)
{
    struct detour detour = {
        .probe = probe, .countdown = 0 - ++part->countdowns * COUNTDOWN_SIZE, .after = after};
    if (keeps_flags(&detour)) {
        EMIT(part, SKIP_RED_ZONE, 0x51, 0x8b, 0x0d); /* push %rcx; mov countdown(%rip), %ecx */
        emit_distance(part, detour.countdown, 0);
        EMIT(part, 0xe3, 2, 0xeb, JUMP_SIZE, 0xe9, 0, 0, 0, 0); /* if %ecx is 0, jmp detour */
        detour.branch = here(part);
        EMIT(part, 0x8d, 0x49, 0xff, 0x89, 0x0d); /* lea -1(%rcx), %ecx; mov %ecx, countdown */
        emit_distance(part, detour.countdown, 0);
        EMIT(part, 0x59, UNSKIP_RED_ZONE); /* pop %rcx */
    } else {
        EMIT(part, 0x83, 0x2d); /* subl $1, countdown(%rip); jb detour */
        emit_distance(part, detour.countdown, 1);
        EMIT(part, 1, 0x0f, 0x82, 0, 0, 0, 0);
        detour.branch = here(part);
    }
    detour.resume = here(part);
    buffer_append(detours, &detour, sizeof detour);
}

/* lea operand, %rdi */
static void emit_address(struct part *part, struct memory_operand operand)
{
    uint32_t displacement = (uint32_t)operand.displacement;
    if (operand.base == REGISTER_IP) {
        EMIT(part, 0x48, 0x8d, 0x3d);
        emit_module_distance(part, displacement, 0);
        return;
    }
    if (operand.base == REGISTER_SP)
        displacement += RED_ZONE + 8;
    const bool has_base = operand.base != REGISTER_NONE;
    const bool is_short = has_base && displacement + 128 < 256;
    const int base = has_base ? operand.base : REGISTER_BP;
    const int index = operand.index != REGISTER_NONE ? operand.index : REGISTER_SP;
    const int mode = is_short ? 1 : has_base * 2;
    EMIT(part, (uint8_t)(0x48 | index >> 3 << 1 | base >> 3), 0x8d,
         (uint8_t)(mode << 6 | REGISTER_DI << 3 | 4),
         (uint8_t)(operand.scale << 6 | (index & 7) << 3 | (base & 7)));
    buffer_append(&part->code, &displacement, is_short ? 1 : 4);
}

/* For kit/runtime/arch/single.h: the instruction's length, a copy of it, and then the detour's call
 * of the hook again, which is at `call`. */
static void emit_single(struct part *part, const struct listing *listing, size_t index,
                        uint32_t call)
{
    EMIT(part, listing->instructions[index].length);
    emit_copy(part, &listing->instructions[index], listing_bytes(listing, index));
    EMIT(part, SKIP_RED_ZONE, 0x57, 0x48, 0xc7, 0xc7); /* push %rdi; mov $SINGLE_DONE, %rdi */
    emit_word(part, (uint32_t)SINGLE_DONE);
    const uint8_t back = (uint8_t)(call - (here(part) + HOP_SIZE));
    EMIT(part, 0xeb, back);
}

static void emit_detour(struct part *part, const struct detour *detour,
                        const struct listing *listing, size_t index)
{
    const uint32_t address = listing->instructions[index].address;
    const struct effects *effects = &detour->probe->effects;
    land(part, detour->branch);
    if (keeps_flags(detour))
        EMIT(part, 0x59); /* pop %rcx */
    else
        EMIT(part, SKIP_RED_ZONE);
    EMIT(part, 0x57); /* push %rdi */
    if (detour->after || effects->operation == OP_PAUSE)
        EMIT(part, 0xbf, 0, 0, 0, 0); /* mov $0, %edi */
    else
        emit_address(part, effects->operand);
    const uint32_t call = here(part);
    emit_stub_call(part, listing->function.is_go ? STUB_GO_HOOK : STUB_ACCESS);
    EMIT(part, 0xe9);
    emit_distance(part, detour->resume, 0);
    /* struct access_note */
    emit_module_distance(part, address, 0);
    emit_distance(part, detour->countdown, 0);
    const int traits = (detour->after ? TRAIT_AFTER : 0) |
                       (detour->probe->may_spin ? TRAIT_MAY_SPIN : 0) |
                       (effects->updates ? TRAIT_UPDATES : 0) |
                       (listing->instructions[index].flags & IS_UNSAFE ? TRAIT_UNSAFE : 0);
    EMIT(part, effects->operation, (uint8_t)traits, (uint8_t)MIN(effects->size, UINT8_MAX),
         part->allowance);
    if (listing->function.is_go)
        EMIT(part, listing->instructions[index].length, GO_HOOK_NONE);
    else if (can_run_singly(&listing->instructions[index], effects))
        emit_single(part, listing, index, call);
}

static void emit_instruction(struct part *part, const struct listing *listing, size_t index,
                             struct probe *probes, size_t count, struct buffer *detours)
{
    const struct instruction *instruction = &listing->instructions[index];
    emit_mark(part, instruction->address);
    for (size_t i = 0; i < count; i++) {
        if (probes[i].kind == PROBE_WATCH)
            emit_watch(part, &probes[i], instruction->address);
        else if (probes[i].kind == PROBE_GO_HOOK)
            emit_go_hook(part, &probes[i], instruction->address);
        else if (probes[i].kind == PROBE_REPLACE)
            emit_replace(part, &probes[i]);
        else if (probes[i].kind == PROBE_RETURN || probes[i].kind == PROBE_ACCESS)
            emit_countdown(part, &probes[i], probes[i].kind == PROBE_RETURN, detours);
    }
    const struct probe *last = count > 0 ? &probes[count - 1] : NULL;
    if (last && last->kind == PROBE_SYSCALL)
        emit_syscall(part, instruction_end(instruction), listing->function.is_go);
    else if (last && last->kind == PROBE_READING)
        emit_reading(part, instruction, listing_bytes(listing, index));
    else if (!last || instruction->kind != KIND_PAUSE) /* the hook does a pause's job */
        emit_moved(part, instruction, listing_bytes(listing, index));
    if (last && last->kind == PROBE_ACCESS && last->effects.operation == OP_ATOMIC &&
        !is_call(instruction))
        emit_countdown(part, last, true, detours);
}

uint32_t trampoline_add(struct part *part, const struct listing *listing, size_t first, size_t end,
                        struct probe *probes, size_t count)
{
    static const uint64_t stubs[STUB_COUNT];
    if (here(part) == 0)
        buffer_append(&part->code, stubs, sizeof stubs);
    const uint32_t start = here(part);
    struct buffer detours = {0};
    const struct instruction *last = &listing->instructions[first];
    for (size_t index = first, next = 0; index < end; index++) {
        if (listing->instructions[index].flags & IS_DEAD)
            break;
        const size_t own = next;
        while (next < count && probes[next].index == index)
            next++;
        emit_instruction(part, listing, index, probes + own, next - own, &detours);
        last = &listing->instructions[index];
    }
    if (falls_through(last) && !is_call(last))
        emit_jump(part, instruction_end(last));
    for (size_t offset = 0; offset < detours.size; offset += sizeof(struct detour)) {
        const struct detour *detour = (const struct detour *)(void *)(detours.bytes + offset);
        const size_t site = detour->probe->index - (detour->probe->kind == PROBE_RETURN);
        emit_detour(part, detour, listing, site);
    }
    g_free(detours.bytes);
    return start;
}
