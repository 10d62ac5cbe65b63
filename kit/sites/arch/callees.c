#include "callees.h"

#include "protocol/operation.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The true size is not known, and may be 0. The runtime never reads an access this wide. */
    BLOCK_SIZE = 16,
    MAX_LOOK_BACK = 8
};

struct callee {
    const char *name;
    uint8_t operation;
    uint8_t size;
    uint8_t object; /* the register that points at what it touches */
    uint8_t source; /* at what it also reads, or 0 */
};

#define READS(name, object, source)               \
    {                                             \
        name, OP_LOAD, BLOCK_SIZE, object, source \
    }
#define WRITES(name, source)                                        \
    {name, OP_STORE, BLOCK_SIZE, REGISTER_DI, source},              \
    {                                                               \
        "__" name "_chk", OP_STORE, BLOCK_SIZE, REGISTER_DI, source \
    }

static const struct callee library[] = {
    WRITES("memcpy", REGISTER_SI),
    WRITES("memmove", REGISTER_SI),
    WRITES("mempcpy", REGISTER_SI),
    WRITES("strcpy", REGISTER_SI),
    WRITES("stpcpy", REGISTER_SI),
    WRITES("strncpy", REGISTER_SI),
    WRITES("strcat", REGISTER_SI),
    WRITES("strncat", REGISTER_SI),
    WRITES("memset", 0),
    WRITES("sprintf", 0),
    WRITES("snprintf", 0),
    WRITES("vsprintf", 0),
    WRITES("vsnprintf", 0),
    READS("memcmp", REGISTER_DI, REGISTER_SI),
    READS("bcmp", REGISTER_DI, REGISTER_SI),
    READS("strcmp", REGISTER_DI, REGISTER_SI),
    READS("strncmp", REGISTER_DI, REGISTER_SI),
    READS("strlen", REGISTER_DI, 0),
    READS("strdup", REGISTER_DI, 0),
    READS("strtok", REGISTER_DI, 0),
    READS("strftime", REGISTER_CX, 0),
};

#define ATOMICS(operation)                                                          \
    {                                                                               \
        {"", operation, 1, REGISTER_DI, 0}, {"", operation, 2, REGISTER_DI, 0},     \
            {"", operation, 4, REGISTER_DI, 0}, {"", operation, 8, REGISTER_DI, 0}, \
        {                                                                           \
            "", operation, 16, REGISTER_DI, 0                                       \
        }                                                                           \
    }

/* For __tsan_atomic32_load and its kin; else NULL. */
static const struct callee *find_atomic(const char *name)
{
    static const struct callee loads[] = ATOMICS(OP_LOAD), others[] = ATOMICS(OP_ATOMIC);
    static const char prefix[] = "__tsan_atomic";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0)
        return NULL;
    char *verb;
    const unsigned long size = strtoul(name + sizeof prefix - 1, &verb, 10) / 8;
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        if (loads[i].size == size)
            return strcmp(verb, "_load") == 0 ? &loads[i] : &others[i];
    return NULL;
}

static const struct callee aborts = {.operation = OP_NONE};

static const struct callee *find_import(const char *name)
{
    static const char *const aborting[] = {"abort", "__assert_fail", "__stack_chk_fail", NULL};
    if (g_strv_contains(aborting, name) ||
        (g_str_has_prefix(name, "__asan_report_") && !g_str_has_suffix(name, "_noabort")))
        return &aborts;
    for (size_t i = 0; i < G_N_ELEMENTS(library); i++)
        if (strcmp(name, library[i].name) == 0)
            return &library[i];
    return find_atomic(name);
}

static void add_imports(GHashTable *callees, const struct image *image, const char *section)
{
    const struct symbol_table *table = &image->tables[SYMBOLS_DYNAMIC];
    const struct address_range range = image_section(image, section);
    const uint8_t *bytes = image_bytes(image, range.start, range.end - range.start);
    Elf64_Rela entry;
    for (size_t at = 0; bytes && at + sizeof entry <= range.end - range.start; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        const size_t symbol = ELF64_R_SYM(entry.r_info);
        const void *callee =
            symbol && symbol < table->count ? find_import(symbol_name(table, symbol)) : NULL;
        if (callee)
            g_hash_table_insert(callees, GUINT_TO_POINTER(entry.r_offset), (void *)callee);
    }
}

/* The keys are the addresses of functions, and of the table slots that imports are called by. */
GHashTable *callees_find(const struct image *image)
{
    GHashTable *callees = g_hash_table_new(NULL, NULL);
    for (size_t t = 0; t < SYMBOL_TABLES; t++) {
        const struct symbol_table *table = &image->tables[t];
        for (size_t i = 0; i < table->count; i++) {
            const void *callee = find_atomic(symbol_name(table, i));
            if (callee && symbol_is_function(table, i))
                g_hash_table_insert(callees, GUINT_TO_POINTER(table->symbols[i].st_value),
                                    (void *)callee);
        }
    }
    add_imports(callees, image, ".rela.plt");
    add_imports(callees, image, ".rela.dyn");
    return callees;
}

/* A linker's stub jumps through its slot at once, or after an endbr64. */
static uint32_t slot_of_stub(struct flow *flow, uint32_t address)
{
    struct instruction instruction;
    for (int i = 0; i < 2 && flow_decode_at(flow, address, &instruction); i++) {
        if (instruction.kind == KIND_INDIRECT_JUMP && instruction.relative)
            return instruction.target;
        address = instruction_end(&instruction);
    }
    return 0;
}

static const struct callee *callee_of(GHashTable *callees, struct flow *flow,
                                      const struct instruction *instruction)
{
    const bool is_direct = instruction->kind == KIND_CALL || instruction->kind == KIND_JUMP;
    if (!is_direct && !(is_call(instruction) && instruction->relative))
        return NULL;
    const struct callee *callee =
        g_hash_table_lookup(callees, GUINT_TO_POINTER(instruction->target));
    if (!callee && is_direct)
        callee =
            g_hash_table_lookup(callees, GUINT_TO_POINTER(slot_of_stub(flow, instruction->target)));
    /* A tail call has no return at which to put an atomic's second point. */
    return callee && (is_call(instruction) || callee->operation != OP_ATOMIC) ? callee : NULL;
}

/* A guess, from the instructions just before, that only decides which pointer is logged. */
static bool points_to_stack(const struct effects *effects, size_t index, uint8_t pointer)
{
    for (size_t back = 1; back <= MIN(index, MAX_LOOK_BACK); back++) {
        const struct effects *earlier = &effects[index - back];
        if (!(earlier->registers_written >> pointer & 1))
            continue;
        pointer = earlier->operand.base;
        if (!earlier->takes_address || pointer == REGISTER_SP || pointer == REGISTER_BP)
            return earlier->takes_address;
    }
    return false;
}

void callees_describe(GHashTable *callees, struct flow *flow, const struct listing *listing,
                      size_t index, struct effects *effects)
{
    const struct instruction *instruction = &listing->instructions[index];
    if (!callees || (instruction->kind == KIND_JUMP &&
                     range_holds(listing->function.range, instruction->target)))
        return;
    const struct callee *callee = callee_of(callees, flow, instruction);
    if (!callee || callee == &aborts)
        return;
    const bool by_source = callee->source && points_to_stack(effects, index, callee->object);
    effects[index].operation = by_source ? OP_LOAD : callee->operation;
    effects[index].size = callee->size;
    effects[index].operand = (struct memory_operand){
        .base = by_source ? callee->source : callee->object, .index = REGISTER_NONE};
}

bool callees_never_return(GHashTable *callees, struct flow *flow,
                          const struct instruction *instruction)
{
    return callees && is_call(instruction) && callee_of(callees, flow, instruction) == &aborts;
}
