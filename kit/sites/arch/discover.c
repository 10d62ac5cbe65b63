#include "discover.h"

#include <string.h>

/* A static glibc has tables for all but its start files and stubs, which take less than this in
 * gaps that are too long to be padding. */
enum { START_FILES_BYTES = 4096, LONGEST_PADDING = 64 };

/* What is known of an address. */
enum { IS_CALLED = 1, IS_POINTED_AT = 2 };

struct survey {
    struct flow *flow;
    uint8_t *facts; /* for each byte of the image's code */
    GArray *gaps;   /* struct address_range: code that no known function holds */
    GArray *jumps;  /* struct instruction: the direct ones */
    GArray *found;  /* struct address_range */
};

static void note(struct survey *survey, uint64_t address, uint8_t fact)
{
    const struct address_range code = survey->flow->image->code;
    if (range_holds(code, address))
        survey->facts[address - code.start] |= fact;
}

static uint8_t facts_at(const struct survey *survey, uint32_t address)
{
    return survey->facts[address - survey->flow->image->code.start];
}

static void add_gaps(struct survey *survey, struct address_range code)
{
    const struct function_index *index = &survey->flow->functions;
    for (uint32_t address = code.start; address < code.end;) {
        struct function function = {.range = {address, address}};
        if (functions_find(index, address, &function) && address < function.range.end) {
            address = function.range.end;
            continue;
        }
        function.range.start = address;
        const bool has_next = functions_next(index, &function);
        const struct address_range gap = {address, has_next ? MIN(function.range.start, code.end)
                                                            : code.end};
        g_array_append_val(survey->gaps, gap);
        address = gap.end;
    }
}

static void find_gaps(struct survey *survey)
{
    const struct image *image = survey->flow->image;
    for (size_t i = 0; i < image->section_count; i++) {
        const Elf64_Shdr *section = &image->sections[i];
        if (section->sh_flags & SHF_EXECINSTR && range_holds(image->code, section->sh_addr) &&
            section->sh_size <= image->code.end - section->sh_addr)
            add_gaps(survey,
                     (struct address_range){(uint32_t)section->sh_addr,
                                            (uint32_t)(section->sh_addr + section->sh_size)});
    }
    for (size_t i = 0; image->section_count == 0 && i < image->segment_count; i++)
        if (image->segments[i].flags & PF_X)
            add_gaps(survey, image->segments[i].range);
}

static bool has_code_to_find(const struct survey *survey)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < survey->gaps->len; i++) {
        const struct address_range gap = g_array_index(survey->gaps, struct address_range, i);
        bytes += gap.end - gap.start > LONGEST_PADDING ? gap.end - gap.start : 0;
    }
    return bytes > START_FILES_BYTES || !image_section(survey->flow->image, ".note.ABI-tag").end;
}

static void note_targets(struct survey *survey, struct address_range range)
{
    struct instruction instruction;
    for (uint32_t address = range.start; address < range.end;) {
        if (!flow_decode_at(survey->flow, address, &instruction)) {
            address++;
            continue;
        }
        if (instruction.kind == KIND_CALL)
            note(survey, instruction.target, IS_CALLED);
        else if (!is_direct_jump(&instruction))
            note(survey, instruction.target, IS_POINTED_AT);
        else if (range_holds(survey->flow->image->code, instruction.target))
            g_array_append_val(survey->jumps, instruction);
        address += instruction.length;
    }
}

/* A jump past the start of a function has left its own. */
static void note_tail_calls(struct survey *survey)
{
    for (guint i = 0; i < survey->jumps->len; i++) {
        const struct instruction *jump = &g_array_index(survey->jumps, struct instruction, i);
        uint32_t at = MIN(jump->address, jump->target) + 1;
        while (at <= MAX(jump->address, jump->target) && !(facts_at(survey, at) & IS_CALLED))
            at++;
        if (at <= MAX(jump->address, jump->target))
            note(survey, jump->target, IS_POINTED_AT);
    }
}

static void note_pointers(struct survey *survey, struct address_range range)
{
    const uint8_t *bytes = image_bytes(survey->flow->image, range.start, range.end - range.start);
    uint64_t word;
    for (uint64_t at = (range.start + 7UL) & ~7UL; bytes && at + sizeof word <= range.end;
         at += sizeof word) {
        memcpy(&word, bytes + (at - range.start), sizeof word);
        note(survey, word, IS_POINTED_AT);
    }
}

static void note_all(struct survey *survey)
{
    const struct image *image = survey->flow->image;
    note(survey, image->entry, IS_CALLED);
    for (size_t t = 0; t < SYMBOL_TABLES; t++)
        for (size_t i = 0; i < image->tables[t].count; i++)
            if (symbol_is_function(&image->tables[t], i))
                note(survey, image->tables[t].symbols[i].st_value, IS_CALLED);
    for (struct function function = {0}; functions_next(&survey->flow->functions, &function);)
        note_targets(survey, function.range);
    for (guint i = 0; i < survey->gaps->len; i++)
        note_targets(survey, g_array_index(survey->gaps, struct address_range, i));
    note_tail_calls(survey);
    note_pointers(survey, image_section(image, ".rela.dyn"));
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].flags & PF_W)
            note_pointers(survey, image->segments[i].range);
}

/* Hand-written modules keep tables among their functions, and a patch must never change those.
 * Data soon fails to decode, leads out of the code, or has zeros where an opcode should be. */
static bool decode_plausibly(struct survey *survey, uint32_t address, uint32_t end,
                             struct instruction *instruction)
{
    const uint8_t *bytes = flow_decode_at(survey->flow, address, instruction);
    return bytes && instruction_end(instruction) <= end && (bytes[0] != 0 || bytes[1] != 0) &&
           (!is_direct_jump(instruction) ||
            range_holds(survey->flow->image->code, instruction->target) || !instruction->target);
}

static void add_found(struct survey *survey, struct address_range *piece)
{
    if (piece->end > piece->start)
        g_array_append_vals(survey->found, piece, 1);
    *piece = (struct address_range){0};
}

/* Nothing is called but perhaps the start of the range. If any of it is not code, only what runs on
 * from such a start is taken. */
static void split_range(struct survey *survey, struct address_range range)
{
    const guint known = survey->found->len;
    struct address_range piece = {0};
    uint32_t reach = range.start, sure_end = 0;
    struct instruction instruction;
    bool may_have_ended = true;
    uint32_t address = range.start;
    for (; address < range.end && decode_plausibly(survey, address, range.end, &instruction);
         address += instruction.length) {
        if (may_have_ended && instruction.kind == KIND_PADDING && !facts_at(survey, address))
            continue;
        if (may_have_ended && facts_at(survey, address))
            add_found(survey, &piece);
        piece = (struct address_range){piece.end ? piece.start : address,
                                       instruction_end(&instruction)};
        may_have_ended = !falls_through(&instruction) || is_call(&instruction);
        if (is_direct_jump(&instruction) && instruction.target < range.end)
            reach = MAX(reach, instruction.target);
        if (!sure_end && !falls_through(&instruction) && reach < piece.end)
            sure_end = piece.end;
    }
    add_found(survey, &piece);
    const uint8_t *rest = image_bytes(survey->flow->image, address, range.end - address);
    while (rest && address < range.end && *rest == 0) /* some linkers pad with zeros */
        address++, rest++;
    if (address == range.end)
        return;
    g_array_set_size(survey->found, known);
    if (facts_at(survey, range.start) & IS_CALLED && sure_end)
        add_found(survey, &(struct address_range){range.start, sure_end});
}

static void split_gap(struct survey *survey, struct address_range gap)
{
    for (uint32_t start = gap.start, end; start < gap.end; start = end) {
        for (end = start + 1; end < gap.end && !(facts_at(survey, end) & IS_CALLED);)
            end++;
        split_range(survey, (struct address_range){start, end});
    }
}

bool discover_functions(struct flow *flow)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(struct address_range));
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct address_range));
    g_autoptr(GArray) jumps = g_array_new(FALSE, FALSE, sizeof(struct instruction));
    struct survey survey = {.flow = flow, .gaps = gaps, .jumps = jumps, .found = found};
    find_gaps(&survey);
    if (!has_code_to_find(&survey))
        return false;
    survey.facts = g_malloc0(flow->image->code.end - flow->image->code.start);
    note_all(&survey);
    for (guint i = 0; i < gaps->len; i++)
        split_gap(&survey, g_array_index(gaps, struct address_range, i));
    g_free(survey.facts);
    functions_add(&flow->functions, found);
    return found->len > 0;
}
