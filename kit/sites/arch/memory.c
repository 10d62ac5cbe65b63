#include "memory.h"

#include "base/self.h"
#include "callees.h"
#include "go_accesses.h"
#include "paths.h"
#include "protocol/operation.h"
#include "protocol/thinning.h"
#include "sanitizer.h"
#include "scan.h"

enum {
    /* In a module with no more code than this, variables on the stack get sites too if their
     * function takes an address at or below them. */
    SMALL_CODE = 1 << 20,
    /* In a module with more than this, only the lasting sites are armed unless a filter or a list
     * narrows it: every 1 MB of code takes about 4 MB of trampolines. */
    HUGE_CODE = 48 << 20,
    CODE_PER_SITE = 32,
    MAX_SPIN_LOOP = 16,
    MAX_FLAGS_LOOKAHEAD = 24
};

/* Tables that the loader fills in, and counters of coverage builds. */
static const char *const private_sections[] = {".got", ".got.plt", "__sancov_cntrs",
                                               "__sancov_guards", "__llvm_prf_cnts"};

struct finder {
    const struct memory_order *order;
    struct memory *memory;
    struct flow *flow;
    GHashTable *callees;
    struct address_range private_data[G_N_ELEMENTS(private_sections)];
    size_t next_claimed;
    size_t next_listed;
    /* Of the function in hand: */
    struct listing listing;
    GArray *effects; /* struct effects, for each instruction */
    GArray *spins;   /* bool, for each instruction */
    GArray *taken;   /* bool, for each instruction: the first part has changed it */
    GArray *probes;
    bool has_frame_pointer;
    int64_t lowest_escaped[2]; /* offsets from the stack pointer and from the frame pointer */
};

static const struct effects *effects_at(const struct finder *finder, size_t index)
{
    return &g_array_index(finder->effects, struct effects, index);
}

static uint32_t code_size(const struct finder *finder)
{
    return finder->flow->image->code.end - finder->flow->image->code.start;
}

static void read_effects(struct finder *finder)
{
    const struct listing *listing = &finder->listing;
    g_array_set_size(finder->effects, (guint)listing->count);
    for (size_t i = 0; i < listing->count; i++) {
        struct effects *effects = &g_array_index(finder->effects, struct effects, i);
        decode_effects_into(effects, finder->flow->decoder, listing_bytes(listing, i),
                            &listing->instructions[i]);
        callees_describe(finder->callees, finder->flow, listing, i, effects - i);
    }
}

/* Whether %rbp is set from %rsp after a single push. */
static bool has_frame_pointer(const struct finder *finder)
{
    static const uint8_t set_frame_pointer[] = {0x48, 0x89, 0xe5};
    const struct listing *listing = &finder->listing;
    for (size_t i = 0, changes = 0; i < listing->count && changes < 2; i++) {
        if (listing->instructions[i].length == sizeof set_frame_pointer &&
            memcmp(listing_bytes(listing, i), set_frame_pointer, sizeof set_frame_pointer) == 0)
            return true;
        changes += effects_at(finder, i)->registers_written >> REGISTER_SP & 1;
    }
    return false;
}

static bool is_on_stack(const struct finder *finder, struct memory_operand operand)
{
    return operand.base == REGISTER_SP ||
           (operand.base == REGISTER_BP && finder->has_frame_pointer);
}

static void study_frame(struct finder *finder)
{
    const uint16_t frame_registers = 1 << REGISTER_SP | 1 << REGISTER_BP;
    finder->has_frame_pointer = has_frame_pointer(finder);
    finder->lowest_escaped[0] = finder->lowest_escaped[1] = INT64_MAX;
    for (size_t i = 0; code_size(finder) <= SMALL_CODE && i < finder->listing.count; i++) {
        const struct effects *effects = effects_at(finder, i);
        const uint16_t own = finder->has_frame_pointer ? frame_registers : 1 << REGISTER_SP;
        if (effects->takes_address && is_on_stack(finder, effects->operand) &&
            !(effects->registers_written & own)) {
            int64_t *lowest = &finder->lowest_escaped[effects->operand.base == REGISTER_BP];
            *lowest = MIN(*lowest, effects->operand.displacement);
        }
    }
}

static bool uses_register(struct memory_operand operand, uint32_t registers)
{
    return (registers >> operand.base | registers >> operand.index) & 1;
}

static bool is_stored_to(const struct finder *finder, struct memory_operand operand, size_t first,
                         size_t last)
{
    for (size_t i = first; i <= last; i++) {
        const struct effects *effects = effects_at(finder, i);
        if (effects->operation == OP_STORE && effects->operand.base == operand.base &&
            effects->operand.displacement == operand.displacement)
            return true;
    }
    return false;
}

/* A short loop that calls nothing, stores at most a count, and always touches the same addresses is
 * likely to be waiting, for one of those that it does not write itself. */
static void mark_spin(struct finder *finder, size_t first, size_t last)
{
    uint32_t written = 0;
    for (size_t i = first, stores = 0; i <= last; i++) {
        stores += effects_at(finder, i)->operation == OP_STORE;
        if (is_call(&finder->listing.instructions[i]) || stores > 1)
            return;
        written |= effects_at(finder, i)->registers_written;
    }
    for (size_t i = first; i <= last; i++)
        if (effects_at(finder, i)->operation != OP_NONE &&
            uses_register(effects_at(finder, i)->operand, written) &&
            effects_at(finder, i)->operation != OP_PAUSE)
            return;
    for (size_t i = first; i <= last; i++) {
        const struct effects *effects = effects_at(finder, i);
        if (effects->operation == OP_LOAD && effects->size <= sizeof(uint64_t) &&
            !is_stored_to(finder, effects->operand, first, last))
            g_array_index(finder->spins, bool, i) = true;
    }
}

static void find_spins(struct finder *finder)
{
    const struct instruction *instructions = finder->listing.instructions;
    g_array_set_size(finder->spins, 0);
    g_array_set_size(finder->spins, (guint)finder->listing.count);
    for (size_t last = 0; last < finder->listing.count; last++) {
        const uint32_t target = instructions[last].target;
        if (!is_direct_jump(&instructions[last]) || target >= instructions[last].address)
            continue;
        size_t first = last;
        while (first > 0 && last - first < MAX_SPIN_LOOP && instructions[first].address > target)
            first--;
        if (instructions[first].address == target)
            mark_spin(finder, first, last);
    }
}

static bool is_private_data(const struct finder *finder, uint32_t address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(private_sections); i++)
        if (range_holds(finder->private_data[i], address))
            return true;
    return image_is_constant(finder->flow->image, address);
}

static bool may_be_shared(const struct finder *finder, size_t index)
{
    const struct effects *effects = effects_at(finder, index);
    const struct memory_operand operand = effects->operand;
    if (effects->operation == OP_PAUSE)
        return true;
    if (effects->operation == OP_NONE || sanitizer_is_shadow(operand))
        return false;
    if (operand.base == REGISTER_IP ||
        (operand.base == REGISTER_NONE && finder->flow->image->is_fixed))
        return !is_private_data(finder, (uint32_t)operand.displacement);
    return !is_on_stack(finder, operand) || effects->operation == OP_ATOMIC ||
           g_array_index(finder->spins, bool, index) ||
           operand.displacement >= finder->lowest_escaped[operand.base == REGISTER_BP];
}

/* Hand-written code may pass flags into a call or out of it, so only a call through a pointer is
 * trusted to follow the ABI. */
static bool flags_are_live(struct flow *flow, uint32_t address)
{
    for (int i = 0; i < MAX_FLAGS_LOOKAHEAD; i++) {
        struct instruction next;
        const uint8_t *bytes = flow_decode_at(flow, address, &next);
        if (!bytes)
            break;
        const uint8_t use = decode_effects(flow->decoder, bytes, &next).flags_use;
        if (use != FLAGS_UNTOUCHED)
            return use == FLAGS_READ;
        if (next.kind == KIND_INDIRECT_CALL || (next.kind == KIND_INDIRECT_JUMP && next.relative))
            return false;
        if (next.kind == KIND_JUMP || next.kind == KIND_CALL)
            address = next.target;
        else if (falls_through(&next) && !is_direct_jump(&next))
            address = instruction_end(&next);
        else
            break;
    }
    return true;
}

static void add_probes(struct finder *finder, size_t index)
{
    const struct instruction *instruction = &finder->listing.instructions[index];
    struct probe probe = {.index = (uint32_t)index,
                          .kind = PROBE_ACCESS,
                          .keeps_flags = flags_are_live(finder->flow, instruction->address),
                          .may_spin = g_array_index(finder->spins, bool, index),
                          .effects = *effects_at(finder, index)};
    if (probe.effects.operation == OP_ATOMIC)
        probe.keeps_flags_after = flags_are_live(finder->flow, instruction_end(instruction));
    g_array_append_val(finder->probes, probe);
    if (probe.effects.operation == OP_ATOMIC && is_call(instruction) &&
        index + 1 < finder->listing.count) {
        probe.index++;
        probe.kind = PROBE_RETURN;
        g_array_append_val(finder->probes, probe);
    }
}

static bool is_lasting(const struct finder *finder, size_t index)
{
    const uint8_t operation = effects_at(finder, index)->operation;
    return (operation != OP_LOAD && operation != OP_STORE) ||
           g_array_index(finder->spins, bool, index);
}

static bool is_listed(struct finder *finder, uint32_t address)
{
    const struct memory_order *order = finder->order;
    while (finder->next_listed < order->count && order->addresses[finder->next_listed] < address)
        finder->next_listed++;
    return finder->next_listed < order->count && order->addresses[finder->next_listed] == address;
}

bool memory_is_too_large(const struct image *image, const struct scope *scope)
{
    return image->code.end - image->code.start > HUGE_CODE && scope->by_default;
}

static bool is_wanted(struct finder *finder, size_t index, bool is_in_scope)
{
    const struct instruction *instruction = &finder->listing.instructions[index];
    const uint8_t operation = effects_at(finder, index)->operation;
    if (operation == OP_NONE || (instruction->flags & IS_UNSURE && operation != OP_PAUSE))
        return false;
    if (finder->order->is_listed)
        return is_listed(finder, instruction->address);
    if (!is_in_scope)
        return operation == OP_PAUSE;
    const bool is_huge = memory_is_too_large(finder->flow->image, finder->order->scope);
    return may_be_shared(finder, index) && (!is_huge || is_lasting(finder, index));
}

/* Keeps off the first part's bytes. Where entries may be unknown, every instruction is one. */
static void restrict_windows(struct finder *finder)
{
    const struct buffer *buffer = &finder->order->calls->claimed;
    const struct address_range *claimed = (const struct address_range *)(void *)buffer->bytes;
    const size_t count = buffer->size / sizeof *claimed;
    g_array_set_size(finder->taken, (guint)finder->listing.count);
    for (size_t i = 0; i < finder->listing.count; i++) {
        struct instruction *instruction = &finder->listing.instructions[i];
        while (finder->next_claimed < count &&
               claimed[finder->next_claimed].end <= instruction->address)
            finder->next_claimed++;
        if (finder->next_claimed < count &&
            claimed[finder->next_claimed].start < instruction_end(instruction))
            instruction->flags |= IS_TAKEN;
        g_array_index(finder->taken, bool, i) = instruction->flags & IS_TAKEN;
        if (finder->listing.has_unknown_entries && !(instruction->flags & IS_DEAD))
            instruction->flags |= IS_ENTRY;
    }
}

static void count_probes(struct finder *finder)
{
    for (size_t i = 0; i < finder->probes->len; i++) {
        const struct probe *probe = &g_array_index(finder->probes, struct probe, i);
        const uint32_t address = finder->listing.instructions[probe->index].address;
        if (probe->kind != PROBE_ACCESS)
            continue;
        const struct patch_site site = {address & INT32_MAX, is_lasting(finder, probe->index)};
        if (probe->is_placed)
            buffer_append(&finder->memory->sites, &site, sizeof site);
        else
            finder->memory->dropped++;
    }
}

static void patch_function(struct finder *finder, const struct function *function)
{
    const struct go_table *table = &finder->flow->functions.go;
    struct go_function go;
    if (range_holds(finder->order->sanitizer, function->range.start) ||
        (function->is_go && !(go_function_at(table, function->range.start, &go) &&
                              go_function_has_sites(table, &go))) ||
        !flow_list(finder->flow, function, &finder->listing))
        return;
    read_effects(finder);
    if (function->is_go)
        go_accesses_describe(table, &go, &finder->listing,
                             (struct effects *)(void *)finder->effects->data);
    study_frame(finder);
    find_spins(finder);
    const bool is_in_scope = scope_holds(finder->order->scope, function->range.start);
    g_array_set_size(finder->probes, 0);
    for (size_t i = 0; i < finder->listing.count; i++)
        if (is_wanted(finder, i, is_in_scope))
            add_probes(finder, i);
    if (finder->probes->len == 0 && !is_in_scope)
        return;
    restrict_windows(finder);
    part_add(&finder->memory->part, &finder->listing, (struct probe *)(void *)finder->probes->data,
             finder->probes->len);
    count_probes(finder);
    if (function->is_go) /* a goroutine's stores are never kept in a store buffer */
        return;
    paths_add(&finder->memory->part,
              &(struct path_function){finder->flow, finder->callees, &finder->listing,
                                      effects_at(finder, 0), (const bool *)finder->taken->data,
                                      (const struct probe *)(void *)finder->probes->data,
                                      finder->probes->len, finder->has_frame_pointer});
}

/* `addresses` are uint32_t, sorted. */
static void patch_functions_at(struct finder *finder, const GArray *addresses)
{
    struct function function = {0};
    for (size_t i = 0; i < addresses->len; i++) {
        const uint32_t address = g_array_index(addresses, uint32_t, i);
        if (address >= function.limit &&
            functions_find(&finder->flow->functions, address, &function))
            patch_function(finder, &function);
    }
}

/* NULL if every function is wanted. */
static GArray *wanted_addresses(const struct image *image, const struct memory_order *order)
{
    if (!order->is_listed && !scope_is_empty(order->scope))
        return NULL;
    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < order->count && order->addresses[i] <= UINT32_MAX; i++) {
        const uint32_t address = (uint32_t)order->addresses[i];
        g_array_append_val(addresses, address);
    }
    if (!order->is_listed)
        scan_pauses(image, addresses);
    return addresses;
}

bool memory_build(struct memory *memory, const struct image *image,
                  const struct memory_order *order, struct flow **whole_flow)
{
    *memory = (struct memory){0};
    g_autoptr(GArray) addresses = wanted_addresses(image, order);
    if (addresses && addresses->len == 0)
        return true;
    g_autoptr(GArray) effects = g_array_new(FALSE, FALSE, sizeof(struct effects));
    g_autoptr(GArray) spins = g_array_new(FALSE, TRUE, sizeof(bool));
    g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(bool));
    g_autoptr(GArray) probes = g_array_new(FALSE, FALSE, sizeof(struct probe));
    const bool is_whole = !scope_is_empty(order->scope);
    g_autoptr(GHashTable) callees = is_whole ? callees_find(image) : NULL;
    if (is_whole && !*whole_flow) {
        *whole_flow = flow_new(image, image->code.end - image->code.start);
        if (!flow_complete(*whole_flow)) {
            g_clear_pointer(whole_flow, flow_free);
            return false;
        }
    }
    struct finder finder = {.order = order,
                            .memory = memory,
                            .flow =
                                is_whole ? *whole_flow : flow_new(image, TYPICAL_FUNCTION * 16UL),
                            .callees = callees,
                            .effects = effects,
                            .spins = spins,
                            .taken = taken,
                            .probes = probes};
    for (size_t i = 0; i < G_N_ELEMENTS(private_sections); i++)
        finder.private_data[i] = image_section(image, private_sections[i]);

    const uint32_t own_code =
        code_size(&finder) - MIN(code_size(&finder), order->sanitizer.end - order->sanitizer.start);
    memory->part.allowance =
        thinning_allowance(addresses ? addresses->len : own_code / CODE_PER_SITE);

    bool wanted = true;
    if (addresses)
        patch_functions_at(&finder, addresses);
    else
        for (struct function function = {0};
             (wanted = !self_interrupted()) && functions_next(&finder.flow->functions, &function);)
            patch_function(&finder, &function);
    listing_clear(&finder.listing);
    if (!is_whole)
        flow_free(finder.flow);
    return wanted;
}

void memory_clear(struct memory *memory)
{
    part_clear(&memory->part);
    g_free(memory->sites.bytes);
}
