#include "go_accesses.h"

#include "protocol/operation.h"

#include <string.h>

enum { REGISTER_G = 14, READER_COUNT = 16 };

/* What the one atomic instruction in each of these stands for, and where in the lock it acts. */
static const struct {
    const char *function;
    uint8_t operation;
    uint8_t offset;
} inlined_locks[] = {
    {"sync.(*Mutex).Lock", OP_MUTEX_LOCK, 0},
    {"sync.(*Mutex).Unlock", OP_MUTEX_UNLOCK, 0},
    {"internal/sync.(*Mutex).Lock", OP_MUTEX_LOCK, 0},
    {"internal/sync.(*Mutex).Unlock", OP_MUTEX_UNLOCK, 0},
    {"sync.(*RWMutex).RLock", OP_READ_LOCK, READER_COUNT},
    {"sync.(*RWMutex).RUnlock", OP_RW_UNLOCK, READER_COUNT},
};

static enum go_code code_of(const struct go_table *table, const struct go_function *function)
{
    const char *file = go_function_file(table, function);
    return !*file || g_str_has_suffix(file, ".s") ? GO_NONE
                                                  : go_code_of(table, function->name, file);
}

static bool is_maps(const struct go_function *function)
{
    return g_str_has_prefix(function->name, "runtime.map") ||
           g_str_has_prefix(function->name, "internal/runtime/maps.");
}

/* A map's header has a byte that is set during a write, and Go ends a program that finds it so.
 * With points there it finds that wherever it could. */
static bool may_be_writing_flag(const struct effects *effects)
{
    return effects->size == 1 && effects->operation != OP_ATOMIC &&
           effects->operand.base < REGISTER_IP && effects->operand.index == REGISTER_NONE &&
           effects->operand.displacement > 0;
}

bool go_function_has_sites(const struct go_table *table, const struct go_function *function)
{
    const enum go_code code = code_of(table, function);
    return (code != GO_NONE && code <= GO_LIBRARY) || (code == GO_RUNTIME && is_maps(function));
}

/* `test %al, (%reg)`, which only faults if the pointer is nil. */
static bool checks_for_nil(const struct listing *listing, size_t index)
{
    const uint8_t *bytes = listing_bytes(listing, index);
    return bytes[(bytes[0] & 0xf0) == 0x40] == 0x84;
}

/* `cmpl $0, flag(%rip)`, where the sequence that follows must not be preempted. */
static bool checks_for_collector(const struct listing *listing, size_t index)
{
    const uint8_t *bytes = listing_bytes(listing, index);
    return bytes[0] == 0x83 && bytes[1] == 0x3d && listing->instructions[index].flags & IS_UNSAFE;
}

/* `for {}`, which would keep the turn. */
static bool loops_for_ever(const struct listing *listing, size_t index)
{
    const struct instruction *jump = &listing->instructions[index];
    size_t first = index;
    while (first > 0 && listing->instructions[first].address > jump->target &&
           listing->instructions[first - 1].kind == KIND_PADDING)
        first--;
    return jump->kind == KIND_JUMP && listing->instructions[first].address == jump->target;
}

/* An atomic instruction has the line of the outermost call, whatever was inlined there. So a lock's
 * is known by the branch to its slow path, which follows. */
static void describe_atomic(const struct go_table *table, const struct go_function *function,
                            const struct listing *listing, size_t index, struct effects *effects)
{
    enum { REACH = 8 };
    size_t next = index + 1;
    while (next < MIN(listing->count, index + REACH) && effects[next].operation != OP_ATOMIC &&
           listing->instructions[next].kind < KIND_BRANCH)
        next++;
    if (next == listing->count || listing->instructions[next].kind != KIND_BRANCH)
        return;
    struct go_place places[MAX_GO_PLACES];
    go_places(table, function, listing->instructions[next].address, places);
    for (size_t k = 0; k < G_N_ELEMENTS(inlined_locks); k++) {
        if (strcmp(places[0].function, inlined_locks[k].function) == 0) {
            effects[index].operation = inlined_locks[k].operation;
            effects[index].operand.displacement -= inlined_locks[k].offset;
        }
    }
}

/* In most of the standard library, only what sync/atomic does counts. */
static bool counts_where_inlined(const struct go_table *table, const struct go_function *function,
                                 uint32_t address, bool is_own)
{
    struct go_place places[MAX_GO_PLACES];
    go_places(table, function, address, places);
    return is_own ? go_code_of(table, places[0].function, places[0].file) < GO_INNER
                  : g_str_has_prefix(places[0].function, "sync/atomic.");
}

void go_accesses_describe(const struct go_table *table, const struct go_function *function,
                          struct listing *listing, struct effects *effects)
{
    const enum go_code code = code_of(table, function);
    const bool is_own = code == GO_OWN || code == GO_UNGUARDED;
    struct go_reader unsafe = go_series_open(table, function, GO_UNSAFE);
    struct go_reader inlined = go_series_open(table, function, GO_INLINED);
    for (size_t i = 0; i < listing->count; i++) {
        struct instruction *instruction = &listing->instructions[i];
        /* An atomic has a point after it too. */
        const bool is_unsafe = go_series_at(&unsafe, instruction->address) != GO_NO_VALUE;
        if (is_unsafe || go_series_at(&unsafe, instruction_end(instruction)) != GO_NO_VALUE)
            instruction->flags |= IS_UNSAFE;
        if (loops_for_ever(listing, i))
            effects[i].operation = OP_PAUSE;
        if (effects[i].operation == OP_NONE || effects[i].operation == OP_PAUSE)
            continue;
        /* What two goroutines share is never on a stack. */
        const uint8_t base = effects[i].operand.base;
        const bool is_private = base == REGISTER_SP || base == REGISTER_BP || base == REGISTER_G ||
                                is_call(instruction) || checks_for_nil(listing, i) ||
                                checks_for_collector(listing, i);
        if (code == GO_RUNTIME) { /* which Go never preempts */
            instruction->flags |= IS_UNSAFE;
            if (is_private || !may_be_writing_flag(&effects[i]))
                effects[i].operation = OP_NONE;
            continue;
        }
        if (!is_private && effects[i].operation == OP_ATOMIC)
            describe_atomic(table, function, listing, i, effects);
        else if (is_private ||
                 !(go_series_at(&inlined, instruction->address) == GO_NO_VALUE
                       ? is_own
                       : counts_where_inlined(table, function, instruction->address, is_own)))
            effects[i].operation = OP_NONE;
        if (!is_unsafe && effects[i].operation != OP_ATOMIC)
            instruction->flags &= (uint8_t)~IS_UNSAFE;
    }
}
