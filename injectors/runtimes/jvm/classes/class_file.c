#include "class_file.h"

#include <string.h>

enum constant_tag {
    TAG_TEXT = 1,
    TAG_INTEGER = 3,
    TAG_LONG = 5,
    TAG_DOUBLE = 6,
    TAG_CLASS = 7,
    TAG_STRING = 8,
    TAG_FIELD = 9,
    TAG_METHOD = 10,
    TAG_INTERFACE_METHOD = 11,
    TAG_NAME_AND_TYPE = 12,
    TAG_METHOD_HANDLE = 15,
    TAG_CALL_SITE = 18
};

enum { FIRST_CAPACITY = 64 };

static struct area scratch;

void *class_scratch(size_t size)
{
    return memset(area_take(&scratch, size), 0, size);
}

struct reader read_part(struct reader *reader, size_t size)
{
    if (size > reader_left(reader)) {
        reader->broken = true;
        size = reader_left(reader);
    }
    reader->at += size;
    return (struct reader){reader->at - size, reader->at, reader->broken};
}

uint32_t read_number(struct reader *reader, size_t size)
{
    uint32_t value = 0;
    for (struct reader part = read_part(reader, size); !part.broken && part.at < part.end;)
        value = value << 8 | *part.at++;
    return value;
}

void write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (writer->size + size > writer->capacity) {
        writer->capacity = 2 * (writer->size + size) + FIRST_CAPACITY;
        uint8_t *larger = area_take(&scratch, writer->capacity);
        writer->bytes = writer->size ? memcpy(larger, writer->bytes, writer->size) : larger;
    }
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

void write_number(struct writer *writer, uint32_t value, size_t size)
{
    const uint32_t big_endian = __builtin_bswap32(value);
    write_bytes(writer, (const uint8_t *)&big_endian + sizeof value - size, size);
}

uint32_t copy_number(struct writer *writer, struct reader *reader, size_t size)
{
    const uint32_t value = read_number(reader, size);
    write_number(writer, value, size);
    return value;
}

void write_attribute(struct writer *writer, uint32_t name, const struct writer *content)
{
    write_number(writer, name, 2);
    write_number(writer, (uint32_t)content->size, 4);
    write_bytes(writer, content->bytes, content->size);
}

uint32_t class_open(struct reader *reader, struct pool *pool)
{
    static const uint8_t sizes[] = {
        [3] = 4,  [4] = 4,  [5] = 8,  [6] = 8,  [7] = 2,  [8] = 2,  [9] = 4,  [10] = 4,
        [11] = 4, [12] = 4, [15] = 3, [16] = 2, [17] = 4, [18] = 4, [19] = 2, [20] = 2};
    scratch.used = 0;
    *pool = (struct pool){.count = 1};
    if (read_number(reader, 4) != CLASS_MAGIC)
        return 0;
    const uint32_t version = read_number(reader, 4) & UINT16_MAX;
    pool->count = pool->read_count = read_number(reader, 2);
    pool->entries = class_scratch(pool->count * sizeof *pool->entries);
    pool->texts = class_scratch(pool->count * sizeof *pool->texts);
    for (uint32_t index = 1; index < pool->count && !reader->broken; index++) {
        pool->entries[index] = reader->at;
        const uint32_t tag = read_number(reader, 1);
        if (tag != TAG_TEXT && (tag >= sizeof sizes || !sizes[tag]))
            return 0;
        read_part(reader, tag == TAG_TEXT ? read_number(reader, 2) : sizes[tag]);
        index += tag == TAG_LONG || tag == TAG_DOUBLE;
    }
    return reader->broken ? 0 : version;
}

static uint32_t tag_of(const struct pool *pool, uint32_t index)
{
    return index < pool->read_count && pool->entries[index] ? pool->entries[index][0] : 0;
}

/* The `nth` two-byte number, from 0, of an entry that has the tag; 0 if it has another. */
static uint32_t part_of(const struct pool *pool, uint32_t index, uint32_t tag, size_t nth)
{
    if (tag_of(pool, index) != tag)
        return 0;
    const uint8_t *bytes = pool->entries[index] + 1 + 2 * nth;
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

const char *pool_text(struct pool *pool, uint32_t index)
{
    const size_t length = part_of(pool, index, TAG_TEXT, 0);
    if (length == 0)
        return "";
    if (!pool->texts[index])
        pool->texts[index] = memcpy(class_scratch(length + 1), pool->entries[index] + 3, length);
    return pool->texts[index];
}

const char *pool_class(struct pool *pool, uint32_t index)
{
    return pool_text(pool, part_of(pool, index, TAG_CLASS, 0));
}

const char *pool_string(struct pool *pool, uint32_t index)
{
    return pool_text(pool, part_of(pool, index, TAG_STRING, 0));
}

struct member pool_member(struct pool *pool, uint32_t index)
{
    const uint32_t tag = tag_of(pool, index);
    const bool has_owner = tag >= TAG_FIELD && tag <= TAG_INTERFACE_METHOD;
    const uint32_t both = has_owner || tag == TAG_CALL_SITE ? part_of(pool, index, tag, 1) : 0;
    return (struct member){has_owner ? pool_class(pool, part_of(pool, index, tag, 0)) : "",
                           pool_text(pool, part_of(pool, both, TAG_NAME_AND_TYPE, 0)),
                           pool_text(pool, part_of(pool, both, TAG_NAME_AND_TYPE, 1))};
}

struct member pool_lambda_target(struct pool *pool, struct reader bootstraps, uint32_t call_site)
{
    struct reader arguments = {0};
    read_number(&bootstraps, 2);
    for (uint32_t left = part_of(pool, call_site, TAG_CALL_SITE, 0) + 1; left > 0; left--) {
        read_number(&bootstraps, 2);
        arguments = read_part(&bootstraps, (size_t)read_number(&bootstraps, 2) * 2);
    }
    /* LambdaMetafactory takes the interface's type, and then the method. */
    const uint32_t handle = read_number(&arguments, 4) & UINT16_MAX;
    const uint8_t *entry = tag_of(pool, handle) == TAG_METHOD_HANDLE ? pool->entries[handle] : NULL;
    return pool_member(pool, entry ? (uint32_t)entry[2] << 8 | entry[3] : 0);
}

void skip_attributes(struct reader *class)
{
    for (uint32_t left = read_number(class, 2); left > 0; left--) {
        read_number(class, 2);
        read_part(class, read_number(class, 4));
    }
}

struct reader find_attribute(struct pool *pool, struct reader all, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count && !all.broken; i++) {
        const char *found = pool_text(pool, read_number(&all, 2));
        const struct reader content = read_part(&all, read_number(&all, 4));
        if (strcmp(found, name) == 0)
            return content;
    }
    return (struct reader){all.at, all.at, false};
}

static uint32_t add(struct pool *pool, enum constant_tag tag, uint32_t value, size_t size)
{
    write_number(&pool->added, tag, 1);
    write_number(&pool->added, value, size);
    return pool->count++;
}

uint32_t pool_add_text(struct pool *pool, const char *text)
{
    const uint32_t index = add(pool, TAG_TEXT, (uint32_t)strlen(text), 2);
    write_bytes(&pool->added, text, strlen(text));
    return index;
}

uint32_t pool_add_class(struct pool *pool, const char *name)
{
    return add(pool, TAG_CLASS, pool_add_text(pool, name), 2);
}

uint32_t pool_add_integer(struct pool *pool, uint32_t value)
{
    return add(pool, TAG_INTEGER, value, 4);
}

uint32_t pool_add_member(struct pool *pool, bool is_field, uint32_t owner, const char *name,
                         const char *type)
{
    const uint32_t name_index = pool_add_text(pool, name);
    const uint32_t both =
        add(pool, TAG_NAME_AND_TYPE, name_index << 16 | pool_add_text(pool, type), 4);
    return add(pool, is_field ? TAG_FIELD : TAG_METHOD, owner << 16 | both, 4);
}
