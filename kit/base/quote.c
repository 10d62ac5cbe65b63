#include "quote.h"

#include <stdbool.h>

/* Those that move the cursor, or reorder the text around them, or that XML cannot hold. */
static bool is_unsafe(gunichar c)
{
    return (g_unichar_iscntrl(c) && c != '\n' && c != '\t') || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

char *printable(const char *text, size_t size)
{
    GString *result = g_string_sized_new(size);
    for (size_t i = 0; i < size;) {
        const gunichar c = g_utf8_get_char_validated(text + i, (gssize)(size - i));
        if (c > 0x10ffff || is_unsafe(c)) {
            if (!(c == '\r' && i + 1 < size && text[i + 1] == '\n'))
                g_string_append_printf(result, "\\x%02x", (unsigned char)text[i]);
            i++;
        } else {
            g_string_append_unichar(result, c);
            i += (size_t)g_unichar_to_utf8(c, NULL);
        }
    }
    return g_string_free(result, false);
}

char *printable_text(const char *text)
{
    return printable(text, strlen(text));
}

json_t *printable_json(char *text)
{
    g_autofree char *owned = text;
    g_autofree char *shown = printable_text(owned);
    return json_string(shown);
}

char *shell_word(const char *word)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%";
    if (*word && word[strspn(word, plain)] == '\0')
        return g_strdup(word);
    g_autofree char *shown = printable_text(word);
    if (g_str_equal(shown, word) && !strpbrk(word, "\n\t"))
        return g_shell_quote(word);
    GString *quoted = g_string_new("$'");
    for (; *word; word++) {
        if (g_ascii_isprint(*word) && *word != '\'' && *word != '\\')
            g_string_append_c(quoted, *word);
        else
            g_string_append_printf(quoted, "\\%03o", (unsigned char)*word);
    }
    return g_string_free(g_string_append_c(quoted, '\''), false);
}

char *shell_command(char *const *words)
{
    GString *command = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *word = shell_word(*words);
        g_string_append_printf(command, "%s%s", command->len ? " " : "", word);
    }
    return g_string_free(command, false);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
