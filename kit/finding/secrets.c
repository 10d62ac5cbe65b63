#include "secrets.h"

#include <stdint.h>
#include <string.h>

enum {
    /* Anything shorter occurs in any output by chance. It is also the width of the index's keys. */
    SHORTEST_SECRET = 4,
    /* The same for a part that a replay must put back, and for one word of a secret. */
    SHORTEST_PART = 6,
    /* This many bytes in a row from a secret are taken for a piece of it. */
    SHORTEST_PIECE = 8,
    /* Of a value that shows no sign of being secret, and of one that is just lower-case letters. */
    SHORTEST_DOUBTFUL = 8,
    SHORTEST_DOUBTFUL_WORD = 16,
    /* Bounds the work for a secret that repeats itself. */
    MOST_PIECES_WITH_ONE_KEY = 8
};

#define SECRET_WORDS \
    "SECRET|TOKEN|PASS|KEY|CREDENTIAL|AUTH(?!OR_)|_PWD|_PW\\b|PHRASE|PRIVATE|COOKIE"
/* A password may hold an @, so it runs to the last one. One that is already a mask is left. */
#define URL_PASSWORD "://[^/\\s:]{0,256}+:(?!\\$\\{[^}]*\\}@)([^/\\s\"'<>]{1,512})@"
#define QUOTED_OR_BARE "(?|\"([^\"]+)\"|'([^']+)'|([^\\s\"',;&}]+))"

/* The first group of each is a secret, whatever the variable is called. */
#define SECRET_PARTS                                                                       \
    "(?i)(?|" URL_PASSWORD "|://([^/\\s:@]{16,})@"                                         \
    "|^[\\w.-]+:([^/\\s@]+)@"                                                              \
    "|(?:" SECRET_WORDS "|\\bpwd|\\bsig)\\w{0,32}+[\"']?\\s*[=:]\\s*(?!//)" QUOTED_OR_BARE \
    "|\\b(?:Bearer|Basic) +(\\S{8,})|-----BEGIN[^-]*-----([^-]+))"

#define PASSWORD_NAME "pass(?:w(?:or)?d|phrase)"
#define TYPED_NAME "[\\w-]*(?:" PASSWORD_NAME "|secret|token|(?:api|secret|access)[-_]?key)"
#define TYPED_OPTION "-++(?!no-)" TYPED_NAME

/* A signed token or a key in base64. It may have dots and slashes, but is longer and more mixed
 * than the name of a file. */
#define ENCODED "(?-i:(?=\\S*\\d)(?=\\S*[a-z])(?=(?:\\S*?[A-Z]){4}))\\w[\\w+/.-]{23,}+=*+"

/* In a command, as an option or a variable. It has letters and digits, unlike a word or a count,
 * and is neither a file nor something that a shell expands. */
#define TYPED_SETTING                                                  \
    "(?<![^\\s\"',])(?:" TYPED_NAME "=|" TYPED_OPTION "[ \\t]+)[\"']?" \
    "((?=[\\w+!@#%-]*\\d)(?=[\\d_+!@#%-]*[a-z])[\\w+!@#%-]{8,}+=*+|" ENCODED ")(?![^\\s\"';,])"

/* After a name that can mean nothing else, it may have any shape. */
#define TYPED_PASSWORD                                                                 \
    "(?<![^\\s\"',])(?:[\\w-]*" PASSWORD_NAME "=|--(?!no-)(?:[\\w-]*-)?" PASSWORD_NAME \
    "[ \\t]+(?!-))"                                                                    \
    "(?|\"([^\"`]+)\"|'([^']+)'|([^\\s\"'`;,&|<>()]+))"

/* In a header of a request: a scheme's credentials, or a key that has a digit. */
#define TYPED_HEADER                                                            \
    "(?:\\bauthorization: *+(?:bearer|basic|token) +|(?<![^\\s\"'])" TYPED_NAME \
    ": *+(?=[\\w+/.~-]*\\d))([\\w+/.~-]{8,}+=*+)(?![^\\s\"'\\\\])"

/* In JSON, as in the body of a request. A token has a digit, unlike a word. */
#define TYPED_MEMBER                                                                           \
    "\"(?:[\\w-]*" PASSWORD_NAME "\" *: *\"|" TYPED_NAME "\" *: *\"(?=[^\"]*\\d)(?=[^\"]{8}))" \
    "([^\"`]+)\""

/* A long run of letters and digits is a secret too, as in a webhook's address. */
#define RANDOM_PART "(?<![[:alnum:]])((?=[[:alpha:]]*+\\d)(?=\\d*+[[:alpha:]])[[:alnum:]]{16,})"

/* Its body, also if its end was cut off. */
#define PRIVATE_KEY                                                   \
    "-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----(.{1,16384}?(?=-----END " \
    ")|(?:\\s+[[:alnum:]+/=]{16,}+)++)"

/* A line of a configuration file. The value is quoted or has a digit, unlike a name in a program.
 */
#define SETTING                                                                                 \
    "^[ \\t\"]*+(?:export )?[\\w.-]{0,32}?(?:secret|token|passw(?:or)?d|api_?key)[\\w.-]*+\"? " \
    "*[=:] *"                                                                                   \
    "(?:[\"'][^\\s\"'${]{6,}[\"']|(?=\\S*\\d)[^\\s\"'()$\\[]{6,}),?\\s*$"

/* One text that gives a secret away. */
struct telltale {
    char *name;
    char *text;
    size_t length;
    size_t offset; /* in the value */
    bool is_value;
    bool by_pieces;
    bool is_base64;
};

/* A place in a telltale at which a match may start. */
struct entry {
    const struct telltale *telltale;
    size_t offset;
};

struct secrets {
    bool restorable;
    GPtrArray *telltales;
    GHashTable *index;    /* from the first bytes at a place to an array of struct entry */
    bool starts[1 << 12]; /* by a hash of the first two, which rules out most places at less cost */
};

enum pattern {
    PATTERN_NAME,
    PATTERN_PARTS,
    PATTERN_RANDOM,
    PATTERN_TYPED,
    PATTERN_OPTION,
    PATTERN_SHAPES,
    PATTERN_SETTING,
    PATTERNS
};

static const GRegex *compiled(enum pattern pattern)
{
    static const char *const sources[PATTERNS] = {
        [PATTERN_NAME] = "(?i)" SECRET_WORDS,
        [PATTERN_PARTS] = SECRET_PARTS,
        [PATTERN_RANDOM] = RANDOM_PART,
        [PATTERN_TYPED] = "(?i)(?|" URL_PASSWORD "|" TYPED_PASSWORD "|" TYPED_SETTING
                          "|" TYPED_HEADER "|" TYPED_MEMBER ")",
        [PATTERN_OPTION] = "(?i)^" TYPED_OPTION "$",
        [PATTERN_SHAPES] = "(?s)(?|" URL_PASSWORD "|" PRIVATE_KEY ")",
        [PATTERN_SETTING] = "(?im)" SETTING};
    static gsize regexes[PATTERNS];
    if (g_once_init_enter(&regexes[pattern]))
        g_once_init_leave(&regexes[pattern],
                          (gsize)g_regex_new(sources[pattern], G_REGEX_RAW, 0, NULL));
    return (const GRegex *)regexes[pattern];
}

static void telltale_free(void *data)
{
    struct telltale *telltale = data;
    g_free(telltale->name);
    g_free(telltale->text);
    g_free(telltale);
}

secrets_t *secrets_new(bool restorable)
{
    secrets_t *secrets = g_new0(secrets_t, 1);
    secrets->restorable = restorable;
    secrets->telltales = g_ptr_array_new_with_free_func(telltale_free);
    secrets->index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return secrets;
}

void secrets_free(secrets_t *secrets)
{
    g_ptr_array_unref(secrets->telltales);
    g_hash_table_unref(secrets->index);
    g_free(secrets);
}

static void *key_at(const char *text)
{
    uint32_t key = 0;
    memcpy(&key, text, sizeof key);
    return GUINT_TO_POINTER(key);
}

static size_t start_of(const char *text)
{
    return (size_t)(uint8_t)text[0] << 4 ^ (uint8_t)text[1];
}

static void add_entry(secrets_t *secrets, const struct telltale *telltale, size_t offset)
{
    const char *text = telltale->text + offset;
    GArray *entries = g_hash_table_lookup(secrets->index, key_at(text));
    if (!entries) {
        entries = g_array_new(false, false, sizeof(struct entry));
        g_hash_table_insert(secrets->index, key_at(text), entries);
    }
    const struct entry entry = {telltale, offset};
    if (offset == 0 || entries->len < MOST_PIECES_WITH_ONE_KEY)
        g_array_append_val(entries, entry);
    secrets->starts[start_of(text)] = true;
}

/* Copies `wanted`, whose text need not end at its length. */
static void add_telltale(secrets_t *secrets, struct telltale wanted)
{
    if (wanted.length < (secrets->restorable ? SHORTEST_PART : SHORTEST_SECRET))
        return;
    wanted.name = g_strdup(wanted.name);
    wanted.text = g_strndup(wanted.text, wanted.length);
    struct telltale *telltale = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(secrets->telltales, telltale);
    add_entry(secrets, telltale, 0);
    for (size_t i = 1; wanted.by_pieces && i + SHORTEST_PIECE <= wanted.length; i++)
        add_entry(secrets, telltale, i);
}

/* Frees `text`, which may be NULL. */
static void add_encoded(secrets_t *secrets, const struct telltale *plain, char *text,
                        bool is_base64)
{
    if (text && (strlen(text) != plain->length || memcmp(text, plain->text, plain->length) != 0))
        add_telltale(secrets, (struct telltale){plain->name, text, strlen(text), .by_pieces = true,
                                                .is_base64 = is_base64});
    g_free(text);
}

static void add_encodings(secrets_t *secrets, const struct telltale *plain)
{
    enum { BASE64_GROUP = 3 };
    g_autofree char *text = g_strndup(plain->text, plain->length);
    add_encoded(secrets, plain, g_uri_escape_string(text, NULL, false), false);
    add_encoded(secrets, plain, g_uri_unescape_string(text, NULL), false);
    add_encoded(secrets, plain, g_strescape(text, NULL), false);
    /* Base64 depends on how much comes before the secret, such as a user's name. */
    for (size_t skip = 0; skip < BASE64_GROUP && plain->length >= SHORTEST_PART + skip; skip++)
        add_encoded(secrets, plain,
                    g_base64_encode((const guchar *)text + skip, plain->length - skip), true);
}

/* Its lines and words, of which some are too short to count as pieces. */
static void add_words(secrets_t *secrets, const struct telltale *whole, const char *separators,
                      size_t shortest)
{
    for (size_t start = 0, length; start < whole->length; start += length + 1) {
        length = MIN(strcspn(whole->text + start, separators), whole->length - start);
        if (length >= shortest && length < SHORTEST_PIECE && length < whole->length)
            add_telltale(secrets, (struct telltale){whole->name, whole->text + start, length,
                                                    .offset = whole->offset + start});
    }
}

static void add_secret(secrets_t *secrets, const char *name, const char *value, size_t start,
                       size_t end)
{
    const struct telltale secret = {.name = (char *)name,
                                    .text = (char *)value + start,
                                    .length = end - start,
                                    .offset = start,
                                    .is_value = start == 0 && !value[end],
                                    .by_pieces = true};
    add_telltale(secrets, secret);
    if (secrets->restorable)
        return;
    add_words(secrets, &secret, "\r\n", SHORTEST_SECRET);
    add_words(secrets, &secret, " \t\r\n:;,", SHORTEST_PART);
    add_encodings(secrets, &secret);
}

static void add_whole_value(secrets_t *secrets, const char *name, const char *value)
{
    add_telltale(secrets,
                 (struct telltale){(char *)name, (char *)value, strlen(value), .is_value = true});
}

/* Paths are what backtraces are made of. A key in base64 may start with a slash too. */
static bool is_path(const char *value)
{
    g_autofree char *top = value[0] == '/' ? g_strndup(value, 1 + strcspn(value + 1, "/:")) : NULL;
    return top && top[1] && g_file_test(top, G_FILE_TEST_EXISTS);
}

static bool exists(const char *value)
{
    return value[0] == '/' && g_file_test(value, G_FILE_TEST_EXISTS);
}

/* Returns whether there were any. */
static bool add_parts(secrets_t *secrets, const GRegex *pattern, const char *name,
                      const char *value)
{
    bool found = false;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, value, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 1, &start, &end);
        if (!is_path(value + start)) {
            add_secret(secrets, name, value, (size_t)start, (size_t)end);
            found = true;
        }
    }
    return found;
}

void secrets_add(secrets_t *secrets, const char *name, const char *value)
{
    const bool named = g_regex_match(compiled(PATTERN_NAME), name, 0, NULL);
    if (exists(value) || (secrets->restorable && strlen(value) < SHORTEST_PIECE))
        return;
    if (named && !is_path(value))
        add_secret(secrets, name, value, 0, strlen(value));
    if (add_parts(secrets, compiled(PATTERN_PARTS), name, value) || named)
        add_whole_value(secrets, name, value);
    if (!secrets->restorable && !is_path(value))
        add_parts(secrets, compiled(PATTERN_RANDOM), name, value);
}

void secrets_add_doubtful(secrets_t *secrets, const char *name, const char *value)
{
    const bool is_word = value[strspn(value, "abcdefghijklmnopqrstuvwxyz")] == '\0';
    if (strlen(value) >= (is_word ? SHORTEST_DOUBTFUL_WORD : SHORTEST_DOUBTFUL) && !exists(value) &&
        !g_str_equal(name, "_"))
        add_whole_value(secrets, name, value);
}

/* The longest match at `text`, or one of length 0. Of equals, a whole value wins. */
static struct secret_match match_at(const secrets_t *secrets, const char *text, size_t size)
{
    struct secret_match best = {0};
    const GArray *entries = size >= SHORTEST_SECRET && secrets->starts[start_of(text)]
                                ? g_hash_table_lookup(secrets->index, key_at(text))
                                : NULL;
    for (guint i = 0; entries && i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        const struct telltale *telltale = entry->telltale;
        const size_t most = MIN(size, telltale->length - entry->offset);
        size_t length = 0;
        while (length < most && text[length] == telltale->text[entry->offset + length])
            length++;
        const bool all = length == telltale->length, whole = all && telltale->is_value;
        while (!all && length > SHORTEST_PIECE && g_ascii_isspace(text[length - 1]))
            length--;
        if ((all || (telltale->by_pieces && length >= SHORTEST_PIECE)) &&
            length + whole > best.length + best.whole)
            best = (struct secret_match){telltale->name, telltale->offset + entry->offset, length,
                                         whole, telltale->is_base64};
    }
    return best;
}

/* Gives `text` the contents of `start`, followed by its own from `rest` on. */
static void replace_start(GString *text, const GString *start, size_t rest)
{
    g_string_erase(text, 0, (gssize)rest);
    g_string_prepend_len(text, start->str, (gssize)start->len);
}

static bool is_base64_digit(char c)
{
    return g_ascii_isalnum(c) || c == '+' || c == '/';
}

/* In base64 a secret's first and last bytes share a group of digits with their neighbours, and so
 * match nothing. This takes in those groups, but nothing before `earliest`. */
static void widen_base64(const GString *text, size_t earliest, size_t *at, size_t *length)
{
    enum { GROUP_DIGITS = 4 };
    size_t end = *at + *length;
    for (int i = 0; i<GROUP_DIGITS && * at> earliest && is_base64_digit(text->str[*at - 1]); i++)
        --*at;
    for (int i = 0; i < GROUP_DIGITS && is_base64_digit(text->str[end]); i++)
        end++;
    *length = end - *at;
}

void secrets_replace(const secrets_t *secrets, GString *text,
                     void (*write)(GString *out, const struct secret_match *match))
{
    g_autoptr(GString) out = g_string_new(NULL);
    size_t copied = 0;
    for (size_t at = 0; at < text->len;) {
        struct secret_match match = match_at(secrets, text->str + at, text->len - at);
        if (match.is_base64)
            widen_base64(text, copied, &at, &match.length);
        if (match.length) {
            g_string_append_len(out, text->str + copied, (gssize)(at - copied));
            write(out, &match);
            copied = at + match.length;
        }
        at += MAX(match.length, 1);
    }
    replace_start(text, out, copied);
}

/* The length of the first group of the next match, to which `*start` is moved; or 0. */
static size_t next_group(const GRegex *pattern, const GString *text, size_t *start)
{
    g_autoptr(GMatchInfo) match = NULL;
    int first = 0, end = 0;
    if (g_regex_match_full(pattern, text->str, (gssize)text->len, (int)*start, 0, &match, NULL))
        g_match_info_fetch_pos(match, 1, &first, &end);
    *start = (size_t)first;
    return (size_t)(end - first);
}

size_t secrets_next_password(const GString *text, size_t *start)
{
    return next_group(compiled(PATTERN_TYPED), text, start);
}

bool secrets_is_password_option(const char *word)
{
    return g_regex_match(compiled(PATTERN_OPTION), word, 0, NULL);
}

void secrets_hide_by_shape(GString *text)
{
    const GRegex *pattern = compiled(PATTERN_SHAPES);
    g_autoptr(GString) out = g_string_new(NULL);
    size_t copied = 0;
    for (size_t start = 0, length; (length = next_group(pattern, text, &start)); copied = start) {
        g_string_append_len(out, text->str + copied, (gssize)(start - copied));
        g_string_append(out, "[hidden]");
        start += length;
    }
    replace_start(text, out, copied);
}

bool secrets_are_in(const secrets_t *secrets, const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++)
        if (match_at(secrets, text + at, size - at).length)
            return true;
    return g_regex_match_full(compiled(PATTERN_SHAPES), text, (gssize)size, 0, 0, NULL, NULL) ||
           g_regex_match_full(compiled(PATTERN_SETTING), text, (gssize)size, 0, 0, NULL, NULL);
}
