/* Tables that describe the structs of model.h, and the one piece of code that makes,
 * frees, writes and reads any struct from its table. */
#ifndef JOSTLE_FINDING_SCHEMA_H
#define JOSTLE_FINDING_SCHEMA_H

#include "model.h"

#include <jansson.h>

enum field_type {
    FIELD_TEXT,  /* char *: a string, or {"base64": ...} when it is not UTF-8 */
    FIELD_BYTES, /* GBytes *: the same */
    FIELD_WORDS, /* GStrv: an array of texts */
    FIELD_BOOL,
    FIELD_INT,
    FIELD_U32,
    FIELD_U64,       /* a number, or a decimal string when a double could not hold it */
    FIELD_HEX,       /* uint64_t: a string such as "0x1f" */
    FIELD_REAL,      /* double */
    FIELD_NAME,      /* a 32-bit enum, by name */
    FIELD_INDEX,     /* uint32_t into one of the finding's lists; left out for INDEX_NONE */
    FIELD_ADDRESSES, /* GArray * of uint64_t: one string of rising hexadecimal numbers */
    FIELD_STRUCT,
    FIELD_BORROWED, /* a pointer to a struct that someone else makes and frees */
    FIELD_LIST      /* GArray * */
};

/* A table ends with a NULL key. */
struct field {
    const char *key;
    size_t offset;
    enum field_type type;
    bool required;
    bool lenient;                  /* FIELD_NAME: an unknown name is read as 0 */
    const char *(*name)(uint32_t); /* FIELD_NAME: gives NULL past the last */
    size_t list;                   /* FIELD_INDEX: the list's offset in struct finding */
    const struct field *members;   /* FIELD_STRUCT, FIELD_BORROWED */
    const struct field *element;   /* FIELD_LIST */
    size_t size;                   /* of an element */
    bool (*absent)(const void *);  /* FIELD_STRUCT: whether to leave it out; may be NULL */
};

extern const struct field finding_fields[], finding_target_fields[], finding_module_fields[],
    finding_variable_fields[], finding_frame_fields[], finding_location_fields[],
    finding_line_fields[], finding_source_fields[], finding_intervention_fields[],
    finding_process_fields[], finding_thread_fields[], finding_object_fields[],
    finding_sentence_fields[], finding_trace_fields[], finding_moment_fields[];

/* The names that files use; NULL past the last. */
const char *finding_aspect_name(uint32_t aspect);
const char *finding_operation_name(uint32_t operation);

/* `data` starts zeroed. */
void schema_init(void *data, const struct field *fields);
void schema_clear(void *data, const struct field *fields);
void *schema_append(GArray *list, const struct field *fields);

json_t *schema_write(const void *data, const struct field *fields);

/* Reads over an initialised struct: a missing key keeps its value, and an unknown key is ignored.
 * The error names the key at fault, as part of a sentence. */
bool schema_read(void *data, const struct field *fields, json_t *json, GError **error);

/* Whether every index in the finding is in range. */
bool schema_check_indexes(const struct finding *finding, GError **error);

/* A new target with the same settings, and an empty environment. */
struct target *schema_copy_target(const struct target *target);

#endif
