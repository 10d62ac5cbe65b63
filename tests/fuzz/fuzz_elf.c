/* Any file may be offered as a module. Whatever it holds, a patch must write only to its code. */
#include "sites/arch/sanitizer.h"
#include "sites/assemble.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_part(const struct image *image, const struct patch_header *patch,
                       const struct patch_part *part, uint8_t *written)
{
    const struct patch_edit *edits = patch_entries(patch, part->edits);
    const uint32_t *fixups = patch_entries(patch, part->fixups);
    for (uint32_t i = 0; i < part->fixups.count; i++)
        g_assert_cmpuint(fixups[i] + 4, <=, part->code.count);
    for (uint32_t i = 0; i < part->edits.count; i++) {
        const struct patch_edit edit = edits[i];
        const uint32_t size = edit.start == edit.jump ? JUMP_SIZE : JUMP_SIZE + HOP_SIZE;
        g_assert_cmpuint(edit.trampoline, <, part->code.count);
        g_assert_cmpuint(edit.jump - edit.start - HOP_SIZE + 128, <, 256);
        for (uint32_t byte = 0; byte < size; byte++) {
            const uint32_t address =
                byte < JUMP_SIZE ? edit.jump + byte : edit.start + byte - JUMP_SIZE;
            const struct segment *segment = image_segment(image, address);
            g_assert_true(segment && segment->flags & PF_X);
            g_assert_false(written[address - image->code.start]);
            written[address - image->code.start] = true;
        }
    }
}

static void make_and_check(const struct image *image)
{
    static const struct symbol_request requests[] = {{SYMBOL_WATCH, false, "only_returns"},
                                                     {SYMBOL_REPLACE, false, "doubled"}};
    struct calls calls;
    calls_build(&calls, image, &(struct calls_order){.symbols = requests, .symbol_count = 2});
    struct scope scope;
    scope_init(&scope, image, "module", (const char *const[]){"-:sum_of", NULL});
    const struct memory_order order = {
        .scope = &scope, .calls = &calls.part, .sanitizer = sanitizer_linked_runtime(image)};
    struct memory memory;
    struct flow *whole_flow = NULL;
    memory_build(&memory, image, &order, &whole_flow);

    g_autoptr(GBytes) bytes = assemble_patch(image, &calls, &memory, order.sanitizer);
    uint8_t *written = g_malloc0(image->code.end - image->code.start);
    const struct patch_header *patch = g_bytes_get_data(bytes, NULL);
    for (size_t i = 0; g_bytes_get_size(bytes) > 0 && i < PATCH_PARTS; i++)
        check_part(image, patch, &patch->parts[i], written);

    g_free(written);
    if (whole_flow)
        flow_free(whole_flow);
    memory_clear(&memory);
    scope_clear(&scope);
    calls_clear(&calls);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    /* Segments that lie far apart are valid, and would only make the fuzzer slow. */
    if (!image_open(&image, data, size) || image.code.end - image.code.start > 1 << 24)
        return 0;
    g_free(image_identity(&image));
    image_content_hash(&image, 0);
    make_and_check(&image);
    return 0;
}
