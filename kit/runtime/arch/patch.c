/* Applies the patches of protocol/patch.h. This runs before libc is ready, and uses none of it. */
#include "protocol/patch.h"
#include "hooks.h"
#include "protocol/arch/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = PATCH_PAGE, MAX_PATCHED_MODULES = 4096, MAX_SANITIZERS = 16 };

/* Places are tried this far apart when the nearest is taken. */
enum { SEARCH_STEP = 16 << 20, SEARCH_STEPS = 120 };

_Static_assert(sizeof(struct countdown) == COUNTDOWN_SIZE, "trampolines rely on it");

void stub_syscall(void);
void stub_native_return(void);
void stub_access(void);
void stub_function(void);
void stub_reading(void);
void stub_go_syscall(void);
void stub_go_native_return(void);
void stub_go_hook(void);

/* One mapping: countdowns, then code, marks and steps. */
struct area {
    char *start;
    size_t size;
    char *code;
    const struct patch_mark *marks;
    const struct patch_step *steps;
    uint32_t step_count;
    uint32_t code_size;
    uint32_t mark_count;
};

struct patched_module {
    bool used;
    uint32_t start; /* its lowest link-time address */
    uintptr_t bias;
    struct area areas[PATCH_PARTS];
    struct address_range sanitizer;
    char *layout;
    uint32_t layout_ends[LAYOUT_TABLES];
};

static struct patched_module modules[MAX_PATCHED_MODULES];
static size_t module_limit;

/* The modules that hold a sanitizer; patch_is_sanitizer is asked often. */
static const struct patched_module *sanitizers[MAX_SANITIZERS];
static size_t sanitizer_count;

static uintptr_t page_down(uintptr_t value)
{
    return value & ~(uintptr_t)(PAGE - 1);
}

static uintptr_t page_up(uintptr_t value)
{
    return page_down(value + PAGE - 1);
}

static char *map_memory(uintptr_t hint, size_t size)
{
    const long result =
        KERNEL(SYS_mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return kernel_failed(result) ? NULL : (char *)result;
}

static bool protect(uintptr_t start, uintptr_t end, uint32_t protection)
{
    return KERNEL(SYS_mprotect, page_down(start), page_up(end) - page_down(start), protection) == 0;
}

/* Takes the write faults of a range in one call. Where the kernel cannot, they come one by one. */
static void populate(uintptr_t start, uintptr_t end)
{
    KERNEL(SYS_madvise, page_down(start), page_up(end) - page_down(start), MADV_POPULATE_WRITE);
}

static char *map_within_reach(uintptr_t hint, size_t size, uintptr_t low, uintptr_t high)
{
    char *memory = map_memory(hint, size);
    const uintptr_t start = (uintptr_t)memory;
    if (!memory)
        return NULL;
    if ((start + size > high ? start + size : high) - (start < low ? start : low) < INT32_MAX)
        return memory;
    KERNEL(SYS_munmap, memory, size);
    return NULL;
}

/* Below the module if possible, and otherwise far above it, since the heap grows from its end. */
static char *map_near(uintptr_t low, uintptr_t high, size_t size)
{
    char *memory = NULL;
    for (uintptr_t step = 0; !memory && step < SEARCH_STEPS; step++) {
        const uintptr_t distance = size + step * SEARCH_STEP;
        if (distance + (1 << 20) > low)
            break;
        memory = map_within_reach(page_down(low) - distance, size, low, high);
    }
    for (uintptr_t step = SEARCH_STEPS; !memory && step > 0; step--)
        memory = map_within_reach(page_up(high) + step * SEARCH_STEP, size, low, high);
    return memory;
}

/* Mapping the code costs nothing for the pages that never run. Some file systems forbid it. */
static void fill_code(char *code, size_t size, const struct patch_header *patch,
                      const struct patch_part *part, long fd)
{
    if (fd >= 0 && part->code.offset % PAGE == 0 &&
        KERNEL(SYS_mmap, code, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
               fd, part->code.offset) == (long)code)
        return;
    populate((uintptr_t)code, (uintptr_t)code + size);
    memcpy(code, patch_entries(patch, part->code), size);
}

/* Leaves the area writable. `fd` is the patch's file, or negative. */
static bool load_area(struct area *area, const struct patch_header *patch,
                      const struct patch_part *part, uintptr_t bias, long fd)
{
    /* A spare one, in case the last site is an atomic whose second call found no room. */
    const size_t countdown_size =
        part->countdowns ? page_up((part->countdowns + 1UL) * COUNTDOWN_SIZE) : 0;
    const size_t marks_offset = part->marks.offset - part->code.offset;
    const size_t steps_offset = part->steps.offset - part->code.offset;
    const size_t content_size = steps_offset + part->steps.count * sizeof(struct patch_step);
    const size_t size = countdown_size + page_up(content_size);
    const uintptr_t low = bias + patch->extent.start, high = bias + patch->extent.end;
    const uintptr_t preferred = bias + (uintptr_t)part->address;
    char *start =
        part->address ? map_within_reach(preferred - countdown_size, size, low, high) : NULL;
    start = start ? start : map_near(low, high, size);
    if (!start)
        return false;

    char *code = start + countdown_size;
    fill_code(code, content_size, patch, part, fd);
    void (**stubs)(void) = (void (**)(void))code;
    stubs[STUB_SYSCALL] = stub_syscall;
    stubs[STUB_NATIVE_RETURN] = stub_native_return;
    stubs[STUB_ACCESS] = stub_access;
    stubs[STUB_FUNCTION] = stub_function;
    stubs[STUB_READING] = stub_reading;
    stubs[STUB_GO_SYSCALL] = stub_go_syscall;
    stubs[STUB_GO_NATIVE_RETURN] = stub_go_native_return;
    stubs[STUB_GO_HOOK] = stub_go_hook;

    const uint32_t *fixups = patch_entries(patch, part->fixups);
    for (uint32_t i = 0; (uintptr_t)code != preferred && i < part->fixups.count; i++)
        patch_adjust(code + fixups[i], (uint32_t)(preferred - (uintptr_t)code));

    *area = (struct area){.start = start,
                          .size = size,
                          .code = code,
                          .marks = (const struct patch_mark *)(code + marks_offset),
                          .steps = (const struct patch_step *)(code + steps_offset),
                          .step_count = part->steps.count,
                          .code_size = part->code.count,
                          .mark_count = part->marks.count};
    return true;
}

static void bind_symbols(const struct patch_header *patch, const struct patched_module *module,
                         struct symbol_binding *bindings)
{
    const struct patch_symbol *symbols = patch_entries(patch, patch->symbols);
    for (uint32_t i = 0; i < patch->symbols.count; i++) {
        /* As for the loader, the first definition is the symbol. A later one is left to itself. */
        struct symbol_binding later = {0}, *binding = &bindings[symbols[i].request];
        if (binding->address)
            binding = &later;
        binding->address = (void *)(module->bias + symbols[i].address);
        binding->size = symbols[i].size;
        if (symbols[i].original && module->areas[0].code) {
            char *original = module->areas[0].code + symbols[i].original;
            binding->original = original;
            void *destination = binding->replacement ? binding->replacement : original;
            __builtin_memcpy(original - sizeof destination, &destination, sizeof destination);
        }
    }
}

/* Populates each run of adjacent pages that the edits will write. */
static void populate_edits(const struct patch_edit *edits, uint32_t count, uintptr_t bias)
{
    for (uint32_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && edits[next].start / PAGE - edits[next - 1].start / PAGE <= 1)
            next++;
        if (edits[next - 1].start / PAGE > edits[first].start / PAGE)
            populate(bias + edits[first].start, bias + edits[next - 1].start + 1);
    }
}

static void write_edit(const struct patch_edit *edit, uintptr_t bias, const char *code)
{
    uint8_t *jump = (uint8_t *)(bias + edit->jump);
    const uint32_t distance =
        (uint32_t)((uintptr_t)code + edit->trampoline - (uintptr_t)jump - JUMP_SIZE);
    jump[0] = 0xe9;
    __builtin_memcpy(jump + 1, &distance, sizeof distance);
    if (edit->start != edit->jump) {
        uint8_t *hop = (uint8_t *)(bias + edit->start);
        hop[0] = 0xeb;
        hop[1] = (uint8_t)(edit->jump - edit->start - HOP_SIZE);
    }
}

static bool protect_segments(const struct patch_header *patch, uintptr_t bias, uint32_t extra)
{
    const struct patch_segment *segments = patch_entries(patch, patch->segments);
    for (uint32_t i = 0; i < patch->segments.count; i++)
        if (!protect(bias + segments[i].range.start, bias + segments[i].range.end,
                     segments[i].protection | extra))
            return false;
    return true;
}

static bool activate_part(const struct patch_header *patch, const struct patch_part *part,
                          const struct area *area, uintptr_t bias)
{
    if (!protect((uintptr_t)area->code, (uintptr_t)area->start + area->size,
                 PROT_READ | PROT_EXEC) ||
        !protect_segments(patch, bias, PROT_WRITE))
        return false;
    const struct patch_edit *edits = patch_entries(patch, part->edits);
    populate_edits(edits, part->edits.count, bias);
    for (uint32_t i = 0; i < part->edits.count; i++)
        write_edit(&edits[i], bias, area->code);
    return protect_segments(patch, bias, 0);
}

static bool note_sanitizer(struct patched_module *module, const struct patch_header *patch)
{
    if (patch->sanitizer.end == 0)
        return true;
    if (sanitizer_count == MAX_SANITIZERS)
        return false;
    module->sanitizer = patch->sanitizer;
    sanitizers[sanitizer_count++] = module;
    return true;
}

static bool copy_layout(struct patched_module *module, const struct patch_header *patch)
{
    uint32_t size = 0;
    for (size_t i = 0; i < LAYOUT_TABLES; i++)
        module->layout_ends[i] = size += patch->layout[i].count;
    module->layout = size ? map_memory(0, size) : NULL;
    if (module->layout)
        memcpy(module->layout, patch_entries(patch, patch->layout[0]), size);
    return !size || module->layout;
}

const void *patch_layout(const void *state, unsigned table, size_t *size)
{
    const struct patched_module *module = state;
    const uint32_t start = module && table ? module->layout_ends[table - 1] : 0;
    *size = module ? module->layout_ends[table] - start : 0;
    return *size ? module->layout + start : NULL;
}

static struct patched_module *claim_module(uintptr_t bias)
{
    size_t index = 0;
    while (index < module_limit && modules[index].used)
        index++;
    if (index == MAX_PATCHED_MODULES)
        return NULL;
    if (index == module_limit)
        module_limit++;
    modules[index] = (struct patched_module){.used = true, .bias = bias};
    return &modules[index];
}

static bool apply(const struct patch_header *patch, long fd, uintptr_t bias,
                  struct symbol_binding *bindings, void **state)
{
    const bool first_time = !*state;
    struct patched_module *module = first_time ? claim_module(bias) : *state;
    if (!module || (first_time && !(note_sanitizer(module, patch) && copy_layout(module, patch))))
        return false;
    *state = module;
    module->start = patch->extent.start;
    for (size_t i = 0; i < PATCH_PARTS; i++) {
        const struct patch_part *part = &patch->parts[i];
        struct area *area = &module->areas[i];
        const bool is_new = part->edits.count > 0 && !area->start;
        if (is_new && !load_area(area, patch, part, bias, fd))
            return false;
        if (i == 0 && first_time)
            bind_symbols(patch, module, bindings);
        if (is_new && !activate_part(patch, part, area, bias))
            return false;
    }
    return true;
}

bool patch_apply(const void *bytes, uintptr_t bias, struct symbol_binding *bindings, void **state)
{
    const struct patch_header *patch = bytes;
    if (patch->file.count == 0)
        return apply(patch, -1, bias, bindings, state);
    const long fd =
        KERNEL(SYS_openat, AT_FDCWD, patch_entries(patch, patch->file), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const long size = KERNEL(SYS_lseek, fd, 0, SEEK_END);
    const long file = KERNEL(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, fd, 0);
    const bool applied =
        !kernel_failed(file) && apply((const void *)file, fd, bias, bindings, state);
    if (!kernel_failed(file))
        KERNEL(SYS_munmap, file, size);
    KERNEL(SYS_close, fd);
    return applied;
}

void patch_forget(void *state)
{
    struct patched_module *module = state;
    if (!module)
        return;
    for (size_t i = 0; i < PATCH_PARTS; i++)
        if (module->areas[i].start)
            KERNEL(SYS_munmap, module->areas[i].start, module->areas[i].size);
    if (module->layout)
        KERNEL(SYS_munmap, module->layout, module->layout_ends[LAYOUT_TABLES - 1]);
    for (size_t i = 0; i < sanitizer_count; i++)
        if (sanitizers[i] == module)
            sanitizers[i] = sanitizers[--sanitizer_count];
    *module = (struct patched_module){0};
}

/* The process's memory file ignores protection, and reaches the vDSO, which mprotect may not
 * split. Some sandboxes have no such file. */
static long memory_file = -1;

void patch_begin_writes(void)
{
    memory_file = KERNEL(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDWR | O_CLOEXEC);
}

void patch_end_writes(void)
{
    KERNEL(SYS_close, memory_file);
    memory_file = -1;
}

bool patch_write(void *code, const void *bytes, size_t size)
{
    const bool is_single = memory_file < 0;
    if (is_single)
        patch_begin_writes();
    const long written = KERNEL(SYS_pwrite64, memory_file, bytes, size, code);
    if (is_single)
        patch_end_writes();
    if (written == (long)size)
        return true;
    const uintptr_t start = (uintptr_t)code;
    if (!protect(start, start + size, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    memcpy(code, bytes, size);
    return protect(start, start + size, PROT_READ | PROT_EXEC);
}

static uint32_t marked_address(const struct area *area, uintptr_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = area->mark_count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(area->marks[middle].offset <= offset ? &low : &high) = middle;
    }
    return area->marks[low].address;
}

uintptr_t patch_original_pc(uintptr_t pc)
{
    for (size_t i = 0; i < module_limit; i++) {
        for (size_t part = 0; part < PATCH_PARTS; part++) {
            const struct area *area = &modules[i].areas[part];
            const uintptr_t offset = pc - (uintptr_t)area->code;
            if (offset < area->code_size)
                return modules[i].bias + marked_address(area, offset);
        }
    }
    return pc;
}

uintptr_t patch_next_owned(uintptr_t address, uintptr_t *end)
{
    uintptr_t first = *end = UINTPTR_MAX;
    for (size_t i = 0; i < module_limit; i++) {
        for (size_t part = 0; part < PATCH_PARTS; part++) {
            const struct area *area = &modules[i].areas[part];
            const uintptr_t start = (uintptr_t)area->start;
            if (area->size && start + area->size > address && start < first) {
                first = start;
                *end = start + area->size;
            }
        }
    }
    return first > address ? first : address;
}

bool patch_owns(uintptr_t address)
{
    uintptr_t end = 0;
    return patch_next_owned(address, &end) == address;
}

/* Only the memory part has steps. */
const struct patch_step *patch_next_step(uintptr_t pc, uintptr_t *bias)
{
    for (size_t i = 0; i < module_limit; i++) {
        const struct area *area = &modules[i].areas[PATCH_PARTS - 1];
        const uintptr_t address = pc - modules[i].bias;
        if (area->step_count == 0 || address < modules[i].start ||
            address >= area->steps[area->step_count - 1].end)
            continue;
        uint32_t low = 0;
        for (uint32_t high = area->step_count; low < high;) {
            const uint32_t middle = low + (high - low) / 2;
            if (area->steps[middle].end <= address)
                low = middle + 1;
            else
                high = middle;
        }
        *bias = modules[i].bias;
        return &area->steps[low];
    }
    return NULL;
}

bool patch_is_sanitizer(uintptr_t pc)
{
    for (size_t i = 0; i < sanitizer_count; i++)
        if (range_holds(sanitizers[i]->sanitizer, pc - sanitizers[i]->bias))
            return true;
    return false;
}
