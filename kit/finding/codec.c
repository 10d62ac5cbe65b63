/* Makes, frees, writes and reads the structs that schema.c describes. */
#include "base/message.h"
#include "schema.h"

#include <inttypes.h>

/* The largest integer that every JSON tool keeps exact. */
#define LARGEST_EXACT ((UINT64_C(1) << 53) - 1)

#define EACH_FIELD(field, fields) for (const struct field *field = (fields); field->key; field++)

static void *member(const void *data, const struct field *field)
{
    return (char *)data + field->offset;
}

static void *element_at(const GArray *list, const struct field *field, guint index)
{
    return list->data + index * field->element->size;
}

static void init_value(void *value, const struct field *field)
{
    if (field->type == FIELD_INDEX)
        *(uint32_t *)value = INDEX_NONE;
    else if (field->type == FIELD_ADDRESSES)
        *(GArray **)value = g_array_new(false, true, sizeof(uint64_t));
    else if (field->type == FIELD_LIST)
        *(GArray **)value = g_array_new(false, true, (guint)field->element->size);
    else if (field->type == FIELD_STRUCT)
        schema_init(value, field->members);
}

void schema_init(void *data, const struct field *fields)
{
    EACH_FIELD (field, fields)
        init_value(member(data, field), field);
}

static void *grow(GArray *list)
{
    const guint size = g_array_get_element_size(list);
    g_array_set_size(list, list->len + 1);
    return memset(list->data + (size_t)(list->len - 1) * size, 0, size);
}

void *schema_append(GArray *list, const struct field *fields)
{
    void *item = grow(list);
    schema_init(item, fields);
    return item;
}

static void clear_value(void *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_TEXT:
        g_free(*(char **)value);
        break;
    case FIELD_BYTES:
        g_bytes_unref(*(GBytes **)value);
        break;
    case FIELD_WORDS:
        g_strfreev(*(GStrv *)value);
        break;
    case FIELD_STRUCT:
        schema_clear(value, field->members);
        break;
    case FIELD_LIST:
        for (guint i = 0; i < (*(GArray **)value)->len; i++)
            clear_value(element_at(*(GArray **)value, field, i), field->element);
        G_GNUC_FALLTHROUGH;
    case FIELD_ADDRESSES:
        g_array_unref(*(GArray **)value);
        break;
    default:
        break;
    }
}

void schema_clear(void *data, const struct field *fields)
{
    EACH_FIELD (field, fields)
        clear_value(member(data, field), field);
}

static json_t *write_bytes(const char *data, size_t size)
{
    if (size == 0)
        return json_string("");
    if (g_utf8_validate_len(data, size, NULL))
        return json_stringn_nocheck(data, size);
    g_autofree char *encoded = g_base64_encode((const guchar *)data, size);
    return json_pack("{ss}", "base64", encoded);
}

static json_t *write_words(char *const *words)
{
    json_t *array = json_array();
    for (; *words; words++)
        json_array_append_new(array, write_bytes(*words, strlen(*words)));
    return array;
}

static json_t *write_addresses(const GArray *addresses)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < addresses->len; i++) {
        char number[24];
        snprintf(number, sizeof number, i ? " %" PRIx64 : "%" PRIx64,
                 g_array_index(addresses, uint64_t, i));
        g_string_append(text, number);
    }
    return json_stringn_nocheck(text->str, text->len);
}

static json_t *write_value(const void *value, const struct field *field);

static json_t *write_list(const GArray *list, const struct field *field)
{
    json_t *array = json_array();
    for (guint i = 0; i < list->len; i++)
        json_array_append_new(array, write_value(element_at(list, field, i), field->element));
    return array;
}

/* NULL for a value that is left out. */
static json_t *write_value(const void *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_TEXT: {
        const char *text = *(char *const *)value;
        return text ? write_bytes(text, strlen(text)) : NULL;
    }
    case FIELD_BYTES: {
        GBytes *bytes = *(GBytes *const *)value;
        return bytes ? write_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    }
    case FIELD_WORDS:
        return *(const GStrv *)value ? write_words(*(const GStrv *)value) : NULL;
    case FIELD_BOOL:
        return *(const bool *)value ? json_true() : NULL;
    case FIELD_INT:
        return json_integer(*(const int *)value);
    case FIELD_INDEX:
        return *(const uint32_t *)value == INDEX_NONE ? NULL
                                                      : json_integer(*(const uint32_t *)value);
    case FIELD_U32:
        return json_integer(*(const uint32_t *)value);
    case FIELD_U64: {
        const uint64_t number = *(const uint64_t *)value;
        return number > LARGEST_EXACT ? json_sprintf("%" PRIu64, number)
                                      : json_integer((json_int_t)number);
    }
    case FIELD_HEX:
        return json_sprintf("0x%" PRIx64, *(const uint64_t *)value);
    case FIELD_REAL:
        return json_real(*(const double *)value);
    case FIELD_NAME:
        return json_string(field->name(*(const uint32_t *)value));
    case FIELD_ADDRESSES:
        return (*(GArray *const *)value)->len ? write_addresses(*(GArray *const *)value) : NULL;
    case FIELD_STRUCT:
        return field->absent && field->absent(value) ? NULL : schema_write(value, field->members);
    case FIELD_BORROWED:
        return schema_write(*(void *const *)value, field->members);
    case FIELD_LIST: {
        const GArray *list = *(GArray *const *)value;
        return list->len || field->required ? write_list(list, field) : NULL;
    }
    }
    return NULL;
}

json_t *schema_write(const void *data, const struct field *fields)
{
    json_t *object = json_object();
    EACH_FIELD (field, fields) {
        json_t *value = write_value(member(data, field), field);
        if (value)
            json_object_set_new_nocheck(object, field->key, value);
    }
    return object;
}

/* A new buffer with a terminator after its `*size` bytes, or NULL. */
static char *read_bytes(json_t *json, size_t *size)
{
    if (json_is_string(json)) {
        *size = json_string_length(json);
        return g_memdup2(json_string_value(json), *size + 1);
    }
    const char *encoded = json_string_value(json_object_get(json, "base64"));
    if (!encoded)
        return NULL;
    char *bytes = g_realloc(g_base64_decode(encoded, size), strlen(encoded) + 1);
    bytes[*size] = '\0';
    return bytes;
}

static bool read_text(char **text, json_t *json)
{
    size_t size = 0;
    g_free(*text);
    *text = read_bytes(json, &size);
    return *text && strlen(*text) == size;
}

static bool read_words(GStrv *words, json_t *json)
{
    g_strfreev(*words);
    *words = g_new0(char *, json_array_size(json) + 1);
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!read_text(&(*words)[i], json_array_get(json, i)))
            return false;
    return json_is_array(json);
}

static bool read_number(uint64_t *number, json_t *json, uint64_t largest)
{
    const char *text = json_string_value(json);
    if (text) {
        const bool hexadecimal = g_str_has_prefix(text, "0x");
        return g_ascii_string_to_unsigned(text + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, 0,
                                          largest, number, NULL);
    }
    const double real = json_number_value(json);
    if (!json_is_number(json) || real < 0 || real > (double)MIN(largest, LARGEST_EXACT))
        return false;
    *number = (uint64_t)real;
    return (double)*number == real;
}

static bool read_small_number(uint32_t *value, json_t *json, uint32_t largest)
{
    uint64_t number = 0;
    const bool valid = read_number(&number, json, largest);
    *value = (uint32_t)number;
    return valid;
}

static bool read_name(uint32_t *value, const struct field *field, json_t *json)
{
    const char *text = json_string_value(json);
    for (*value = 0; text && field->name(*value); ++*value)
        if (g_str_equal(field->name(*value), text))
            return true;
    *value = 0;
    return text && field->lenient;
}

static bool read_addresses(GArray *addresses, json_t *json)
{
    const char *text = json_string_value(json);
    while (text && *text) {
        char *end;
        const uint64_t address = g_ascii_strtoull(text, &end, 16);
        if (end == text || address != site_address(address))
            return false;
        g_array_append_val(addresses, address);
        text = end;
    }
    return text;
}

static bool read_value(void *value, const struct field *field, json_t *json, GError **error);

static bool read_list(GArray *list, const struct field *field, json_t *json, GError **error)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        void *item = grow(list);
        init_value(item, field->element);
        if (!read_value(item, field->element, json_array_get(json, i), error))
            return false;
    }
    return json_is_array(json);
}

/* Sets `error` only for a fault in a member, which can be named better. */
static bool read_value(void *value, const struct field *field, json_t *json, GError **error)
{
    switch (field->type) {
    case FIELD_TEXT:
        return read_text(value, json);
    case FIELD_BYTES: {
        size_t size = 0;
        char *bytes = read_bytes(json, &size);
        *(GBytes **)value = bytes ? g_bytes_new_take(bytes, size) : NULL;
        return bytes;
    }
    case FIELD_WORDS:
        return read_words(value, json);
    case FIELD_BOOL:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json);
    case FIELD_INT:
        *(int *)value = (int)json_integer_value(json);
        return json_is_integer(json) && *(int *)value == json_integer_value(json);
    case FIELD_U32:
        return read_small_number(value, json, UINT32_MAX);
    case FIELD_INDEX:
        return read_small_number(value, json, INDEX_NONE - 1);
    case FIELD_U64:
    case FIELD_HEX:
        return read_number(value, json, UINT64_MAX);
    case FIELD_REAL:
        *(double *)value = json_number_value(json);
        return json_is_number(json);
    case FIELD_NAME:
        return read_name(value, field, json);
    case FIELD_ADDRESSES:
        return read_addresses(*(GArray **)value, json);
    case FIELD_STRUCT:
        return json_is_object(json) && schema_read(value, field->members, json, error);
    case FIELD_BORROWED:
        return json_is_object(json) && schema_read(*(void **)value, field->members, json, error);
    case FIELD_LIST:
        return read_list(*(GArray **)value, field, json, error);
    }
    return false;
}

bool schema_read(void *data, const struct field *fields, json_t *json, GError **error)
{
    EACH_FIELD (field, fields) {
        json_t *value = json_object_get(json, field->key);
        GError *inner = NULL;
        if (!value || json_is_null(value)) {
            if (field->required)
                return fail(error, "\"%s\" is missing", field->key);
        } else if (!read_value(member(data, field), field, value, &inner)) {
            if (!inner)
                return fail(error, "\"%s\" has a value that it cannot have", field->key);
            g_propagate_prefixed_error(error, inner, "in \"%s\", ", field->key);
            return false;
        }
    }
    return true;
}

/* The key of the first index in `value` that is out of range, or NULL. */
static const char *stray_index(const struct finding *finding, const void *value,
                               const struct field *field, const char *key)
{
    const char *stray = NULL;
    if (field->type == FIELD_INDEX) {
        const GArray *list = *(GArray *const *)((const char *)finding + field->list);
        const uint32_t index = *(const uint32_t *)value;
        stray = index == INDEX_NONE || index < list->len ? NULL : key;
    } else if (field->type == FIELD_STRUCT) {
        for (const struct field *inner = field->members; inner->key && !stray; inner++)
            stray = stray_index(finding, member(value, inner), inner, inner->key);
    } else if (field->type == FIELD_LIST) {
        const GArray *list = *(GArray *const *)value;
        for (guint i = 0; i < list->len && !stray; i++)
            stray = stray_index(finding, element_at(list, field, i), field->element, key);
    }
    return stray;
}

bool schema_check_indexes(const struct finding *finding, GError **error)
{
    const struct field whole = {.type = FIELD_STRUCT, .members = finding_fields};
    const char *stray = stray_index(finding, finding, &whole, NULL);
    return !stray || fail(error, "a \"%s\" refers to an entry that is not there", stray);
}

struct target *schema_copy_target(const struct target *target)
{
    struct target *copy = target_new();
    json_auto_t *json = schema_write(target, finding_target_fields);
    schema_read(copy, finding_target_fields, json, NULL);
    g_strfreev(copy->environment);
    copy->environment = g_new0(char *, 1);
    return copy;
}
