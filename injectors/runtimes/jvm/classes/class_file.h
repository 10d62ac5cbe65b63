/* Reading and writing the bytes of a Java class file (JVMS chapter 4).
 *
 * The bytes may be anything. A read past the end gives zeros and marks the reader as broken, and
 * the class is then left for the JVM to reject. Memory comes from one scratch area, which lasts
 * until the next class_open; so one class is worked on at a time. */
#ifndef JOSTLE_CLASS_FILE_H
#define JOSTLE_CLASS_FILE_H

#include "../../common/lasting.h"

#include <stdbool.h>

struct reader {
    const uint8_t *at;
    const uint8_t *end;
    bool broken;
};

/* A big-endian number of `size` bytes. */
uint32_t read_number(struct reader *reader, size_t size);
struct reader read_part(struct reader *reader, size_t size);

static inline size_t reader_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

struct writer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

void write_number(struct writer *writer, uint32_t value, size_t size);
void write_bytes(struct writer *writer, const void *bytes, size_t size);
uint32_t copy_number(struct writer *writer, struct reader *reader, size_t size);

/* Writes an attribute that holds what `content` does. */
void write_attribute(struct writer *writer, uint32_t name, const struct writer *content);

/* Zeroed. */
void *class_scratch(size_t size);

enum {
    ACCESS_PUBLIC = 0x1,
    ACCESS_PRIVATE = 0x2,
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL = 0x10,
    ACCESS_SYNCHRONIZED = 0x20,
    ACCESS_NATIVE = 0x100,
    ACCESS_SYNTHETIC = 0x1000
};

#define CLASS_MAGIC 0xcafebabeU

enum { MOST_CONSTANTS = UINT16_MAX };

/* The constant pool: the entries that were read, and those that have been added. */
struct pool {
    uint32_t read_count;
    uint32_t count;
    const uint8_t **entries;
    const char **texts; /* copies with a terminator, made when they are first asked for */
    struct writer added;
};

/* A field or a method, as an instruction names it. */
struct member {
    const char *owner;
    const char *name;
    const char *type;
};

/* Empties the scratch area, and reads a class up to the end of its pool. Returns its major version,
 * or 0 if it is no class file. */
uint32_t class_open(struct reader *reader, struct pool *pool);

/* These give "" for an index that holds something else. */
const char *pool_text(struct pool *pool, uint32_t index);
const char *pool_class(struct pool *pool, uint32_t index);
const char *pool_string(struct pool *pool, uint32_t index);
struct member pool_member(struct pool *pool, uint32_t index);

/* The method that an invokedynamic makes a lambda of, as `list::add` does of List.add.
 * `bootstraps` is the content of the class's BootstrapMethods. */
struct member pool_lambda_target(struct pool *pool, struct reader bootstraps, uint32_t call_site);

/* Passes over the attributes of a field or a method, from their count on. */
void skip_attributes(struct reader *class);

/* The content of one of the `count` attributes in `all`; empty if there is none. */
struct reader find_attribute(struct pool *pool, struct reader all, uint32_t count,
                             const char *name);

/* These return the new entry's index. The caller checks `count` against MOST_CONSTANTS. */
uint32_t pool_add_text(struct pool *pool, const char *text);
uint32_t pool_add_class(struct pool *pool, const char *name);
uint32_t pool_add_integer(struct pool *pool, uint32_t value);
uint32_t pool_add_member(struct pool *pool, bool is_field, uint32_t owner, const char *name,
                         const char *type);

#endif
