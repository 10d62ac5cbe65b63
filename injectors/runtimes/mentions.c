#include "mentions.h"

#include <string.h>

enum { LONGEST_STATEMENT = 2000 };

static const char keywords[] =
    " and as assert async await begin break case class continue del do elif else elsif end ensure "
    "except false False finally for from global if import in is lambda next nil None nonlocal not "
    "or pass raise redo rescue retry return super then true True try unless until when while with "
    "yield ";

static const char changers[] =
    " << []= add append appendleft clear concat delete delete_at delete_if discard extend insert "
    "keep_if move_to_end pop popitem popleft prepend push remove replace rotate setdefault shift "
    "sort store unshift update ";

struct reader {
    enum language language;
    const char *at;
    int depth;    /* of brackets */
    bool deletes; /* the statement is Python's `del` */
};

uint64_t word_hash(struct word word)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < word.length; i++)
        hash = (hash ^ (unsigned char)word.text[i]) * 0x100000001b3;
    return hash;
}

bool word_is_among(struct word word, const char *words)
{
    for (const char *at = words; word.length && *at && (at = strchr(at + 1, word.text[0]));)
        if (at[-1] == ' ' && strncmp(at, word.text, word.length) == 0 && at[word.length] == ' ')
            return true;
    return false;
}

bool method_changes(struct word name)
{
    return (name.length && name.text[name.length - 1] == '!') || word_is_among(name, changers);
}

static bool is_among(char letter, const char *letters)
{
    while (*letters && *letters != letter)
        letters++;
    return *letters;
}

static bool is_in_name(char letter)
{
    return (unsigned)((letter | ' ') - 'a') < 26 || (unsigned)(letter - '0') < 10 ||
           letter == '_' || letter < 0;
}

static const char *past_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

static const char *past_string(const char *at)
{
    const char quote = *at++;
    for (; *at && *at != quote && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == quote);
}

/* At most to the end of the line. */
static const char *past_brackets(const char *at)
{
    for (int depth = 0; *at && *at != '\n';) {
        depth += is_among(*at, "([{") - is_among(*at, ")]}");
        at = is_among(*at, "\"'") ? past_string(at) : at + 1;
        if (depth == 0)
            break;
    }
    return at;
}

static struct word name_at(const struct reader *reader, const char *text)
{
    const bool is_ruby = reader->language == LANGUAGE_RUBY;
    const char *end = text + (is_ruby ? strspn(text, "@$") : 0);
    while (is_in_name(*end))
        end++;
    end += is_ruby && end > text && is_among(*end, "?!") && end[1] != '=';
    return (struct word){text, (size_t)(end - text)};
}

/* The member whose dot is at `*at`, which moves past it. Empty if there is none. */
static struct word take_member(const struct reader *reader, const char **at)
{
    const char *dot = *at + (**at == '&');
    const struct word member = *dot == '.' ? name_at(reader, dot + 1) : (struct word){0};
    *at = member.length ? member.text + member.length : *at;
    return member;
}

static bool is_plain_assignment(const char *at)
{
    return at[0] == '=' && !is_among(at[1], "=~>");
}

/* What an assignment at `at` does to its target, which may be the first of several; or 0. */
static unsigned assignment_at(const struct reader *reader, const char *at)
{
    at = past_spaces(at);
    const size_t signs = strspn(at, "+-*/%|&^<>");
    if (signs && at[signs] == '=' && !(signs == 1 && is_among(*at, "<>")))
        return USE_READ | USE_ASSIGN;
    while (reader->depth == 0 && *at == ',')
        for (at = past_spaces(at + 1); is_in_name(*at) || is_among(*at, ".@$[");)
            at = *at == '[' ? past_spaces(past_brackets(at)) : at + 1 + (at[1] == ' ');
    return is_plain_assignment(at) ? USE_ASSIGN : 0;
}

/* The use of a variable that is followed by `at`. */
static unsigned use_at(const struct reader *reader, const char *at)
{
    if (*at == '(')
        return USE_CALL;
    const bool is_deleted = reader->depth == 0 && reader->deletes;
    if (*at == '[')
        return USE_READ | USE_INDEX |
               (is_deleted || assignment_at(reader, past_brackets(at)) ? USE_STORE : 0);
    const struct word method = take_member(reader, &at);
    if (method.length)
        return USE_READ | (method_changes(method) ? USE_CHANGE : 0);
    const unsigned assignment = is_deleted ? USE_ASSIGN : assignment_at(reader, at);
    return assignment ? assignment : USE_READ;
}

/* False for a keyword, a label, or the name of an argument. */
static bool read_mention(struct reader *reader, struct mention *mention)
{
    const struct word root = name_at(reader, reader->at);
    const char *end = reader->at += root.length;
    reader->deletes |= word_is_among(root, " del ") && reader->language == LANGUAGE_PYTHON;
    const bool is_label = reader->language == LANGUAGE_RUBY
                              ? *end == ':'
                              : reader->depth > 0 && is_plain_assignment(past_spaces(end));
    if (is_label || (unsigned)(root.text[0] - '0') < 10 || word_is_among(root, keywords))
        return false;
    *mention = (struct mention){.root = root, .member = take_member(reader, &reader->at)};
    mention->use = use_at(reader, reader->language == LANGUAGE_RUBY ? end : reader->at);
    return true;
}

bool line_may_wait(const char *text)
{
    const struct reader reader = {.language = LANGUAGE_PYTHON};
    bool loops = false, counts = false;
    for (const char *at = text; *at && !is_among(*at, "#\n");) {
        const struct word word = name_at(&reader, at);
        loops |= word_is_among(word, " while until loop retry redo ");
        counts |= is_among(*at, "<>") || (is_among(*at, "!=") && at[1] == '=');
        at += word.length ? word.length : 1;
    }
    return loops && !counts;
}

/* A function that is all on one line has its body after its parameters. */
static const char *past_heading(const char *text)
{
    text = past_spaces(text);
    if (strncmp(text, "def ", strlen("def ")) != 0)
        return text;
    text = past_spaces(text + strlen("def "));
    text += strcspn(text, "( \n");
    return *text == '(' ? past_brackets(text) : text;
}

size_t mentions_read(enum language language, const char *text, struct mention *mentions,
                     size_t most)
{
    struct reader reader = {.language = language, .at = past_heading(text)};
    size_t count = 0;
    char last = ';';
    while (*reader.at && count < most && reader.at - text < LONGEST_STATEMENT) {
        const char *at = reader.at;
        /* Ruby reports only the first line of a statement. */
        if (*at == '\n' && !(language == LANGUAGE_RUBY && is_among(last, ",([&.=\\")))
            break;
        if (*at == '#')
            reader.at += strcspn(at, "\n");
        else if (is_among(*at, "\"'"))
            reader.at = past_string(at);
        else if (!name_at(&reader, at).length)
            reader.depth += is_among(*reader.at++, "([{") - is_among(*at, ")]}");
        else if (at > text && is_among(at[-1], language == LANGUAGE_RUBY ? ".:" : "."))
            reader.at += name_at(&reader, at).length;
        else
            count += read_mention(&reader, &mentions[count]);
        if (!is_among(*at, " \t\r\n#"))
            last = *at;
    }
    return count;
}
