#include "assemble.h"

#include <sys/mman.h>

static struct patch_table append_table(struct buffer *patch, const struct buffer *table,
                                       size_t entry_size)
{
    static const uint8_t zeros[4];
    const struct patch_table result = {(uint32_t)patch->size, (uint32_t)(table->size / entry_size)};
    if (table->size > 0)
        buffer_append(patch, table->bytes, table->size);
    buffer_append(patch, zeros, -patch->size % sizeof zeros);
    return result;
}

/* The same, but the patch moves into the table's memory and leaves the table empty. Trampolines can
 * take a hundred megabytes, and new pages for a copy would cost a tenth of the time to make them.
 */
static struct patch_table move_table(struct buffer *patch, struct buffer *table)
{
    static const uint8_t zeros[4];
    const struct patch_table result = {(uint32_t)patch->size, (uint32_t)table->size};
    buffer_grow(table, patch->size);
    memmove(table->bytes + patch->size, table->bytes, table->size);
    memcpy(table->bytes, patch->bytes, patch->size);
    table->size += patch->size;
    g_free(patch->bytes);
    *patch = *table;
    *table = (struct buffer){0};
    buffer_append(patch, zeros, -patch->size % sizeof zeros);
    return result;
}

/* `address` is where the code should lie, or 0 for anywhere. `code` is the part's own if that may
 * be taken, and otherwise NULL. */
static struct patch_part append_part(struct buffer *patch, const struct part *part,
                                     struct buffer *code, int32_t address)
{
    static const uint8_t zeros[PATCH_PAGE];
    struct patch_part result = {.countdowns = part->countdowns, .address = address};
    result.edits = append_table(patch, &part->edits, sizeof(struct patch_edit));
    result.fixups = append_table(patch, &part->fixups, sizeof(uint32_t));
    buffer_append(patch, zeros, address ? -patch->size % sizeof zeros : 0);
    result.code = code ? move_table(patch, code) : append_table(patch, &part->code, 1);
    result.marks = append_table(patch, &part->marks, sizeof(struct patch_mark));
    result.steps = append_table(patch, &part->steps, sizeof(struct patch_step));
    const uint32_t *fixups = (const uint32_t *)(void *)part->fixups.bytes;
    for (size_t i = 0; address && i < result.fixups.count; i++)
        patch_adjust(patch->bytes + result.code.offset + fixups[i], (uint32_t)-address);
    return result;
}

/* Somewhere that is likely to be free: far above an executable that cannot move, and otherwise
 * below the module, at a distance that differs between neighbours. */
static int32_t likely_room(const struct image *image, const struct part *part)
{
    enum { STEP = 128 << 20, STEPS = 12 };
    if (part->code.size < MAPPED_CODE)
        return 0;
    return image->is_fixed ? STEP * STEPS : -STEP * (int32_t)(3 + part->countdowns % STEPS);
}

GBytes *assemble_reference(const char *path)
{
    const struct patch_header header = {.file = {sizeof header, (uint32_t)strlen(path) + 1}};
    struct buffer patch = {0};
    buffer_append(&patch, &header, sizeof header);
    buffer_append(&patch, path, header.file.count);
    return g_bytes_new_take(patch.bytes, patch.size);
}

static struct patch_table append_segments(struct buffer *patch, const struct image *image)
{
    struct patch_table result = {(uint32_t)patch->size, 0};
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct segment *segment = &image->segments[i];
        const struct patch_segment entry = {
            segment->range, PROT_READ | PROT_EXEC | (segment->flags & PF_W ? PROT_WRITE : 0)};
        if (segment->flags & PF_X) {
            buffer_append(patch, &entry, sizeof entry);
            result.count++;
        }
    }
    return result;
}

GBytes *assemble_patch(const struct image *image, const struct calls *calls, struct memory *memory,
                       struct address_range sanitizer)
{
    if (calls->part.edits.size == 0 && calls->symbols.size == 0 && sanitizer.end == 0 &&
        calls->layout[LAYOUT_GO_PROGRAM].size == 0 &&
        (!memory || memory->sites.size + memory->dropped == 0))
        return g_bytes_new(NULL, 0);
    struct buffer patch = {0};
    struct patch_header header = {
        .extent = image->extent, .sanitizer = sanitizer, .dropped = calls->missed};
    buffer_append(&patch, &header, sizeof header);
    header.segments = append_segments(&patch, image);
    header.symbols = append_table(&patch, &calls->symbols, sizeof(struct patch_symbol));
    for (size_t i = 0; i < LAYOUT_TABLES; i++)
        header.layout[i] = append_table(&patch, &calls->layout[i], 1);
    header.parts[PATCH_CALLS] = append_part(&patch, &calls->part, NULL, 0);
    if (memory) {
        header.parts[PATCH_MEMORY] = append_part(&patch, &memory->part, &memory->part.code,
                                                 likely_room(image, &memory->part));
        header.sites = append_table(&patch, &memory->sites, sizeof(struct patch_site));
        header.dropped += memory->dropped;
    }
    memcpy(patch.bytes, &header, sizeof header);
    return g_bytes_new_take(patch.bytes, patch.size);
}
