/* Chooses windows. A window is a run of movable instructions with no entry after its first byte.
 * One of five bytes holds a jump. A shorter one holds a two-byte hop to a jump in spare bytes
 * nearby: dead padding, or the tail of a long window, made for the purpose if need be. */
#include "part.h"

/* A window takes in the next probe if at most this many instructions lie between. */
enum { MAX_BRIDGE = 4, HOP_REACH = 120 };

struct window {
    uint32_t first;
    uint32_t end;
    uint32_t jump;  /* address of its jump, or 0 while it has none */
    uint32_t spare; /* address of its first byte that nothing uses */
    bool is_padding;
};

struct planner {
    struct listing *listing;
    GArray *windows;
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->capacity = MAX(buffer->capacity * 2, buffer->size + extra + 1024);
    buffer->bytes = g_realloc(buffer->bytes, buffer->capacity);
}

void part_clear(struct part *part)
{
    g_free(part->code.bytes);
    g_free(part->fixups.bytes);
    g_free(part->edits.bytes);
    g_free(part->marks.bytes);
    g_free(part->steps.bytes);
    g_free(part->claimed.bytes);
    *part = (struct part){0};
}

static struct address_range window_range(const struct listing *listing, const struct window *window)
{
    return (struct address_range){listing->instructions[window->first].address,
                                  instruction_end(&listing->instructions[window->end - 1])};
}

static uint32_t window_size(const struct listing *listing, const struct window *window)
{
    const struct address_range range = window_range(listing, window);
    return range.end - range.start;
}

static bool is_free(const struct instruction *instruction)
{
    return !(instruction->flags & IS_TAKEN) &&
           (!(instruction->flags & IS_FIXED) || instruction->flags & IS_DEAD);
}

/* Whether one window may hold both this instruction and the one before. */
static bool continues(const struct listing *listing, size_t index)
{
    return index > 0 && index < listing->count && !(listing->instructions[index].flags & IS_ENTRY);
}

static bool can_grow_forward(const struct listing *listing, const struct window *window)
{
    return continues(listing, window->end) && is_free(&listing->instructions[window->end]);
}

static bool can_grow_backward(const struct listing *listing, const struct window *window)
{
    return continues(listing, window->first) && is_free(&listing->instructions[window->first - 1]);
}

/* A moved call upsets the processor's prediction of returns, so calls are moved last. */
static void grow(const struct listing *listing, struct window *window, uint32_t size)
{
    while (window_size(listing, window) < size) {
        const bool forward = can_grow_forward(listing, window);
        if (can_grow_backward(listing, window) &&
            (!forward || is_call(&listing->instructions[window->end]) ||
             listing->instructions[window->first - 1].length >= JUMP_SIZE))
            window->first--;
        else if (forward)
            window->end++;
        else
            return;
    }
}

static void claim(struct listing *listing, struct window *window)
{
    const struct address_range range = window_range(listing, window);
    for (size_t i = window->first; i < window->end; i++)
        listing->instructions[i].flags |= IS_TAKEN;
    window->jump = !window->is_padding && range.end - range.start >= JUMP_SIZE ? range.start : 0;
    window->spare = window->is_padding ? range.start : range.start + JUMP_SIZE;
}

static bool bridge(struct listing *listing, struct window *window, uint32_t index)
{
    struct window longer = *window;
    if (index - window->end > MAX_BRIDGE)
        return false;
    for (; longer.end <= index; longer.end++)
        if (!can_grow_forward(listing, &longer))
            return false;
    longer.first = window->end;
    claim(listing, &longer);
    window->end = longer.end;
    window->spare = window_range(listing, window).start + JUMP_SIZE;
    return true;
}

static void cover(struct planner *planner, uint32_t index)
{
    struct listing *listing = planner->listing;
    GArray *windows = planner->windows;
    if (!is_free(&listing->instructions[index]))
        return;
    if (windows->len > 0 &&
        bridge(listing, &g_array_index(windows, struct window, windows->len - 1), index))
        return;
    struct window window = {.first = index, .end = index + 1};
    grow(listing, &window, JUMP_SIZE);
    claim(listing, &window);
    g_array_append_val(windows, window);
}

/* The address of five spare bytes of `donor` that a hop from `from` reaches, or 0. */
static uint32_t take_spare(const struct listing *listing, struct window *donor, uint32_t from)
{
    const uint32_t address = MAX(donor->spare + HOP_REACH, from) - HOP_REACH;
    if (address > from + HOP_REACH || address + JUMP_SIZE > window_range(listing, donor).end)
        return 0;
    donor->spare = address + JUMP_SIZE;
    return address;
}

static uint32_t make_spare(struct planner *planner, uint32_t near, bool from_padding)
{
    struct listing *listing = planner->listing;
    const uint32_t from = listing->instructions[near].address;
    uint32_t index = near;
    while (index > 0 && listing->instructions[index - 1].address + HOP_REACH >= from)
        index--;
    for (; index < listing->count && listing->instructions[index].address < from + HOP_REACH;
         index++) {
        const struct instruction *first = &listing->instructions[index];
        if (!is_free(first) || first->flags & IS_UNSURE ||
            !(first->flags & IS_DEAD) == from_padding)
            continue;
        struct window donor = {.first = index, .end = index + 1, .is_padding = from_padding};
        const uint32_t size = from_padding ? JUMP_SIZE : 2 * JUMP_SIZE;
        while (window_size(listing, &donor) < size && can_grow_forward(listing, &donor))
            donor.end++;
        if (window_size(listing, &donor) < size || first->address + size > from + HOP_REACH)
            continue;
        claim(listing, &donor);
        const uint32_t address = take_spare(listing, &donor, from);
        g_array_append_val(planner->windows, donor);
        return address;
    }
    return 0;
}

/* The windows before `planned` are in order, and those after it are donors. */
static uint32_t find_spare(struct planner *planner, size_t needy, size_t planned)
{
    struct window *windows = (struct window *)(void *)planner->windows->data;
    const uint32_t first = windows[needy].first;
    const uint32_t from = planner->listing->instructions[first].address;
    const size_t nearby = HOP_REACH / HOP_SIZE;
    const size_t count = planner->windows->len;
    uint32_t address = 0;
    for (size_t i = needy - MIN(needy, nearby); !address && i < MIN(planned, needy + nearby); i++)
        address = take_spare(planner->listing, &windows[i], from);
    for (size_t i = MAX(planned + nearby, count) - nearby; !address && i < count; i++)
        address = take_spare(planner->listing, &windows[i], from);
    if (!address)
        address = make_spare(planner, first, true);
    return address ? address : make_spare(planner, first, false);
}

static gint compare_windows(gconstpointer a, gconstpointer b)
{
    const struct window *left = a;
    const struct window *right = b;
    return (left->first > right->first) - (left->first < right->first);
}

static void plan_hops(struct planner *planner)
{
    const size_t planned = planner->windows->len;
    for (size_t i = 0; i < planned; i++) {
        const struct window *window = &g_array_index(planner->windows, struct window, i);
        const uint32_t size = window_size(planner->listing, window);
        uint32_t jump = window_range(planner->listing, window).start;
        if (size < JUMP_SIZE)
            jump = size >= HOP_SIZE ? find_spare(planner, i, planned) : 0;
        g_array_index(planner->windows, struct window, i).jump = jump;
    }
    if (planner->windows->len > planned)
        g_array_sort(planner->windows, compare_windows);
}

void part_add(struct part *part, struct listing *listing, struct probe *probes, size_t count)
{
    g_autoptr(GArray) windows = g_array_new(FALSE, FALSE, sizeof(struct window));
    struct planner planner = {listing, windows};
    for (size_t i = 0; i < count; i++)
        cover(&planner, probes[i].index);
    plan_hops(&planner);

    size_t next = 0;
    for (size_t i = 0; i < windows->len; i++) {
        const struct window *window = &g_array_index(windows, struct window, i);
        const struct address_range range = window_range(listing, window);
        buffer_append(&part->claimed, &range, sizeof range);
        if (!window->jump)
            continue;
        while (next < count && probes[next].index < window->first)
            next++;
        const size_t first = next;
        while (next < count && probes[next].index < window->end)
            probes[next++].is_placed = true;
        const struct patch_edit edit = {range.start, window->jump,
                                        trampoline_add(part, listing, window->first, window->end,
                                                       probes + first, next - first)};
        buffer_append(&part->edits, &edit, sizeof edit);
    }
}
