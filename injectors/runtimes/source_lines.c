#include "source_lines.h"

#include "interpreter.h"

#include <string.h>

enum {
    /* Untouched pages cost nothing. Once the memory or a table is full, a line has no source. */
    MEMORY_BYTES = 64 << 20,
    LARGEST_FILE = 2 << 20,
    FILE_SLOTS = 1 << 12,
    LINE_SLOTS = 1 << 16,
    RECENT_FILES = 61,
    MOST_PROBES = 32,
    MOST_MENTIONS = 12
};

struct source_file {
    const char *path;
    size_t line_count;
    const char **lines;
};

static _Alignas(max_align_t) char memory[MEMORY_BYTES];
static size_t used;
static struct source_file *files[FILE_SLOTS];
static uint32_t lines[LINE_SLOTS]; /* offsets in `memory` */

/* NULL when the memory is full. */
static void *take(size_t size)
{
    size = (size + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
    if (size > MEMORY_BYTES - used)
        return NULL;
    used += size;
    return memory + used - size;
}

static void read_source(struct source_file *file, const char *path)
{
    const size_t size = MEMORY_BYTES - used > 2 * LARGEST_FILE
                            ? jostle_read_file(path, memory + used, LARGEST_FILE)
                            : 0;
    if (size == 0)
        return;
    const char *text = take(size + 1), *end = text + size;
    size_t count = 1;
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    file->lines = take(count * sizeof *file->lines);
    for (const char *at = text; file->lines && at;) {
        file->lines[file->line_count++] = at;
        at = memchr(at, '\n', (size_t)(end - at));
        at += at != NULL;
    }
}

static const struct source_file *file_named(const char *path, const char *(*locate)(void))
{
    static const struct source_file *recent[RECENT_FILES];
    const struct source_file **latest = &recent[(uintptr_t)path % RECENT_FILES];
    if (*latest && strcmp((*latest)->path, path) == 0)
        return *latest;
    const size_t size = strlen(path) + 1;
    const uint64_t hash = word_hash((struct word){path, size});
    for (unsigned probe = 0; probe < MOST_PROBES; probe++) {
        struct source_file **slot = &files[(hash + probe) % FILE_SLOTS];
        if (!*slot && (*slot = take(sizeof **slot + size))) {
            (*slot)->path = memcpy(*slot + 1, path, size);
            if (path[0] != '<')
                read_source(*slot, locate ? locate() : path);
        }
        if (!*slot || strcmp((*slot)->path, path) == 0)
            return *latest = *slot;
    }
    return NULL;
}

static struct source_line *add_line(enum language language, const struct source_file *file,
                                    int number)
{
    const char *text = (size_t)number - 1 < file->line_count ? file->lines[number - 1] : NULL;
    struct mention mentions[MOST_MENTIONS];
    const size_t count = text ? mentions_read(language, text, mentions, MOST_MENTIONS) : 0;
    struct source_line *line = take(sizeof *line + count * sizeof *mentions);
    if (line) {
        *line = (struct source_line){.file = file,
                                     .number = number,
                                     .place = interpreter_site(file->path, (uint64_t)number),
                                     .text = text,
                                     .mention_count = count};
        memcpy(line->mentions, mentions, count * sizeof *mentions);
    }
    return line;
}

struct source_line *source_line_at(enum language language, const char *path, int number,
                                   const char *(*locate)(void))
{
    const struct source_file *file = file_named(path, locate);
    const size_t start = file ? (size_t)((const char *)file - memory) + (size_t)number : 0;
    for (unsigned probe = 0; file && probe < MOST_PROBES; probe++) {
        uint32_t *slot = &lines[(start + (size_t)probe * probe) % LINE_SLOTS];
        struct source_line *line =
            *slot ? (void *)(memory + *slot) : add_line(language, file, number);
        if (!line)
            break;
        *slot = (uint32_t)((char *)line - memory);
        if (line->file == file && line->number == number)
            return line;
    }
    static struct source_line unknown;
    unknown.place = interpreter_site(path, (uint64_t)number);
    return &unknown;
}

static bool calls(const struct mention *mention, const char *method)
{
    const char *after = mention->root.text + mention->root.length;
    const char *name = mention->member.length ? mention->member.text : after + strspn(after, " ");
    if (method[0] == '[')
        return mention->use & USE_INDEX;
    return strncmp(name, method, strlen(method)) == 0 &&
           (mention->member.length ? mention->member.length == strlen(method) : method[0] == '<');
}

const struct mention *source_line_receiver(const struct source_line *line, const char *method)
{
    const struct mention *found = NULL;
    for (size_t i = 0; line && i < line->mention_count; i++) {
        const struct mention *mention = &line->mentions[i];
        if (!calls(mention, method))
            continue;
        if (found && word_hash(found->root) != word_hash(mention->root))
            return NULL;
        found = mention;
    }
    return found;
}
