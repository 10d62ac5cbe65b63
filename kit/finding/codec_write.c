/* Writes the structs that schema.c describes as JSON, a member to a line. A finding can have a
 * hundred thousand values, and a tree of them took longer to make than the search did. */
#include "codec.h"

static void append_number(GString *out, uint64_t number, unsigned base)
{
    char digits[20], *start = digits + sizeof digits;
    do
        *--start = "0123456789abcdef"[number % base];
    while (number /= base);
    g_string_append_len(out, start, digits + sizeof digits - start);
}

static void write_string(GString *out, const char *text, size_t size)
{
    static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    g_string_append_c(out, '"');
    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        const unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        g_string_append_len(out, text + copied, (gssize)(i - copied));
        copied = i + 1;
        const char *known = memchr(plain, byte, sizeof plain - 1);
        if (known)
            g_string_append_c(g_string_append_c(out, '\\'), escaped[known - plain]);
        else
            g_string_append_printf(out, "\\u%04X", byte);
    }
    g_string_append_len(out, text + copied, (gssize)(size - copied));
    g_string_append_c(out, '"');
}

static void write_bytes(GString *out, const char *data, size_t size)
{
    if (size == 0 || g_utf8_validate_len(data, size, NULL)) {
        write_string(out, size ? data : "", size);
        return;
    }
    g_autofree char *encoded = g_base64_encode((const guchar *)data, size);
    g_string_append_printf(out, "{\"base64\": \"%s\"}", encoded);
}

static void start_line(GString *out, unsigned depth)
{
    g_string_append_c(out, '\n');
    while (depth-- > 0)
        g_string_append_c(out, ' ');
}

static bool has_just_opened(const GString *out)
{
    return out->str[out->len - 1] == '{' || out->str[out->len - 1] == '[';
}

static void start_item(GString *out, unsigned depth)
{
    if (!has_just_opened(out))
        g_string_append_c(out, ',');
    start_line(out, depth);
}

static void close_items(GString *out, char bracket, unsigned depth)
{
    if (!has_just_opened(out))
        start_line(out, depth);
    g_string_append_c(out, bracket);
}

static bool is_left_out(const void *value, const struct field *field)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_BYTES:
    case FIELD_WORDS:
        return !*(void *const *)value;
    case FIELD_BOOL:
        return !*(const bool *)value;
    case FIELD_INDEX:
        return *(const uint32_t *)value == INDEX_NONE;
    case FIELD_REAL:
        return !__builtin_isfinite(*(const double *)value);
    case FIELD_NAME:
        return !field->name(*(const uint32_t *)value);
    case FIELD_STRUCT:
        return field->absent && field->absent(value);
    case FIELD_ADDRESSES:
    case FIELD_LIST:
        return !(*(GArray *const *)value)->len && !(field->type == FIELD_LIST && field->required);
    default:
        return false;
    }
}

static void write_value(GString *out, const void *value, const struct field *field, unsigned depth);

/* The object has been opened. */
static void write_members(GString *out, const void *data, const struct field *fields,
                          unsigned depth)
{
    EACH_FIELD (field, fields) {
        if (is_left_out(member(data, field), field))
            continue;
        start_item(out, depth + 1);
        g_string_append(g_string_append(g_string_append_c(out, '"'), field->key), "\": ");
        write_value(out, member(data, field), field, depth + 1);
    }
    close_items(out, '}', depth);
}

static void write_list(GString *out, const GArray *list, const struct field *field, unsigned depth)
{
    g_string_append_c(out, '[');
    for (guint i = 0; i < list->len; i++) {
        if (is_left_out(element_at(list, field, i), field->element))
            continue;
        start_item(out, depth + 1);
        write_value(out, element_at(list, field, i), field->element, depth + 1);
    }
    close_items(out, ']', depth);
}

static void write_words(GString *out, char *const *words, unsigned depth)
{
    g_string_append_c(out, '[');
    for (; *words; words++) {
        start_item(out, depth + 1);
        write_bytes(out, *words, strlen(*words));
    }
    close_items(out, ']', depth);
}

static void write_addresses(GString *out, const GArray *addresses)
{
    for (guint i = 0; i < addresses->len; i++)
        append_number(g_string_append_c(out, i ? ' ' : '"'), g_array_index(addresses, uint64_t, i),
                      16);
    g_string_append_c(out, '"');
}

static void write_integer(GString *out, uint64_t number)
{
    const char *quote = number > LARGEST_EXACT ? "\"" : NULL;
    append_number(quote ? g_string_append(out, quote) : out, number, 10);
    if (quote)
        g_string_append(out, quote);
}

static void write_real(GString *out, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(out, g_ascii_formatd(text, sizeof text, "%.6g", number));
    if (!strpbrk(text, ".e"))
        g_string_append(out, ".0");
}

static void write_value(GString *out, const void *value, const struct field *field, unsigned depth)
{
    switch (field->type) {
    case FIELD_TEXT:
        write_bytes(out, *(char *const *)value, strlen(*(char *const *)value));
        break;
    case FIELD_BYTES:
        write_bytes(out, g_bytes_get_data(*(GBytes *const *)value, NULL),
                    g_bytes_get_size(*(GBytes *const *)value));
        break;
    case FIELD_WORDS:
        write_words(out, *(const GStrv *)value, depth);
        break;
    case FIELD_BOOL:
        g_string_append(out, "true");
        break;
    case FIELD_INT:
        g_string_append_printf(out, "%d", *(const int *)value);
        break;
    case FIELD_INDEX:
    case FIELD_U32:
        write_integer(out, *(const uint32_t *)value);
        break;
    case FIELD_U64:
        write_integer(out, *(const uint64_t *)value);
        break;
    case FIELD_HEX:
        append_number(g_string_append(out, "\"0x"), *(const uint64_t *)value, 16);
        g_string_append_c(out, '"');
        break;
    case FIELD_REAL:
        write_real(out, *(const double *)value);
        break;
    case FIELD_NAME: {
        const char *name = field->name(*(const uint32_t *)value);
        write_string(out, name, strlen(name));
        break;
    }
    case FIELD_ADDRESSES:
        write_addresses(out, *(GArray *const *)value);
        break;
    case FIELD_STRUCT:
        write_members(g_string_append_c(out, '{'), value, field->members, depth);
        break;
    case FIELD_BORROWED:
        write_members(g_string_append_c(out, '{'), *(void *const *)value, field->members, depth);
        break;
    case FIELD_LIST:
        write_list(out, *(GArray *const *)value, field, depth);
        break;
    }
}

void schema_write(GString *out, const void *data, const struct field *fields)
{
    write_members(out, data, fields, 0);
}
