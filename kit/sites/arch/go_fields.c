/* The layouts are those of Type, PtrType, StructType and StructField in Go's internal/abi. */
#include "go_fields.h"

#include <string.h>

enum { TYPE_KIND = 23, KIND_MASK = 31, KIND_STRUCT = 25, POINTER_TARGET = 48 };
enum { STRUCT_FIELDS = 56, STRUCT_COUNT = 64, MOST_FIELDS = 512 };
enum { FIELD_TYPE = 8, FIELD_OFFSET = 16, FIELD_BYTES = 24 };

struct field {
    uint64_t type; /* 0 if there is no such field */
    uint64_t offset;
};

static uint64_t read_count(const struct image *image, uint64_t address)
{
    uint64_t value = 0;
    const uint8_t *bytes = image_bytes(image, address, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return value;
}

static struct field find_member(const struct image *image, uint64_t type, const char *name,
                                size_t length)
{
    const uint8_t *kind = image_bytes(image, type + TYPE_KIND, 1);
    const uint64_t count =
        kind && (*kind & KIND_MASK) == KIND_STRUCT ? read_count(image, type + STRUCT_COUNT) : 0;
    uint64_t field = count ? go_read_pointer(image, type + STRUCT_FIELDS) : 0;
    for (uint64_t i = 0; i < count && count <= MOST_FIELDS; i++, field += FIELD_BYTES) {
        /* A byte of flags, the length, and the name. */
        const uint8_t *text = image_bytes(image, go_read_pointer(image, field), 2 + length);
        if (text && text[1] == length && memcmp(text + 2, name, length) == 0)
            return (struct field){go_read_pointer(image, field + FIELD_TYPE),
                                  read_count(image, field + FIELD_OFFSET)};
    }
    return (struct field){0};
}

static struct field find_field(const struct image *image, uint64_t type, const char *path)
{
    struct field found = {type, 0};
    while (*path && found.type) {
        const size_t length = strcspn(path, ".");
        const struct field member = find_member(image, found.type, path, length);
        found = (struct field){member.type, found.offset + member.offset};
        path += length + (path[length] == '.');
    }
    return found;
}

/* The struct with this field, among those whose addresses the function takes. */
static uint64_t find_type(struct flow *flow, const struct go_function *function, const char *path)
{
    struct instruction instruction;
    for (uint32_t address = function->range.start;
         address < function->range.end && flow_decode_at(flow, address, &instruction);
         address = instruction_end(&instruction))
        if (instruction.kind == KIND_ADDRESS && instruction.relative &&
            find_field(flow->image, instruction.target, path).type)
            return instruction.target;
    return 0;
}

static bool read_field(const struct image *image, uint64_t type, const char *path, uint64_t size,
                       uint32_t *offset)
{
    const struct field field = find_field(image, type, path);
    *offset = (uint32_t)field.offset;
    return field.type && read_count(image, field.type) == size &&
           field.offset + size <= read_count(image, type);
}

bool go_fields_read(struct go_program *program, struct flow *flow,
                    const struct go_function *new_goroutine, const struct go_function *new_channel)
{
    const struct image *image = flow->image;
    const uint64_t g = find_type(flow, new_goroutine, "gopc");
    const uint64_t m = go_read_pointer(image, find_field(image, g, "m").type + POINTER_TARGET);
    const uint64_t channel = find_type(flow, new_channel, "dataqsiz");
    /* Before Go 1.19, offsets were stored doubled. */
    bool is_whole = read_count(image, g) <= GO_LARGEST_G &&
                    find_field(image, g, "stack.hi").offset == sizeof(uint64_t);
#define X(name, type, path, size) is_whole &= read_field(image, type, path, size, &program->name);
    GO_FIELDS(X)
#undef X
    return is_whole;
}
