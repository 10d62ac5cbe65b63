#include "calls.h"

#include "frames.h"
#include "go_program.h"
#include "reading.h"
#include "scan.h"
#include "sites/elf/linked_libc.h"

#include <sys/syscall.h>

/* An address that may need a probe. */
struct candidate {
    uint32_t address;
    uint32_t kind;
    uint32_t symbol; /* index in the patch's symbols */
    struct go_probe go;
};

static gint compare_candidates(gconstpointer a, gconstpointer b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    if (left->address != right->address)
        return left->address > right->address ? 1 : -1;
    return left->kind != right->kind ? (int)left->kind - (int)right->kind
                                     : right->go.hook - left->go.hook;
}

static struct patch_symbol *symbol_at(const struct calls *calls, uint32_t index)
{
    return (struct patch_symbol *)(void *)calls->symbols.bytes + index;
}

static bool is_libc(const struct image *image, const struct calls_order *order)
{
    const Elf64_Sym *start = NULL;
    if (!order->is_executable)
        image_find_symbols(image, &(const char *){"__libc_start_main"}, 1, &start);
    return start;
}

/* `library` is the code of a libc that is linked in. */
static void find_symbols(struct calls *calls, const struct image *image,
                         const struct calls_order *order, const GArray *library, GArray *candidates)
{
    const char *names[MAX_SYMBOL_REQUESTS] = {NULL};
    const Elf64_Sym *found[MAX_SYMBOL_REQUESTS];
    const size_t count = MIN(order->symbol_count, MAX_SYMBOL_REQUESTS);
    for (size_t i = 0; i < count; i++) {
        const struct symbol_request *request = &order->symbols[i];
        const bool applies = (order->is_executable || !request->executable_only) &&
                             memchr(request->name, '\0', sizeof request->name);
        names[i] = applies ? request->name : "";
    }
    image_find_symbols(image, names, count, found);
    for (uint32_t i = 0, kept = 0; i < count; i++) {
        const uint32_t use = order->symbols[i].use;
        if (!found[i] || (use == SYMBOL_WRAP && !linked_libc_holds(library, found[i]->st_value) &&
                          !is_libc(image, order)))
            continue;
        const struct patch_symbol symbol = {i, (uint32_t)found[i]->st_value,
                                            (uint32_t)found[i]->st_size, 0};
        const struct candidate candidate = {.address = symbol.address,
                                            .kind =
                                                use == SYMBOL_WATCH ? PROBE_WATCH : PROBE_REPLACE,
                                            .symbol = kept++};
        buffer_append(&calls->symbols, &symbol, sizeof symbol);
        if (use != SYMBOL_FIND)
            g_array_append_val(candidates, candidate);
    }
}

static void find_instructions(const struct image *image, GArray *candidates)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    scan_calls(image, addresses, readings);
    const size_t syscalls = addresses->len;
    g_array_append_vals(addresses, readings->data, readings->len);
    for (size_t i = 0; i < addresses->len; i++) {
        const struct candidate candidate = {.address = g_array_index(addresses, uint32_t, i),
                                            .kind = i < syscalls ? PROBE_SYSCALL : PROBE_READING};
        g_array_append_val(candidates, candidate);
    }
}

static void find_go_hooks(struct calls *calls, struct flow *flow, GArray *candidates)
{
    g_autoptr(GArray) probes = g_array_new(FALSE, FALSE, sizeof(struct go_probe));
    go_program_read(&flow->functions.go, flow, calls->layout, probes);
    for (guint i = 0; i < probes->len; i++) {
        const struct go_probe probe = g_array_index(probes, struct go_probe, i);
        const struct candidate candidate = {
            .address = probe.address, .kind = PROBE_GO_HOOK, .go = probe};
        g_array_append_val(candidates, candidate);
    }
}

/* The instruction of reading.h whose opcode is at `address`, or the listing's count. */
static size_t find_reading(const struct listing *listing, uint32_t address)
{
    enum { MOST_PREFIXES = 2 };
    for (uint32_t prefixes = 0; prefixes <= MOST_PREFIXES; prefixes++) {
        const size_t index = listing_find(listing, address - prefixes);
        if (index == listing->count)
            continue;
        const uint8_t length = listing->instructions[index].length;
        return decode_reading(listing_bytes(listing, index), length).instruction &&
                       length > prefixes + 1
                   ? index
                   : listing->count;
    }
    return listing->count;
}

/* rt_sigreturn reads the stack as it finds it. */
static bool is_redirectable(const struct listing *listing, size_t index)
{
    static const uint8_t short_form[] = {0xb8, SYS_rt_sigreturn, 0, 0, 0};
    static const uint8_t long_form[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0};
    if (listing->instructions[index].kind != KIND_SYSCALL)
        return false;
    const size_t length = index > 0 ? listing->instructions[index - 1].length : 0;
    return (length != sizeof short_form && length != sizeof long_form) ||
           memcmp(listing_bytes(listing, index - 1),
                  length == sizeof short_form ? short_form : long_form, length) != 0;
}

/* Where there is no function to decode, the two bytes may be data. Real code has just put a small
 * number in %eax. */
static bool looks_like_syscall(const struct image *image, uint32_t address)
{
    enum { REACH = 48, MOV_TO_EAX = 0xb8, MOV_TO_RAX = 0xc0, HIGHEST_CALL = 511 };
    if (image_is_data(image, address))
        return false;
    for (uint32_t back = 5; back <= REACH && back <= address; back++) {
        const uint8_t *bytes = image_bytes(image, address - back, 5);
        uint32_t number = UINT32_MAX;
        if (bytes && (bytes[0] == MOV_TO_EAX || bytes[0] == MOV_TO_RAX))
            memcpy(&number, bytes + 1, sizeof number);
        if (number <= HIGHEST_CALL)
            return number != SYS_rt_sigreturn;
    }
    return false;
}

static bool is_beyond(const struct listing *listing, uint32_t address)
{
    const struct instruction *last =
        listing->count ? &listing->instructions[listing->count - 1] : NULL;
    return !last || address >= last->address + last->length;
}

static void patch_function(struct calls *calls, struct flow *flow, struct listing *listing,
                           const struct candidate *candidates, size_t count)
{
    struct probe *probes = g_new(struct probe, count);
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_reading = candidates[i].kind == PROBE_READING;
        const size_t index =
            (is_reading ? find_reading : listing_find)(listing, candidates[i].address);
        const bool is_syscall = candidates[i].kind == PROBE_SYSCALL;
        if (index == listing->count && is_syscall && is_beyond(listing, candidates[i].address))
            calls->unseen_syscalls += looks_like_syscall(flow->image, candidates[i].address);
        if (index == listing->count || (is_syscall && !is_redirectable(listing, index)))
            continue;
        /* The stubs for these would overflow a goroutine's stack. */
        if (listing->function.is_go && !is_syscall && candidates[i].kind != PROBE_GO_HOOK) {
            calls->missed += !is_reading;
            continue;
        }
        probes[wanted] = (struct probe){.index = (uint32_t)index,
                                        .kind = (uint8_t)candidates[i].kind,
                                        .effects.operation = candidates[i].go.operation,
                                        .go_hook = candidates[i].go.hook};
        if (candidates[i].kind <= PROBE_REPLACE) {
            probes[wanted].symbol = candidates[i].symbol;
            probes[wanted].request = symbol_at(calls, candidates[i].symbol)->request;
            listing->instructions[index].flags |= IS_ENTRY;
        }
        wanted++;
    }
    if (wanted > 0) {
        flow_annotate(flow, listing);
        part_add(&calls->part, listing, probes, wanted);
    }
    for (size_t i = 0; i < wanted; i++) {
        if (probes[i].kind == PROBE_READING) /* one with no room stays real */
            continue;
        calls->unseen_syscalls += !probes[i].is_placed && probes[i].kind == PROBE_SYSCALL;
        if (!probes[i].is_placed && probes[i].go_hook > GO_HOOK_MAIN_STARTS)
            go_program_give_up(calls->layout);
        if (!probes[i].is_placed)
            calls->missed++;
        else if (probes[i].kind == PROBE_SYSCALL)
            calls->syscalls++;
        else if (probes[i].kind != PROBE_GO_HOOK)
            symbol_at(calls, probes[i].symbol)->original = probes[i].original;
    }
    g_free(probes);
}

static void describe_layout(struct calls *calls, struct flow *flow, const GArray *library)
{
    const GArray *rows = flow->functions.rows;
    if (rows->len)
        buffer_append(&calls->layout[LAYOUT_FRAME_ROWS], rows->data,
                      rows->len * sizeof(int32_t[2]));
    if (library->len)
        buffer_append(&calls->layout[LAYOUT_LIBRARY], library->data,
                      library->len * sizeof(struct address_range));
    if (image_has_own_libc(flow->image) && !image_section(flow->image, ".go.buildinfo").end)
        frames_derive(flow, &calls->layout[LAYOUT_FRAMES]);
}

void calls_build(struct calls *calls, const struct image *image, const struct calls_order *order)
{
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    *calls = (struct calls){0};
    g_autoptr(GArray) library = linked_libc_find(image);
    find_symbols(calls, image, order, library, array);
    find_instructions(image, array);
    if (array->len == 0)
        return;
    struct flow *flow = flow_new(image, (size_t)array->len * TYPICAL_FUNCTION);
    if (flow->functions.has_go)
        find_go_hooks(calls, flow, array);
    g_array_sort(array, compare_candidates);

    const struct candidate *candidates = (const struct candidate *)(void *)array->data;
    describe_layout(calls, flow, library);
    struct listing listing = {0};
    for (size_t first = 0, next = 1; first < array->len; first = next++) {
        struct function function;
        const bool found = functions_find(&flow->functions, candidates[first].address, &function);
        while (found && next < array->len && candidates[next].address < function.limit)
            next++;
        if (found && flow_decode(flow, &function, &listing)) {
            patch_function(calls, flow, &listing, candidates + first, next - first);
            continue;
        }
        for (size_t i = first; i < next; i++)
            calls->unseen_syscalls += candidates[i].kind == PROBE_SYSCALL &&
                                      looks_like_syscall(image, candidates[i].address);
    }
    listing_clear(&listing);
    flow_free(flow);
}

void calls_clear(struct calls *calls)
{
    part_clear(&calls->part);
    for (size_t i = 0; i < LAYOUT_TABLES; i++)
        g_free(calls->layout[i].bytes);
    g_free(calls->symbols.bytes);
}
